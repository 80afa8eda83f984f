"""Classifiers that are given the same inputs and labels as an evolved network."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from neuroevo.tasks.labelled import Recording, Split

Scoring = Callable[[np.ndarray], np.ndarray]
MOST_NORMAL_ROWS = 50_000


def logistic(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Scoring:
    return LogisticRegression(max_iter=1000).fit(x, y, 0.3 * weights).decision_function


def quadratic(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Scoring:
    """Logistic regression with products of inputs, since novelty may lie on any side of normal."""
    steps = make_pipeline(PolynomialFeatures(2), StandardScaler(), LogisticRegression(max_iter=1000))
    return steps.fit(x, y, logisticregression__sample_weight=weights).decision_function


def boosting(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Scoring:
    leaf = int(np.clip(min(y.sum(), (~y).sum()) // 4, 1, 20))
    trees = HistGradientBoostingClassifier(min_samples_leaf=leaf, l2_regularization=1.0, early_stopping=False)
    return trees.fit(x, y, weights).decision_function


CLASSIFIERS = {"quadratic logistic": quadratic, "boosting": boosting}


def trained_on(split: Split, name: str, seed: int) -> Callable[[Recording], np.ndarray]:
    """From every row whose label goes into a fitness. The two classes weigh the same."""
    parts: list[list[np.ndarray]] = [[], []]
    for recording in split.evolve:
        x = split.table(recording.rows)
        parts[0] += [x[: recording.lead_in * (recording.normal is None)], x[_rows(recording.normal_units())]]
        parts[1].append(x[_rows(recording.events)])
    normal, novel = map(np.concatenate, parts)
    normal = np.random.default_rng(seed).permutation(normal)[:MOST_NORMAL_ROWS]
    y = np.arange(len(normal) + len(novel)) >= len(normal)
    weights = np.where(y, len(normal) / len(novel), 1.0)
    scoring = CLASSIFIERS[name](np.concatenate([normal, novel], dtype=float), y, weights)
    return lambda recording: scoring(split.table(recording.rows))


def _rows(spans: Sequence[Sequence[int]] | np.ndarray) -> np.ndarray:
    return np.concatenate([np.arange(start, stop) for start, stop in spans])
