"""An event in words that someone who is woken at night can act on."""

import math
from collections.abc import Mapping
from typing import Any

from neuroevo.detectors.alarms.episodes import ACCEPTED, BEYOND_LIMIT, FROZEN, KINDS, NEW_STATE
from neuroevo.monitor.fleet import SILENT

UNREADABLE = "unreadable lines"
PARTS = ("actual", "expected", "low", "high")


def when(label: str) -> str:
    """Rows without times go by their numbers, which are shorter than any Unix time."""
    return f"row {label}" if label.isdigit() and len(label) < 10 else label or "a row without a time"


def message(event: Mapping[str, Any], cause: str) -> str:
    """``cause`` is the whole sentence, for an alarm about the feed."""
    event = {**event, **{name: when(event[name] or "") for name in ("start", "end", "time")}}
    prefix = f"{event['machine']}: " if event["machine"] else ""
    if event["event"] == "closed":
        return prefix + _closing(event)
    if cause:
        return prefix + cause
    name, *others = event["channels"] or [""]
    words = _what_is_wrong(event, name) if name else f"The readings have been unusual since {event['start']}."
    if others:
        words += f" Also affected: {', '.join(others)}."
    if event["severity"]:
        words += f" The severity is {'now ' if event['event'] == 'worsened' else ''}{event['severity']}."
    return prefix + words


def _what_is_wrong(event: Mapping[str, Any], name: str) -> str:
    (actual, _, low, high), since = (event[part].get(name) for part in PARTS), f"since {event['start']}"
    if event["kind"] == SILENT and actual is not None:
        return f"No reading came between {event['start']} and {event['time']}. Check the machine's link."
    if event["kind"] == SILENT:
        return f"Readings of {name} have been missing {since}. Check the sensor and its link."
    if actual is None:
        return f"{name} has been unusual {since}."
    if isinstance(actual, str):
        return f"{name} is {actual!r}, which has been unusual {since}."
    if event["kind"] == KINDS[FROZEN]:
        return f"{name} has been stuck at {actual:.7g} {since}. Check the sensor."
    if event["kind"] == KINDS[BEYOND_LIMIT]:
        return f"{name} reads {actual:.7g}, and has been beyond its limit {since}."
    advice = (
        " If that change was meant, start watch once with --accept."
        if event["kind"] == KINDS[NEW_STATE]
        else ""
    )
    if low is None or high is None:
        return f"{name} reads {actual:.7g}, and has been unusual {since}.{advice}"
    band = _band(low, high)
    if low <= actual <= high:
        return (
            f"{name} has moved unusually {since}, though {actual:.7g} is within the expected {band}.{advice}"
        )
    side = "high" if actual > high else "low"
    reading = f"it reads {actual:.7g} where {band} is expected"
    return f"{name} is too {side}: {reading}. It began at {event['start']}.{advice}"


def _closing(event: Mapping[str, Any]) -> str:
    channels = ", ".join(event["channels"]) or "the readings"
    if event["closed_by"] == ACCEPTED:
        return f"The alarm on {channels} since {event['start']} is closed, as accepted, or by a new detector."
    back = {SILENT: "Readings are coming again", UNREADABLE: "Lines can be read again"}
    what = back.get(event["kind"], f"The alarm on {channels} is over")
    return f"{what}. It lasted from {event['start']} to {event['end']}."


def _band(low: float, high: float) -> str:
    """To about a hundredth of its width."""
    if not 0 < high - low < math.inf:
        return f"{low:.7g}"
    decimals = 1 - math.floor(math.log10((high - low) / 2))
    return f"{round(low, decimals):.12g} to {round(high, decimals):.12g}"
