"""The outline of a series of any length in bounded memory, for drawing."""

from collections.abc import Sequence

import numpy as np


class Envelope:
    """Each column's lowest and highest value in each run of ``step`` rows, so that no spike is lost."""

    def __init__(self, columns: int, bins: int) -> None:
        bins = 2 * (bins // 2)
        self._low, self._high = np.full((2, bins, columns), np.nan)
        self._flagged = np.zeros(bins)
        self.rows, self.step = 0, 1
        # The time of each run's first row.
        self.labels: list[str] = []

    @property
    def low(self) -> np.ndarray:
        return self._low[: -(-self.rows // self.step)]

    @property
    def high(self) -> np.ndarray:
        return self._high[: -(-self.rows // self.step)]

    @property
    def flagged_share(self) -> np.ndarray:
        starts = np.arange(0, self.rows, self.step)
        return self._flagged[: len(starts)] / np.diff(starts, append=self.rows)

    def extend(self, values: np.ndarray, flags: np.ndarray, labels: Sequence[str]) -> None:
        while self.rows + len(values) > len(self._low) * self.step:
            self._halve()
        bins, starts = np.unique((self.rows + np.arange(len(values))) // self.step, return_index=True)
        for kept, pick in ((self._low, np.fmin), (self._high, np.fmax)):
            kept[bins] = pick(kept[bins], pick.reduceat(values, starts))
        self._flagged[bins] += np.add.reduceat(flags.astype(float), starts)
        self.labels += labels[-self.rows % self.step :: self.step]
        self.rows += len(values)

    def _halve(self) -> None:
        half = len(self._low) // 2
        for kept, pick in ((self._low, np.fmin), (self._high, np.fmax)):
            kept[:half] = pick(kept[::2], kept[1::2])
            kept[half:] = np.nan
        self._flagged = np.append(self._flagged[::2] + self._flagged[1::2], np.zeros(half))
        self.labels = self.labels[::2]
        self.step *= 2
