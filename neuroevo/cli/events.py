"""What happens to a live stream's alarms, as lines of JSON."""

import json
import math
from collections.abc import Iterator, Sequence

import numpy as np

from neuroevo.detectors.alarms.episodes import TimedAlarm, severity_rank

OPENED, WORSENED, CLOSED = "opened", "worsened", "closed"


class Changes:
    """Tells each change once. ``already`` is any alarm that was open when the stream was restored."""

    def __init__(self, already: Sequence[TimedAlarm]) -> None:
        self._told = already[0] if already else None

    def since(self, alarms: Sequence[TimedAlarm]) -> Iterator[tuple[str, TimedAlarm]]:
        """``alarms`` are those that have just closed, and then any that is open."""
        for timed in alarms:
            told, self._told = self._told, timed if timed.alarm.is_open else None
            if told is None or told.first != timed.first:
                yield OPENED, timed
            elif severity_rank(timed) > severity_rank(told) or timed.alarm.kind != told.alarm.kind:
                yield WORSENED, timed
            if not timed.alarm.is_open:
                yield CLOSED, timed


def event_line(
    event: str,
    machine: str,
    time: str,
    timed: TimedAlarm,
    actual: Sequence[float | str],
    expectation: tuple[np.ndarray, np.ndarray],
    names: Sequence[str],
) -> str:
    """The values are those of the row that brought the change."""
    alarm, (expected, widths) = timed.alarm, expectation
    parts = {"actual": actual, "expected": expected, "low": expected - widths, "high": expected + widths}
    return json.dumps(
        {
            "event": event,
            "time": time,
            "machine": machine or None,
            "severity": alarm.severity or None,
            "kind": alarm.kind,
            "start": timed.start,
            "end": timed.end if event == CLOSED else None,
            "score": _plain(alarm.score),
            "channels": alarm.channels,
        }
        | {
            part: {name: _plain(own[names.index(name)]) for name in alarm.channels}
            for part, own in parts.items()
        }
    )


def _plain(value: float | str) -> float | str | None:
    """JSON has no NaN."""
    return value if isinstance(value, str) else float(f"{value:.12g}") if math.isfinite(value) else None
