"""Alarms as the person who is paged counts them. Spans are ``(start, stop)`` rows, with ``stop`` left out."""

from typing import NamedTuple

import numpy as np

from neuroevo.metrics.ranges import runs_of


class Leeway(NamedTuple):
    """In rows. Labels this close are one incident. An alarm may open this early or this late, and one
    that stays on outside incidents pages again."""

    joined: int
    early: int
    late: int
    again: int


LEEWAY = {"series": Leeway(10, 25, 100, 500), "records": Leeway(-1, 0, 0, 2)}


class Tally(NamedTuple):
    delays: np.ndarray  # for each incident, from its start to its first alarm; NaN if it was missed
    false: int

    @property
    def found(self) -> int:
        return int(np.isfinite(self.delays).sum())

    @property
    def f1(self) -> float:
        total = len(self.delays) + self.found + self.false
        return 2 * self.found / total if len(self.delays) else float("nan")


def incidents_in(labels: np.ndarray, leeway: Leeway) -> np.ndarray:
    runs = runs_of(labels) if leeway.joined >= 0 else np.flatnonzero(labels)[:, None] + np.arange(2)
    is_first = runs[:, 0] - np.append(-np.inf, runs[:-1, 1])[: len(runs)] > leeway.joined
    return np.column_stack([runs[is_first, 0], runs[np.roll(is_first, -1), 1]])


def tally(incidents: np.ndarray, alarms: np.ndarray, rows: int, leeway: Leeway) -> Tally:
    """An incident is found only by an alarm that opens around it, so one that is always on finds nothing."""
    opens, is_excused, delays = np.append(np.sort(alarms[:, 0]), np.inf), np.zeros(rows, bool), []
    for start, stop in incidents:
        is_excused[max(start - leeway.early, 0) : stop + leeway.late] = True
        first = opens[opens.searchsorted(start - leeway.early)]
        delays.append(first - start if first < stop + leeway.late else np.nan)
    outside = np.append(0, np.cumsum(~is_excused))
    repeats = (outside[alarms[:, 1]] - outside[alarms[:, 0]]) // leeway.again
    return Tally(np.array(delays), int((~is_excused[alarms[:, 0]]).sum() + repeats.sum()))
