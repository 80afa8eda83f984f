"""What the page draws. Every point is a real row: all of them if they fit, or those that matter most."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo.reporting.evidence import Evidence
from neuroevo.reporting.traces import Stretch, Trace

# Channels behind alarms, with their causes, and how many are drawn if there are fewer of those.
MOST_CHANNELS, USUAL_CHANNELS = 100, 24
# Rows times channels, with the score as one, for the whole page. That is about ten megabytes.
MOST_READINGS = 2_000_000
# Where rows must be left out, these are kept on either side of an alarm, and from each of its ends.
MARGIN_ROWS, END_ROWS = 100, 1000
# The page subtracts one value from another.
LARGEST = 1e300
MOST_DECIMALS, LONGEST_LABEL = 9, 60


def drawn_channels(trace: Trace, fills: bool) -> list[int]:
    """Those behind the worst alarms come first, each with its causes. Others follow only if it ``fills``."""
    places = {name: at for at, name in enumerate(trace.schema.features)}
    named = (places[name] for timed in trace.highest for name in timed.alarm.channels)
    needed = dict.fromkeys(at for channel in named for at in (channel, *trace.causes.get(channel, ())))
    count = max(len(needed), USUAL_CHANNELS if fills else 1)
    return [*needed | dict.fromkeys(places.values())][: min(count, MOST_CHANNELS)]


def rows_allowed(traces: Sequence[Trace], channels: Sequence[list[int]]) -> list[int]:
    """Equal shares of the page. What a small trace leaves goes to the larger ones."""
    widths, found, left = [len(drawn) + 1 for drawn in channels], [0] * len(traces), MOST_READINGS
    for done, at in enumerate(sorted(range(len(traces)), key=lambda at: traces[at].rows * widths[at])):
        found[at] = min(traces[at].rows, left // (len(traces) - done) // widths[at])
        left -= found[at] * widths[at]
    return found


class Chart:
    """Takes a trace's stretches in turn. ``alarms`` have the worst first."""

    def __init__(self, trace: Trace, channels: list[int], allowed: int, alarms: Sequence[Evidence]) -> None:
        self._trace, self._channels = trace, channels
        self._parts: list[Stretch] = []
        self._labels: list[str] = []
        self._gaps: list[np.ndarray] = []
        self._last = np.nan
        # Half of the room goes to the alarms, and half to each column's extremes in every run of rows.
        extremes = 2 * (len(channels) + 1)
        self._run = 1 if allowed >= trace.rows else math.ceil(2 * trace.rows * extremes / max(allowed, 1))
        self._whole, room = list[tuple[int, int]](), allowed // 2
        for alarm in alarms if self._run > 1 else ():
            first, stop = alarm.timed.first, alarm.stop
            ends = (
                (first - MARGIN_ROWS, min(first + END_ROWS, stop)),
                (max(stop - END_ROWS, first), stop + MARGIN_ROWS),
            )
            if (room := room - min(alarm.timed.rows, 2 * END_ROWS) - 2 * MARGIN_ROWS) < 0:
                break
            self._whole += ends

    def add(self, stretch: Stretch) -> None:
        positions, self._last = np.append(self._last, stretch.positions), stretch.positions[-1]
        gaps = np.flatnonzero(np.diff(positions) > self._trace.axis.longest_step)
        self._gaps.append(np.column_stack([positions[gaps], positions[gaps + 1]]))
        kept = self._kept(stretch) if self._run > 1 else slice(None)
        columns = (array[kept][:, self._channels] for array in stretch[5:])
        self._labels.append(json.dumps([str(own)[:LONGEST_LABEL] for own in stretch.labels[kept]])[1:-1])
        self._parts.append(Stretch(0, np.empty(0), *(array[kept] for array in stretch[2:5]), *columns))

    def to_page(self) -> dict[str, Any]:
        trace, schema, gaps = self._trace, self._trace.schema, np.concatenate([np.empty((0, 2)), *self._gaps])
        about = {"machine": trace.machine, "threshold": trace.threshold, "rows": trace.rows}
        if not self._parts:
            return about
        rows = Stretch(0, *(np.concatenate(arrays) for arrays in [*zip(*self._parts, strict=True)][1:]))
        # A gap that is shorter than a run of rows would not be seen, and there may be millions.
        gaps = gaps[np.diff(gaps)[:, 0] > (self._run - 1) * trace.axis.step]
        return about | {
            "kept": len(rows.positions),
            "step": trace.axis.step,
            "isDated": trace.axis.is_dated,
            "isSeries": trace.is_series,
            "prefix": "" if trace.has_times else "row ",
            "hidden": len(schema.features) - len(self._channels),
            "labels": _deflated(f"[{','.join(self._labels)}]".encode()),
            "positions": _packed(rows.positions, as_steps=True),
            "offsets": _packed(rows.offsets),
            "gaps": _packed(gaps.ravel()),
            "scores": _packed(rows.scores, 3),
            "channels": [self._channel(rows, at) for at in range(len(self._channels))],
        }

    def _channel(self, rows: Stretch, at: int) -> dict[str, Any]:
        trace, channel = self._trace, self._channels[at]
        name, causes = trace.schema.features[channel], trace.causes.get(channel, ())
        found: dict[str, Any] = {
            "name": name,
            "unit": trace.schema.units.get(name, ""),
            "causes": [self._channels.index(cause) for cause in causes if cause in self._channels],
            "values": _packed(rows.values[:, at]),
        }
        if name == trace.schema.context:
            found["states"] = trace.states
        if trace.knowledge:
            limits = trace.knowledge.lowest[channel], trace.knowledge.highest[channel]
            found["limits"] = [float(limit) for limit in limits if math.isfinite(limit)]
        expected, widths = rows.expected[:, at], rows.widths[:, at]
        if (is_known := np.isfinite(expected) & np.isfinite(widths) & (widths > 0)).any():
            decimals = min(max(2 - math.floor(math.log10(widths[is_known].min())), 0), 15)
            expected, widths = (np.where(is_known, part, np.nan) for part in (expected, widths))
            found |= {"expected": _packed(expected, decimals), "widths": _packed(widths, decimals)}
        return found

    def _kept(self, stretch: Stretch) -> np.ndarray:
        count, run = len(stretch.labels), min(self._run, len(stretch.labels))
        is_kept, columns = (
            np.zeros(count, bool),
            np.column_stack([stretch.scores, stretch.values[:, self._channels]]),
        )
        runs = np.pad(columns, ((0, -count % run), (0, 0)), "edge").reshape(-1, run, columns.shape[1])
        for sign in (1, -1):
            places = np.nan_to_num(sign * runs, nan=-np.inf).argmax(1) + run * np.arange(len(runs))[:, None]
            is_kept[places.clip(max=count - 1)] = True
        is_kept[[0, -1]] = True
        for start, stop in self._whole:
            is_kept[max(start - stretch.first, 0) : max(stop - stretch.first, 0)] = True
        return is_kept


def _packed(values: np.ndarray, decimals: int | None = None, as_steps: bool = False) -> dict[str, Any]:
    """Without ``decimals`` it is exact. Whole numbers deflate far better, so it scales to those."""
    values, known = np.clip(values, -LARGEST, LARGEST), values[np.isfinite(values)]
    largest = np.abs(known).max(initial=0)
    if decimals is None:
        scales = (10.0**power for power in range(MOST_DECIMALS + 1) if largest < 2**52 / 10.0**power)
        scale = next((own for own in scales if (np.rint(known * own) / own == known).all()), 0.0)
    else:
        scale = 10.0**decimals * bool(largest < 2**52 / 10.0**decimals)
    if scale:
        values = np.rint(np.clip(values, -LARGEST / scale, LARGEST / scale) * scale)
    as_steps = as_steps and bool(scale)
    numbers = (np.diff(values, prepend=0) if as_steps else values).astype("<f8")
    # The numbers' first bytes, then their second, and so on, which are more alike than a number's own.
    return {
        "bytes": _deflated(numbers.view(np.uint8).reshape(-1, 8).T.tobytes()),
        "scale": scale or 1,
        "areSteps": as_steps,
    }


def _deflated(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 4)).decode()
