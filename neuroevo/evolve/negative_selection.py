"""Synthetic novelty by real-valued negative selection (González and Dasgupta, 2003; thesis, section 6.2.1).

A normal span is pushed in a random direction until it no longer matches self. So it ends up close to the
normal region, where it says most about the boundary.
"""

import numpy as np

from neuroevo.detectors.input_table import InputTable

SELF_ROWS = 2000
# The self radius is this quantile of the distances from a normal row to the nearest other.
SELF_QUANTILE = 0.95
# A push is smooth over a long span, and independent from row to row over a short one.
KNOTS = 8
FIRST_PUSH, PUSH_GROWTH, MOST_PUSHES, OVERSHOOT = 0.25, 1.4, 40, 2.0
SMALLEST_RADIUS = 0.01


class SelfSet:
    """Normal rows, as the table's columns show them."""

    def __init__(
        self, table: InputTable, rows: np.ndarray, normal: np.ndarray, rng: np.random.Generator
    ) -> None:
        from scipy.spatial import KDTree

        samples = table(rows)[rng.permutation(normal)[:SELF_ROWS]]
        self._table, self._tree = table, KDTree(samples)
        gaps = self._tree.query(samples, k=[min(2, len(samples))])[0]
        self.radius = max(float(np.quantile(gaps, SELF_QUANTILE)), SMALLEST_RADIUS)

    def matches(self, rows: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """Whether every row of each span lies within the radius of a normal one."""
        lengths = spans[:, 1] - spans[:, 0]
        inside = np.concatenate([np.arange(*span) for span in spans])
        gaps = self._tree.query(self._table(rows)[inside], distance_upper_bound=self.radius)[0]
        return np.logical_and.reduceat(np.isfinite(gaps), lengths.cumsum() - lengths)

    def pushed_out(
        self, rows: np.ndarray, spans: np.ndarray, tail: int, rng: np.random.Generator
    ) -> np.ndarray:
        """A copy of ``rows`` in which no span matches. A span's last ``tail`` rows only look back on it."""
        owner, push = np.zeros(len(rows), int), np.zeros(rows.shape)
        for index, (start, stop) in enumerate(spans):
            length = max(1, stop - start - tail)
            owner[start : start + length], push[start : start + length] = (
                index,
                _curve(length, rows.shape[1], rng),
            )
        push *= self.radius * self._table.scale
        sizes, waiting = np.full(len(spans), FIRST_PUSH), np.arange(len(spans))
        overshoot = OVERSHOOT ** rng.random(len(spans))
        for _ in range(MOST_PUSHES):
            if not len(waiting):
                break
            near, far = (rows + (sizes * factor)[owner, None] * push for factor in (1, overshoot))
            waiting = waiting[self.matches(near, spans[waiting]) | self.matches(far, spans[waiting])]
            sizes[waiting] *= PUSH_GROWTH
        return rows + (sizes * overshoot)[owner, None] * push


def _curve(length: int, channels: int, rng: np.random.Generator) -> np.ndarray:
    """``[length, channels]``, through random knots and from zero to zero."""
    knots = np.pad(rng.normal(size=(channels, min(length, KNOTS))), ((0, 0), (1, 1)))
    places = np.linspace(-1, length, knots.shape[1])
    return np.column_stack([np.interp(np.arange(length), places, values) for values in knots])
