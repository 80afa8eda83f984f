"""What the page draws: each recording in outline, and the rows around each alarm exactly."""

import base64
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.reporting.envelope import Envelope
from neuroevo.reporting.traces import Stretch, Trace

MOST_CHANNELS = 24
# Rows on either side of an alarm, and of the alarm itself.
LEAST_MARGIN, MOST_MARGIN, LONGEST = 60, 200, 2_000
# For all the alarms' rows together, which bounds the page at a few megabytes.
MOST_CELLS = 600_000
# Room for the difference of two values in float32, which the page reads.
LARGEST = 1e37


class Window(NamedTuple):
    """The rows around an alarm. Unless it ``is_drawn``, they serve only its sentence."""

    start: int
    stop: int
    channels: list[int]
    is_drawn: bool


def ranked_channels(trace: Trace) -> list[int]:
    """Those behind the worst alarm come first, and then those behind the next."""
    places = {name: at for at, name in enumerate(trace.schema.features)}
    named = [places[name] for timed in trace.highest for name in timed.alarm.channels]
    return [*dict.fromkeys([*named, *places.values()])][:MOST_CHANNELS]


def windows(alarms: Sequence[tuple[Trace, TimedAlarm]]) -> list[Window]:
    """Each alarm's own channels come before any alarm's others."""
    found, room = [], MOST_CELLS
    for trace, timed in alarms:
        margin, first = min(max(timed.rows, LEAST_MARGIN), MOST_MARGIN), max(timed.first, 0)
        start, stop = max(first - margin, 0), min(timed.first + timed.rows, first + LONGEST) + margin
        stop, named = (
            min(max(stop, 1), trace.rows),
            [*map(trace.schema.features.index, timed.alarm.channels)],
        )
        room -= _cells(stop - start, len(named) + 2)
        found.append(
            Window(start, stop, named or [0], room >= 0)
            if room >= 0
            else Window(first, stop, named[:1] or [0], False)
        )
    for at, (trace, _) in enumerate(alarms):
        start, stop, named, _ = found[at]
        more = [*dict.fromkeys([*named, *ranked_channels(trace)])][:MOST_CHANNELS]
        if (room := room - _cells(stop - start, len(more) - len(named))) < 0:
            break
        found[at] = found[at]._replace(channels=more)
    return found


def read_back(
    trace: Trace, wanted: Sequence[Window], channels: list[int], bins: int
) -> tuple[dict[str, Any], list[Stretch]]:
    """The outline, and the rows of each window."""
    envelope, parts = Envelope(len(channels) + 2, bins), [list[Stretch]() for _ in wanted]
    for stretch in trace.stretches():
        first = envelope.rows
        envelope.extend(
            np.column_stack([stretch.doubts, stretch.scores, stretch.values[:, channels]]),
            stretch.flags,
            stretch.labels,
        )
        for window, found in zip(wanted, parts, strict=True):
            if window.start < envelope.rows and window.stop > first:
                found.append(
                    stretch.cut(slice(max(window.start - first, 0), window.stop - first), window.channels)
                )
    names = ["score", *(trace.schema.features[at] for at in channels)]
    outline = {
        "machine": trace.machine,
        "rows": trace.rows,
        "step": envelope.step,
        "threshold": trace.threshold,
        "labels": [label[:60] for label in envelope.labels],
        "doubts": envelope.high[:, 0].astype(int).tolist(),
        "flagged": _packed(envelope.flagged_share),
        "hidden": len(trace.schema.features) - len(channels),
        "series": [_outline(envelope, at) | _named(trace, name, at > 1) for at, name in enumerate(names, 1)],
    }
    return outline, [*map(Stretch.joined, parts)]


def exactly(trace: Trace, window: Window, rows: Stretch) -> dict[str, Any]:
    series = [{"name": "score", "values": _numbers(rows.scores, 4)}]
    for at, channel in enumerate(window.channels):
        entry = _named(trace, trace.schema.features[channel], True) | {"values": _numbers(rows.values[:, at])}
        expected, widths = rows.expected[:, at], rows.widths[:, at]
        if (is_known := np.isfinite(expected) & (widths > 0)).any():
            decimals = 2 - math.floor(math.log10(widths[is_known].min()))
            entry |= {"expected": _numbers(expected, decimals), "widths": _numbers(widths, decimals)}
        series.append(entry)
    labels = [label[:60] for label in rows.labels]
    return {"first": window.start, "labels": labels, "doubts": rows.doubts.tolist(), "series": series}


def _cells(rows: int, channels: int) -> int:
    return 3 * rows * channels


def _named(trace: Trace, name: str, is_channel: bool) -> dict[str, Any]:
    return {"name": name} | ({"states": trace.states} if is_channel and name == trace.schema.context else {})


def _outline(envelope: Envelope, column: int) -> dict[str, Any]:
    """Less its median, so that float32 keeps small changes in a large reading."""
    low, high = (np.clip(end[:, column], -LARGEST, LARGEST) for end in (envelope.low, envelope.high))
    offset = 0.0 if np.isnan(low).all() else float(np.nanmedian(low))
    series = {"offset": offset, "low": _packed(low - offset)}
    return series | ({"high": _packed(high - offset)} if envelope.step > 1 else {})


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _numbers(values: np.ndarray, decimals: int | None = None) -> list[float | None]:
    """JSON has no NaN or infinity."""
    listed = np.clip(values, -LARGEST, LARGEST).tolist()
    return [
        None if number != number else number if decimals is None else round(number, decimals)
        for number in listed
    ]
