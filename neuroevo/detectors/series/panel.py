"""A set of views at work on one recording: their memories, and the tables that they write into."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from neuroevo._runtime.threads import map_in_threads
from neuroevo.detectors.views.base import Desk, Rows, View

THREADED_VALUES = 4000


class Panel:
    def __init__(self, views: Sequence[View], room: int) -> None:
        """``room`` is the most rows in one call."""
        channels, slots = (
            len(views[0].spans),
            list(accumulate((len(view.signals) for view in views), initial=0)),
        )
        self.reach = max(view.reach for view in views)
        self.raw = np.empty((channels, room, slots[-1]), np.float32)
        self.expected = np.full((len(views), channels, room), np.nan, np.float32)
        desks = map(
            Desk, [self.raw] * len(views), slots, self.expected, (view.blank_memory() for view in views)
        )
        self._seats = list(zip(views, desks, strict=True))

    def score(self, rows: Rows) -> None:
        if (rows.stop - rows.first) * len(self.raw) >= THREADED_VALUES:
            # The last views take longest.
            map_in_threads(lambda seat: seat[0].score(rows, seat[1]), self._seats[::-1])
            return
        for view, desk in self._seats:
            view.score(rows, desk)

    def memories(self) -> dict[str, np.ndarray]:
        return {view.name: desk.memory for view, desk in self._seats}
