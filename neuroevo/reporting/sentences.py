"""An alarm in the words of the plant: what read what, against what was expected, and for how long."""

import math
from collections import Counter

import numpy as np

from neuroevo._runtime.words import counted
from neuroevo.detectors.alarms.episodes import BEYOND_LIMIT, FROZEN, KINDS, MISSING, NEW_STATE, TimedAlarm
from neuroevo.reporting.traces import Stretch, Trace

BEHAVIOURS = {
    "spike": "jumped",
    "level": "was at an unusual level",
    "noisy": "was noisier than usual",
    "too quiet": "moved less than usual",
    "shape": "moved in an unusual way",
}
# A reading is quoted if it is this many half-bands from what was expected.
CLEARLY = 1.2
UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}


def sentence(trace: Trace, timed: TimedAlarm, rows: Stretch) -> str:
    """``rows`` are the alarm's own, with its most responsible channel first."""
    alarm = timed.alarm
    so_far = " so far" if alarm.is_open else ""
    lasted = (
        _duration(timed.rows * trace.clock.step)
        if trace.clock and trace.clock.dated
        else counted(timed.rows, "row")
    )
    lasted = "" if trace.learnt.get("kind") == "records" else f" for {lasted}{so_far}"
    if not alarm.channels or not len(rows.values):
        return f"The readings were unusual{lasted}."
    name, *others = alarm.channels
    values, expected, widths = rows.values[:, 0], rows.expected[:, 0], rows.widths[:, 0]
    with np.errstate(all="ignore"):
        away = np.nan_to_num(np.abs(values - expected) / widths)
    worst = int(away.argmax())
    band = _band(expected[worst], widths[worst]) if away[worst] > CLEARLY else ""
    reading = f" It read {values[worst]:.7g} where {band} was expected." if band else ""
    if name == trace.schema.context:
        words = f"{name} was one not seen in training{lasted}."
    elif alarm.kind == KINDS[MISSING]:
        # Rows that are absent have no place among these, so their number says nothing.
        silence = lasted if lasted and np.isnan(values).all() else f" between {timed.start} and {timed.end}"
        words = f"{name} sent no readings{silence}."
    elif alarm.kind == KINDS[FROZEN] and not np.isnan(values).all():
        stuck = Counter(values[~np.isnan(values)].tolist()).most_common(1)[0][0]
        words = f"{name} was stuck at {stuck:.7g}{lasted}, so its sensor may have frozen."
    elif alarm.kind == KINDS[NEW_STATE]:
        words = f"{name} changed and stayed so{lasted}.{reading}"
    elif alarm.kind == KINDS[BEYOND_LIMIT] and not np.isnan(values).all():
        extent = f"{np.nanmin(values):.7g} to {np.nanmax(values):.7g}"
        words = f"{name} was beyond its limit{lasted}. It read {extent}."
    else:
        words = f"{name} {_behaviour(rows, away)}{lasted}.{reading}"
    return f"{words} Also unusual: {', '.join(others)}." if others else words


def _behaviour(rows: Stretch, away: np.ndarray) -> str:
    outside = away > 1
    # From -1, for all below, to 1. Predictions overshoot for a few rows as a fault ends.
    sides = np.sign(rows.values[outside, 0] - rows.expected[outside, 0])
    weights = np.minimum(away[outside], 1e6)
    side = float(np.average(sides, weights=weights)) if len(sides) else 0.0
    reason = next((given for given, _ in Counter(rows.reasons[:, 0]).most_common() if given), "")
    if len(sides) > 1 and abs(side) < 0.3 and reason in ("spike", "level"):
        return BEHAVIOURS["noisy"]
    if (reason == "level" or 2 * len(sides) > len(away)) and abs(side) > 0.6:
        return "was too high" if side > 0 else "was too low"
    return BEHAVIOURS.get(reason) or f"was {reason or 'unusual'}"


def _duration(seconds: float) -> str:
    """In its two largest units."""
    parts, left = list[str](), round(seconds)
    for unit, size in UNITS.items():
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip() if seconds >= 10 else f"{seconds:.3g} s"


def _band(expected: float, width: float) -> str:
    """To about a hundredth of its width."""
    if not 0 < width < math.inf:
        return f"{expected:.7g}"
    decimals = 1 - math.floor(math.log10(width))
    return " to ".join(f"{round(end, decimals):.12g}" for end in (expected - width, expected + width))
