"""The one-class SVM as the thesis used it, and two controls."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Rival(Hashable, Protocol):
    @property
    def threshold(self) -> float:
        """A score of this or more is an alarm."""

    def scores(self, x: np.ndarray, training: int, adapts: bool, rng: np.random.Generator) -> np.ndarray:
        """One for each row of float64 ``x``, whose first ``training`` rows are normal."""


@dataclass(frozen=True)
class OneClassSVM:
    nu: float = 0.05
    threshold: float = 0.0

    def scores(self, x: np.ndarray, training: int, adapts: bool, rng: np.random.Generator) -> np.ndarray:
        from sklearn import svm

        return -svm.OneClassSVM(nu=self.nu, gamma=1 / x.shape[1]).fit(x[:training]).decision_function(x)


@dataclass(frozen=True)
class NearestNeighbours:
    """The distance to the ``k``-th nearest training row. It has no threshold until one is tuned."""

    k: int
    threshold: float = np.inf

    def scores(self, x: np.ndarray, training: int, adapts: bool, rng: np.random.Generator) -> np.ndarray:
        from scipy.spatial import KDTree

        return KDTree(x[:training]).query(x, k=[self.k])[0][:, 0]


@dataclass(frozen=True)
class CoinFlip:
    threshold: float = 0.5

    def scores(self, x: np.ndarray, training: int, adapts: bool, rng: np.random.Generator) -> np.ndarray:
        return rng.random(len(x))
