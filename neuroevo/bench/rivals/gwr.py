"""Marsland, Shapiro and Nehmzow, "A self-organising network that grows when required", 2002."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import compiled, hot

# Table 5.4 of the thesis.
HABITUATED, WINNER_HABITUATION, NEIGHBOUR_HABITUATION, RECOVERY = 0.1, 0.333, 0.143, 1.05
RECORD_RATES, SERIES_RATES = (0.2, 0.05), (0.1, 0.001)
# The thesis leaves these open.
OLDEST_EDGE, RECORD_PASSES, MOST_NODES = 50, 5, 2048


class Map(NamedTuple):
    weights: np.ndarray  # [inputs, slots]; infinite in a free slot
    habituation: np.ndarray  # [slots]; 1 for a new node, falling as it fires
    ages: np.ndarray  # [slots, slots]; 0 where there is no edge
    used: np.ndarray  # [1], the slots that have ever held a node


@dataclass(frozen=True)
class GrowWhenRequired:
    """A row scores its winning node's habituation, or more than 1 if no node is active enough for it."""

    activity: float
    threshold: float = HABITUATED

    def scores(self, x: np.ndarray, training: int, adapts: bool, rng: np.random.Generator) -> np.ndarray:
        grown = self.grown(x[:training], adapts)
        later = _present(grown, x[training:], self.activity, *SERIES_RATES, adapts)
        return np.append(np.zeros(training), later)

    def grown(self, x: np.ndarray, is_series: bool) -> Map:
        weights = np.full((x.shape[1], MOST_NODES), np.inf)
        weights[:, :2] = x[[0, -1]].T
        grown = Map(weights, np.ones(MOST_NODES), np.zeros((MOST_NODES, MOST_NODES), np.uint8), np.array([2]))
        for _ in range(1 if is_series else RECORD_PASSES):
            _present(grown, x, self.activity, *(SERIES_RATES if is_series else RECORD_RATES), True)
        return grown


@compiled
def _present(
    grown: Map, x: np.ndarray, wanted: float, winner_rate: float, neighbour_rate: float, learn: bool
) -> np.ndarray:
    scores, squares = np.empty(len(x)), np.empty(MOST_NODES)
    for time in range(len(x)):
        best, second = _nearest_two(grown, x[time], squares)
        activity = math.exp(-squares[best])
        scores[time] = grown.habituation[best] if activity >= wanted else 1 + wanted - activity
        if not learn:
            continue
        grown.ages[best, second] = grown.ages[second, best] = 1
        grows = (
            activity < wanted
            and grown.habituation[best] < HABITUATED
            and _insert(grown, x[time], best, second)
        )
        _fire(grown, x[time], best, 0.0 if grows else winner_rate, WINNER_HABITUATION)
        for node in range(grown.used[0]):
            if grown.ages[best, node]:
                _fire(grown, x[time], node, 0.0 if grows else neighbour_rate, NEIGHBOUR_HABITUATION)
                _age(grown, best, node)
    return scores


@hot
def _nearest_two(grown: Map, row: np.ndarray, squares: np.ndarray) -> tuple[int, int]:
    count = grown.used[0]
    for node in range(count):
        squares[node] = 0
    for column in range(len(row)):
        for node in range(count):
            squares[node] += (grown.weights[column, node] - row[column]) ** 2
    best, second = (0, 1) if squares[0] <= squares[1] else (1, 0)
    for node in range(2, count):
        if squares[node] < squares[second]:
            best, second = (node, best) if squares[node] < squares[best] else (best, node)
    return best, second


@hot
def _insert(grown: Map, row: np.ndarray, best: int, second: int) -> bool:
    """A node halfway to the row, in place of the edge between the two nearest. False if the map is full."""
    for node in range(MOST_NODES):
        if grown.weights[0, node] == np.inf:
            for column in range(len(row)):
                grown.weights[column, node] = (grown.weights[column, best] + row[column]) / 2
            grown.habituation[node], grown.used[0] = 1.0, max(grown.used[0], node + 1)
            grown.ages[best, second] = grown.ages[second, best] = 0
            for other in (best, second):
                grown.ages[node, other] = grown.ages[other, node] = 1
            return True
    return False


@hot
def _fire(grown: Map, row: np.ndarray, node: int, rate: float, habituation: float) -> None:
    for column in range(len(row)):
        grown.weights[column, node] += (
            rate * grown.habituation[node] * (row[column] - grown.weights[column, node])
        )
    grown.habituation[node] += habituation * (RECOVERY * (1 - grown.habituation[node]) - 1)


@hot
def _age(grown: Map, best: int, node: int) -> None:
    """Ages their edge. A node that loses its last edge goes too."""
    age = grown.ages[best, node] + 1
    grown.ages[best, node] = grown.ages[node, best] = age if age <= OLDEST_EDGE else 0
    if age > OLDEST_EDGE:
        for other in range(grown.used[0]):
            if grown.ages[node, other]:
                return
        grown.weights[0, node] = np.inf
