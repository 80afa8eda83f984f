"""Alarms as the person who is paged counts them. Spans are ``(start, stop)`` rows, with ``stop`` left out."""

from typing import NamedTuple

import numpy as np

from neuroevo.metrics.ranges import runs_of


class Leeway(NamedTuple):
    """In rows. Labels this close are one incident. An alarm may open this early or this late."""

    joined: int
    early: int
    late: int


LEEWAY = {"series": Leeway(10, 25, 100), "records": Leeway(-1, 0, 0)}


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


def tally(
    incidents: np.ndarray, alarms: np.ndarray, rows: int, leeway: Leeway, planned: np.ndarray | None = None
) -> Tally:
    """An incident is found only by an alarm that opens around it, so one that is always on finds nothing.

    One that opens elsewhere is false once, however long it stays open, unless it is near a ``planned`` span.
    """
    opens, is_excused, delays = np.append(np.sort(alarms[:, 0]), np.inf), np.zeros(rows, bool), []
    for start, stop in [*incidents, *(() if planned is None else planned)]:
        is_excused[max(start - leeway.early, 0) : stop + leeway.late] = True
    for start, stop in incidents:
        first = opens[opens.searchsorted(start - leeway.early)]
        delays.append(first - start if first < stop + leeway.late else np.nan)
    return Tally(np.array(delays), int((~is_excused[alarms[:, 0]]).sum()))


def rows_in_alarm(alarms: np.ndarray, rows: int) -> np.ndarray:
    """Alarms may overlap."""
    starts, stops = (np.bincount(edges, minlength=rows + 1) for edges in alarms.T)
    return np.cumsum(starts - stops)[:rows] > 0
