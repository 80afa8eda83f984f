"""Ahmed, Coates and Lakhina, Kernel-based Online Anomaly Detection, 2007."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import compiled, hot

# Table 5.4 of the thesis.
WIDTH, MATCH, OBSOLETE_AFTER, USEFUL_SHARE, RESOLVED_AFTER = 0.6, 0.9, 100, 0.2, 20
MOST_ELEMENTS = 512


class Dictionary(NamedTuple):
    times: np.ndarray  # [slots], the row that each element is
    matched: np.ndarray  # [slots], when a row was last close to it
    factor: np.ndarray  # [slots, slots], the Cholesky factor of the elements' kernel matrix


@dataclass(frozen=True)
class KOAD:
    """A row scores its squared distance, in the kernel's space, from the span of a dictionary of normal rows.

    Between ``orange`` and ``threshold`` it is judged ``RESOLVED_AFTER`` rows later. It then joins the
    dictionary if enough of those rows were close to it, and otherwise its score is raised to ``threshold``.
    """

    orange: float
    threshold: float

    def scores(self, x: np.ndarray, training: int, adapts: bool, rng: np.random.Generator) -> np.ndarray:
        return self.run(x)[0]

    def run(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and which rows the dictionary holds at the end."""
        slots = np.zeros((2, MOST_ELEMENTS), np.int64)
        dictionary = Dictionary(slots[0], slots[1], np.empty((MOST_ELEMENTS + 1, MOST_ELEMENTS + 1)))
        scores, count = _run(dictionary, x, self.orange, self.threshold)
        return scores, dictionary.times[:count]


@hot
def _kernel(x: np.ndarray, first: int, second: int) -> float:
    total = 0.0
    for column in range(x.shape[1]):
        total += (x[first, column] - x[second, column]) ** 2
    return math.exp(-total / (2 * WIDTH**2))


@hot
def _project(dictionary: Dictionary, count: int, x: np.ndarray, time: int, is_new: bool) -> float:
    """The row's projection error. Also writes the factor's next row, in case this one joins."""
    factor, error = dictionary.factor, 1.0
    for element in range(count):
        value = _kernel(x, dictionary.times[element], time)
        if is_new and value > MATCH:
            dictionary.matched[element] = time
        for earlier in range(element):
            value -= factor[element, earlier] * factor[count, earlier]
        factor[count, element] = value / factor[element, element]
        error -= factor[count, element] ** 2
    factor[count, count] = math.sqrt(max(error, 1e-12))
    return error


@hot
def _forget(dictionary: Dictionary, count: int, x: np.ndarray, now: int) -> int:
    """Drops the elements that no recent row was close to, and gives the new count."""
    kept = 0
    for element in range(count):
        if now - dictionary.matched[element] < OBSOLETE_AFTER:
            if kept < element:
                dictionary.times[kept] = dictionary.times[element]
                dictionary.matched[kept] = dictionary.matched[element]
                _project(dictionary, kept, x, dictionary.times[kept], False)
            kept += 1
    return kept


@compiled
def _run(dictionary: Dictionary, x: np.ndarray, orange: float, red: float) -> tuple[np.ndarray, int]:
    scores, count = np.zeros(len(x)), 0
    for now in range(len(x)):
        scores[now] = _project(dictionary, count, x, now, True)
        # An empty dictionary could never grow, since every row would be a red alarm.
        joining, then = now if count == 0 else -1, now - RESOLVED_AFTER
        if (
            count
            and then >= 0
            and orange < scores[then] < red
            and _project(dictionary, count, x, then, False) > orange
        ):
            close = 0
            for later in range(then + 1, now + 1):
                close += _kernel(x, then, later) > MATCH
            if close >= USEFUL_SHARE * RESOLVED_AFTER:
                joining = then
            else:
                scores[then] = red
        if joining >= 0 and count < MOST_ELEMENTS:
            dictionary.times[count], dictionary.matched[count], count = joining, now, count + 1
        count = _forget(dictionary, count, x, now)
    return scores, count
