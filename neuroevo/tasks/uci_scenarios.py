"""Novelty problems made from labelled records, after Emmott et al. (2013) and the EBFDD study."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from neuroevo.tasks.uci import SOURCES, Labelled

TRAINING_SHARE = 0.8
# The normal class of each two-class set: gamma events, mail that is not spam, pixels that are not skin.
BINARY_NORMAL = {"magic": 1, "spambase": 1, "skin": 2}


class Scenario(NamedTuple):
    data_set: str
    family: str  # one-vs-all, all-vs-one, difficult or binary
    normal: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.data_set} {'+'.join(map(str, self.normal))}"


class TrainAndTest(NamedTuple):
    train: np.ndarray  # normal rows only
    test: np.ndarray
    novel: np.ndarray  # bool, for each test row


def scenarios(name: str, data: Labelled) -> list[Scenario]:
    if name in BINARY_NORMAL:
        return [Scenario(name, "binary", (BINARY_NORMAL[name],))]
    classes = range(1, len(SOURCES[name].classes) + 1)
    return [
        *(Scenario(name, "one-vs-all", (number,)) for number in classes),
        *(Scenario(name, "all-vs-one", tuple(c for c in classes if c != number)) for number in classes),
        Scenario(name, "difficult", difficult_classes(data)),
    ]


def difficult_classes(data: Labelled) -> tuple[int, ...]:
    """Two-colour the maximum spanning tree of a forest's confusion. The colour with more rows is normal."""
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(oob_score=True, random_state=0).fit(data.rows, data.classes)
    votes = forest.oob_decision_function_
    confusion = np.array([votes[data.classes == number].sum(axis=0) for number in forest.classes_])
    confusion += confusion.T
    # Every distance is positive, since scipy reads 0 as no edge.
    tree = minimum_spanning_tree(confusion.max() + 1 - confusion)
    odd = shortest_path(tree, directed=False, unweighted=True, indices=0) % 2 == 1
    sides = forest.classes_[~odd], forest.classes_[odd]
    return tuple(max(sides, key=lambda side: np.isin(data.classes, side).sum()).tolist())


def split(data: Labelled, normal: Collection[int], seed: int, max_rows: int | None = None) -> TrainAndTest:
    """Train on 80% of the normal rows, and test on the rest and every novel row.

    ``max_rows`` draws at most that many each of training, normal test and novel test rows.
    """
    random = np.random.default_rng(seed)
    is_normal = np.isin(data.classes, list(normal))
    shuffled = random.permutation(np.flatnonzero(is_normal))
    train, held_out = np.split(shuffled, [round(TRAINING_SHARE * len(shuffled))])
    test = np.concatenate([held_out[:max_rows], random.permutation(np.flatnonzero(~is_normal))[:max_rows]])
    return TrainAndTest(data.rows[train[:max_rows]], data.rows[test], ~is_normal[test])
