"""Not scoring a network again on the same data."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from neuroevo.models import DPCPopulation
from neuroevo.models.dpc.constants import PAD
from neuroevo.models.dpc.tensors import PADDING

Scorer = Callable[[DPCPopulation, np.ndarray], Tensor]
ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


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
    tables = [
        own.detach().numpy().astype(np.float64) - PADDING.get(name, PAD) for name, own in fields.items()
    ]
    total = np.zeros(len(series), np.uint64)
    for table in [*tables, series + 1.0]:
        # Padding has become 0, which mixes to 0.
        bits = table.reshape(len(series), -1).view(np.uint64)
        own = _mixed(_mixed(bits) * (2 * np.arange(bits.shape[1], dtype=np.uint64) + ODD[0]))
        total = _mixed(total + own.sum(1) + ODD[0])
    return total


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's last step."""
    bits = (bits ^ bits >> np.uint64(30)) * ODD[1]
    bits = (bits ^ bits >> np.uint64(27)) * ODD[2]
    return bits ^ bits >> np.uint64(31)
