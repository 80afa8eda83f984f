"""Training tables put in time order and on one grid, with a missing row for each that is absent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuroevo.tables.grid import Clock, Grid, Times


class Recordings(NamedTuple):
    """The arrays have an entry for each row of the tables, end to end."""

    tables: list[np.ndarray]
    labels: np.ndarray  # as in learning/marks.py
    wall: np.ndarray  # the local time in rows, or NaN
    places: np.ndarray  # [rows given], where each of those is now
    clock: Clock | None

    @property
    def day(self) -> float:
        return self.clock.day if self.clock else 0.0


def on_a_grid(
    tables: list[np.ndarray], labels: np.ndarray, times: Sequence[Times | None], clock: Clock | None
) -> Recordings:
    placed, walls, places, start = [], [], [], 0
    for table, table_times in zip(tables, times, strict=True):
        placement = Grid(clock, table.shape[1]).place(table_times, table)
        placed.append(placement.filled(table, 0, placement.size))
        walls.append(np.full(placement.size, np.nan) if placement.wall is None else placement.wall)
        places.append(start + placement.slots)
        start += placement.size
    moved, slots = np.full(start, np.nan), np.concatenate(places)
    moved[slots] = labels
    return Recordings(placed, moved, np.concatenate(walls), slots, clock)
