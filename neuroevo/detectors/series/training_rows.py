"""From recordings and labels to the levels that the views learn from."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neuroevo.detectors.learning.kept import rows_to_keep, starts_among
from neuroevo.detectors.learning.marks import NORMAL, with_margins
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.series.glitches import glitches
from neuroevo.detectors.series.scaling import Scaling
from neuroevo.errors import InputError

SHORTEST_RECORDING = 20


class TrainingRows(NamedTuple):
    """Recordings lie end to end, with a missing row before each, which no window or lag of 1 gets across."""

    scaling: Scaling
    levels: np.ndarray  # [channels, time], without labelled rows and glitches
    sources: np.ndarray  # [time], each row's place among the rows given; -1 between recordings
    set_aside: np.ndarray  # [rows given, channels], the glitches
    wall: np.ndarray  # [time], the local time in rows, or NaN
    day: float  # in rows, or 0

    @property
    def recordings(self) -> list[tuple[int, int]]:
        edges = [*np.flatnonzero(self.sources < 0).tolist(), len(self.sources)]
        return [(start + 1, stop) for start, stop in pairwise(edges)]


def training_rows(given: Recordings) -> TrainingRows:
    recordings, labels = given.tables, given.labels
    if (longest := max(map(len, recordings))) < SHORTEST_RECORDING:
        raise InputError(
            f"the recordings are too short: the longest has {longest} of the {SHORTEST_RECORDING} rows needed"
        )
    everything = np.concatenate(recordings)
    kept = rows_to_keep(labels, everything.shape[1])
    rows, labels = everything[kept], labels[kept, None]
    missing, left_out = np.isnan(rows), with_margins(given.labels)[kept, None]
    rows[np.isinf(rows) | left_out] = np.nan
    if (empty := np.isnan(rows).all(0)).any():
        raise InputError(f"feature {empty.argmax()} (from 0) has no value in the rows to learn from")
    set_aside = np.zeros(everything.shape, bool)
    set_aside[kept] = np.column_stack([glitches(column) for column in rows.T]) & ~(labels <= NORMAL)
    rows[set_aside[kept]] = np.nan
    scaling, starts = Scaling.fit(rows, missing), starts_among(kept, given)
    levels = np.hstack([scaling.levels_of(piece) for piece in np.split(rows, starts[1:])])
    levels[((np.isnan(rows) & ~missing) | left_out).T] = np.nan
    levels = np.ascontiguousarray(np.insert(levels, starts, np.nan, axis=1))
    return TrainingRows(
        scaling,
        levels,
        np.insert(kept, starts, -1),
        set_aside,
        np.insert(given.wall[kept], starts, np.nan),
        given.day,
    )
