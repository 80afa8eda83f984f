"""Carrying a series' stream over to a detector that has learnt since the stream's state was saved.

A model's memory means nothing to another model, so a run keeps its latest readings for the next to replay.
"""

from collections.abc import Mapping

import numpy as np

from neuroevo.detectors.alarms.episodes import Tracker
from neuroevo.detectors.alarms.tracker import with_alarms_of
from neuroevo.detectors.conditions.run import with_levels_of
from neuroevo.detectors.model import Run
from neuroevo.errors import InputError

HISTORY = "history"
# Beyond the rows that the views read, for their running means and the conditions' filters to settle.
SETTLING_ROWS = 256
# These reach further back than the history, and hold for any model that has room for them.
LASTING = ("accepted", "settling", "context")


class History:
    """A ring of the latest slots: each one's readings, and then its local time."""

    def __init__(self, reach: int, channels: int) -> None:
        self.ring = np.full((reach + SETTLING_ROWS, channels + 1), np.nan)

    def extend(self, rows: np.ndarray, clock: int, local_time: np.ndarray) -> None:
        """``local_time`` may be empty."""
        ring = self.ring
        if len(rows) == 1:
            slot = ring[clock % len(ring)]
            slot[:-1], slot[-1] = rows[0], local_time[0] if len(local_time) else np.nan
            return
        slots = np.arange(clock, clock + len(rows))[-len(ring) :] % len(ring)
        ring[slots, :-1] = rows[-len(ring) :]
        ring[slots, -1] = local_time[-len(ring) :] if len(local_time) else np.nan


def handed_over(
    saved: Mapping[str, np.ndarray], clock: int, run: Run, tracker: Tracker
) -> dict[str, np.ndarray]:
    """The ``saved`` state, in the terms of the model whose blank ``run`` and ``tracker`` these are."""
    ring, blank = saved[HISTORY], run.state()[HISTORY]
    if ring.shape[1:] != blank.shape[1:] or ring.dtype != blank.dtype or not len(ring):
        raise InputError(f"{HISTORY!r} has the wrong shape")
    slots = ring[np.arange(max(clock - len(ring), 0), clock) % len(ring)]
    slots = slots[np.logical_or.accumulate(~np.isnan(slots).all(1))]
    if len(slots):
        first = clock - len(slots)
        tracker.extend(*run.advance(slots[:, :-1].copy(), first, slots[:, -1].copy()), first)
    replayed = run.state() | tracker.state()
    lasting = {name: saved[name] for name in LASTING if name in saved and name in replayed}
    replayed |= {name: array for name, array in lasting.items() if array.shape == replayed[name].shape}
    return {**saved, **replayed, **with_levels_of(saved, replayed), **with_alarms_of(saved, replayed, clock)}
