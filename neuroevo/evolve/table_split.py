"""Which of a labelled table's rows a search may see."""

from typing import NamedTuple, Self

import numpy as np

from neuroevo.detectors.model import LEAST_ROWS
from neuroevo.errors import InputError
from neuroevo.metrics.incidents import LEEWAY, incidents_in
from neuroevo.tables.grid import Grid, Times
from neuroevo.tables.schema import Schema

# Two to learn from and to score by, and one for the test.
LEAST_INCIDENTS = 3


class TableSplit(NamedTuple):
    """The rows ``order[cut:]`` are the test: a series' last stretch, or a random part of records."""

    schema: Schema
    values: np.ndarray
    labels: np.ndarray
    times: Times | None
    order: np.ndarray
    incidents: np.ndarray  # as places in that order
    cut: int

    @classmethod
    def of(
        cls,
        kind: str,
        schema: Schema,
        values: np.ndarray,
        labels: np.ndarray,
        times: Times | None,
        seed: int,
    ) -> Self:
        """The test has about a third of the incidents, and at most half of the rows."""
        if kind == "series":
            order = Grid(None, values.shape[1]).place(times, values).order
        else:
            order, times = np.random.default_rng(seed).permutation(len(values)), None
            # Each kind is spread evenly, so that any cut parts them alike.
            ranks = np.empty(len(values))
            for members in (order[labels[order] == 1], order[labels[order] != 1]):
                ranks[members] = (np.arange(len(members)) + 0.5) / max(len(members), 1)
            order = np.argsort(ranks, kind="stable")
        incidents = incidents_in(labels[order] == 1, LEEWAY[kind])
        if len(incidents) < LEAST_INCIDENTS:
            raise InputError(
                f"a search with a test needs {LEAST_INCIDENTS} incidents, and there are {len(incidents)}"
            )
        cuts = ((incidents[:-1, 1] + incidents[1:, 0]) // 2)[len(incidents) - len(incidents) // 3 - 1 :]
        normal = np.append(0, np.cumsum(labels[order] != 1))
        if not len(cuts := cuts[(cuts >= len(order) / 2) & (normal[cuts] >= LEAST_ROWS[kind])]):
            raise InputError(
                "a search with a test needs an incident late in the table, after enough normal rows"
            )
        return cls(schema, values, labels, times, order, incidents, int(cuts[0]))

    def training(self) -> tuple[np.ndarray, np.ndarray, Times | None]:
        rows, times = self.order[: self.cut], self.times
        chosen = times and times.take(rows)
        return self.values[rows], self.labels[rows], chosen
