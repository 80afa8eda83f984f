"""Boosted trees for a quantile, which shrugs off faults in the history (Friedman, 2001).

A tree is complete, and stored as a heap: node ``n`` sends a row to ``2n + 1``, or to ``2n + 2`` if its
feature is above the cut. So scoring needs three small arrays, and no library.
"""

import math
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import compiled, hot, inlined, internal
from neuroevo.detectors.alarms.thresholds import ranked

DEPTH = 4
NODES, LEAVES = 2**DEPTH - 1, 2**DEPTH
BINS = 256
NO_CUT = 1e30


class Boosting(NamedTuple):
    step: float = 0.5  # of a leaf's own quantile: large, since a few dozen trees must do
    least_leaf: int = 6  # rows: a weekend hour has only eight in four weeks
    least_gain: float = 10.0  # of a cut, in variances: the best of many cuts through noise gains about this
    largest_pull: float = 3.0  # of an error, in usual errors: a fault in the history pulls no harder
    patience: int = 3  # trees that may fail to lower the held-out loss before no more are grown
    progress: float = 0.002  # the share of that loss that a tree must take off


BOOSTING = Boosting()


class Forest(NamedTuple):
    features: np.ndarray  # uint8 [trees, NODES]
    cuts: np.ndarray  # float32 [trees, NODES]
    leaves: np.ndarray  # float32 [trees, LEAVES]

    def predict(self, table: np.ndarray) -> np.ndarray:
        return _predict(*self, table)


@inlined
def forest_sum(
    features: np.ndarray, cuts: np.ndarray, leaves: np.ndarray, trees: int, row: np.ndarray
) -> float:
    total = 0.0
    for tree in range(trees):
        node = np.uint64(0)
        for _ in range(DEPTH):
            is_above = row[np.uint64(features[tree, node])] > cuts[tree, node]
            node = node + node + np.uint64(1) + np.uint64(is_above)
        total += leaves[tree, node - np.uint64(NODES)]
    return total


@compiled
def _predict(features: np.ndarray, cuts: np.ndarray, leaves: np.ndarray, table: np.ndarray) -> np.ndarray:
    sums = np.empty(len(table))
    for row in range(len(table)):
        sums[row] = forest_sum(features, cuts, leaves, len(features), table[row])
    return sums


class Binned(NamedTuple):
    """The ``columns`` of a table that trees may cut, as the number of ``edges`` that each value is above."""

    values: np.ndarray
    columns: np.ndarray
    codes: np.ndarray  # uint8 [rows, columns]
    edges: np.ndarray  # float32 [columns, BINS]

    @classmethod
    def of(cls, table: np.ndarray, columns: np.ndarray) -> "Binned":
        codes = np.empty((len(table), len(columns)), np.uint8)
        edges = np.full((len(columns), BINS), NO_CUT, np.float32)
        for at, values in enumerate(table.T[columns]):
            ordered = np.sort(values)
            # Even steps as well as quantiles, or a thin tail would be one bin.
            ranks = np.linspace(0, len(ordered) - 1, BINS * 3 // 4).astype(int)
            even = ordered.searchsorted(np.linspace(ordered[0], ordered[-1], BINS // 4 - 1), "right") - 1
            below = np.unique(ordered[np.append(ranks, even)])[:-1]
            middles = (below + ordered[ordered.searchsorted(below, "right")]) / 2
            edges[at, : len(middles)] = middles
            codes[:, at] = edges[at].astype(float).searchsorted(values).clip(max=BINS - 1)
        return cls(table, columns, codes, edges)


def boost(
    table: Binned, residuals: np.ndarray, is_held_out: np.ndarray, quantile: float, most: int
) -> Forest:
    """Up to ``most`` trees, or as many as help the rows that are held out."""
    order, learnt = np.argsort(is_held_out, kind="stable"), int((~is_held_out).sum())
    features, bins, leaves = _boost(table.codes[order], residuals[order], learnt, quantile, most)
    return Forest(
        table.columns[features].astype(np.uint8), table.edges[features, bins], leaves.astype(np.float32)
    )


@compiled
def _boost(
    codes: np.ndarray, left: np.ndarray, learnt: int, quantile: float, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first ``learnt`` rows are fitted. Each tree is taken off the residuals, ``left``."""
    features, bins = np.zeros((most, NODES), np.int64), np.full((most, NODES), BINS - 1)
    leaves, nodes = np.zeros((most, LEAVES)), np.empty(len(left), np.int64)
    kept, least = 0, _loss(left[learnt:], quantile)
    for tree in range(most):
        if not _grow(codes, _pulls(left[:learnt], quantile), features[tree], bins[tree], nodes):
            break
        _fill_leaves(left[:learnt], nodes, quantile, leaves[tree])
        for row in range(len(left)):
            left[row] -= leaves[tree, nodes[row] - NODES]
        loss = _loss(left[learnt:], quantile)
        if learnt == len(left) or loss < (1 - BOOSTING.progress) * least:
            kept, least = tree + 1, loss
        elif tree + 1 - kept >= BOOSTING.patience:
            break
    return features[:kept], bins[:kept], leaves[:kept]


@hot
def _loss(residuals: np.ndarray, quantile: float) -> float:
    total = 0.0
    for residual in residuals:
        total += max(quantile * residual, (quantile - 1) * residual)
    return total


@internal
def _pulls(residuals: np.ndarray, quantile: float) -> np.ndarray:
    """The loss's gradient, at unit variance. For the median, a large error counts for more, up to a point."""
    pulls = np.abs(residuals)
    usual, squares = ranked(pulls, len(pulls) * 4 // 5) + 1e-12, 1e-12
    for row, residual in enumerate(residuals):
        pulls[row] = quantile * (residual > 0) - (1 - quantile) * (residual < 0)
        if quantile == 0.5:
            pulls[row] += min(max(residual / usual, -BOOSTING.largest_pull), BOOSTING.largest_pull)
        squares += pulls[row] ** 2
    for row in range(len(pulls)):
        pulls[row] /= math.sqrt(squares / len(pulls))
    return pulls


@internal
def _grow(
    codes: np.ndarray, pulls: np.ndarray, features: np.ndarray, bins: np.ndarray, nodes: np.ndarray
) -> bool:
    """Whether any cut was worth making. Leaves each row's leaf in ``nodes``."""
    is_cut = False
    for row in range(len(nodes)):
        nodes[row] = 0
    for depth in range(DEPTH):
        first = 2**depth - 1
        sums = np.zeros((2**depth, codes.shape[1], BINS, 2), np.float32)
        for row in range(len(pulls)):
            node, pull = np.uint64(nodes[row] - first), np.float32(pulls[row])
            for column in range(np.uint64(codes.shape[1])):
                sums[node, column, codes[row, column], 0] += np.float32(1)
                sums[node, column, codes[row, column], 1] += pull
        for at in range(first, 2 * first + 1):
            features[at], bins[at] = _best_cut(sums[at - first])
            is_cut |= bins[at] < BINS - 1
        for row in range(len(nodes)):
            at = nodes[row]
            nodes[row] = 2 * at + 1 + (codes[row, features[at]] > bins[at])
    return is_cut


@hot
def _best_cut(sums: np.ndarray) -> tuple[int, int]:
    """``sums [columns, bins]`` are the rows and their pull."""
    rows = pull = 0.0
    for code in range(BINS):
        rows, pull = rows + sums[0, code, 0], pull + sums[0, code, 1]
    best, most = (0, BINS - 1), BOOSTING.least_gain + pull * pull / max(rows, 1.0)
    for column in range(len(sums) if rows >= 2 * BOOSTING.least_leaf else 0):
        lower = lower_pull = 0.0
        for code in range(BINS - 1):
            lower, lower_pull = lower + sums[column, code, 0], lower_pull + sums[column, code, 1]
            if sums[column, code, 0] and BOOSTING.least_leaf <= lower <= rows - BOOSTING.least_leaf:
                gain = lower_pull**2 / lower + (pull - lower_pull) ** 2 / (rows - lower)
                if gain > most:
                    best, most = (column, code), gain
    return best


@internal
def _fill_leaves(residuals: np.ndarray, nodes: np.ndarray, quantile: float, leaves: np.ndarray) -> None:
    ends, grouped = np.zeros(LEAVES + 1, np.int64), np.empty(len(residuals))
    for row in range(len(residuals)):
        ends[nodes[row] - NODES + 1] += 1
    for leaf in range(LEAVES):
        ends[leaf + 1] += ends[leaf]
    for row in range(len(residuals)):
        grouped[ends[nodes[row] - NODES]] = residuals[row]
        ends[nodes[row] - NODES] += 1
    start = 0
    for leaf in range(LEAVES):
        if ends[leaf] > start:
            leaves[leaf] = BOOSTING.step * ranked(
                grouped[start : ends[leaf]], int(quantile * (ends[leaf] - start))
            )
        start = ends[leaf]
