"""Not scoring a network again on the same data."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from neuroevo._runtime.jit import lean
from neuroevo.models import DPCPopulation
from neuroevo.models.dpc.constants import PAD
from neuroevo.models.dpc.tensors import PADDING
from neuroevo.neat.rng import GOLDEN, scramble

Scorer = Callable[[DPCPopulation, np.ndarray], Tensor]


class Remembering:
    """A scorer of networks on their own series, which keeps the results of its last call."""

    def __init__(self, score: Scorer) -> None:
        self._score, self._keys, self._values = score, np.zeros(1, np.uint64), np.full(1, np.nan)

    def afresh(self) -> "Remembering":
        """For another use of the same scorer."""
        return Remembering(self._score)

    def __call__(self, population: DPCPopulation, series: np.ndarray) -> np.ndarray:
        keys, first, places = np.unique(
            fingerprints(population, series), return_index=True, return_inverse=True
        )
        known = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        values, new = self._values[known], np.flatnonzero(self._keys[known] != keys)
        if len(new):
            values[new] = self._score(population._part(first[new]), series[first[new]]).cpu().numpy()
        self._keys, self._values = keys, values
        return values[places]


def fingerprints(population: DPCPopulation, series: np.ndarray) -> np.ndarray:
    """64 bits for each network with its series, whatever it is padded to."""
    fields = population._padded._asdict() | (population._extras._asdict() if population._extras else {})
    tables = {name: field.numpy(force=True) for name, field in fields.items()} | {"series": series}
    keys = np.zeros(len(series), np.uint64)
    for name, table in tables.items():
        # As words, so that one compiled function serves them all.
        kind = np.float64 if table.dtype.kind == "f" else np.int32
        words = np.ascontiguousarray(table, kind).reshape(len(keys), -1).view(np.uint32)
        _mix_in(keys, words, np.array([PADDING.get(name, PAD)], kind).view(np.uint32))
    return keys


@lean
def _mix_in(keys: np.ndarray, words: np.ndarray, padding: np.ndarray) -> None:
    """``padding`` is one word or two, and adds nothing."""
    for row in range(len(keys)):
        total, row_words = np.uint64(0), words[row]
        for at in range(len(row_words)):
            word = row_words[at] ^ padding[at & (len(padding) - 1)]
            total += scramble(np.uint64(at) << np.uint64(32) | np.uint64(word)) if word else np.uint64(0)
        keys[row] = scramble(keys[row] + total + GOLDEN)
