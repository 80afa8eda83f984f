"""The seven methods of the EBFDD suite, their grids, and their AUC in each round of a scenario."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from neuroevo.bench.rivals import record_detectors
from neuroevo.models.ebfdd import EBFDD, RBFDD, fit_together
from neuroevo.tasks.uci_scenarios import TrainAndTest

Setting = Mapping[str, Any]

NETWORKS = {"EBFDD": EBFDD, "RBFDD": RBFDD}
ONE_ROUND_AT_A_TIME: dict[str, Any] = {
    "GMM": record_detectors.gaussian_mixture,
    "isolation forest": record_detectors.isolation_forest,
    "one-class SVM": record_detectors.one_class_svm,
    "k-NN": record_detectors.nearest_neighbours,
}
# The empty setting is a network's default.
GRIDS: dict[str, list[Setting]] = {
    "EBFDD": [{}, {"kernels": 4}, {"kernels": 16, "shrinkage": 0.05, "spread": 4}],
    "RBFDD": [{}, {"kernels": 4}, {"spread": 4}],
    "GMM": [{"components": count} for count in (1, 4, 16)],
    "auto-encoder": [{"code": share} for share in (0.25, 0.5, 0.75)],
    "isolation forest": [{"samples": count} for count in (256, 1024)],
    "one-class SVM": [{"gamma": gamma} for gamma in (0.3, 1.0, 3.0)],
    "k-NN": [{"k": k} for k in (1, 5, 20)],
}


def label(setting: Setting) -> str:
    return " ".join(f"{name}={value}" for name, value in setting.items()) or "default"


def measure(method: str, setting: Setting, rounds: Sequence[TrainAndTest]) -> dict[str, list[float]]:
    """Each round's ``auc``, and for a kernel network also its AUC ``before`` gradient training."""
    if method in NETWORKS:
        return _measure_network(method, setting, rounds)
    scalers = [StandardScaler().fit(part.train) for part in rounds]
    trains = [scaler.transform(part.train) for scaler, part in zip(scalers, rounds, strict=True)]
    tests = [scaler.transform(part.test) for scaler, part in zip(scalers, rounds, strict=True)]
    if method == "auto-encoder":
        scores = record_detectors.auto_encoders(trains, tests, **setting)
    else:
        score = ONE_ROUND_AT_A_TIME[method]
        scores = [score(trains[seed], tests[seed], seed, **setting) for seed in range(len(rounds))]
    return {"auc": _aucs(rounds, scores)}


@torch.no_grad()
def _measure_network(method: str, setting: Setting, rounds: Sequence[TrainAndTest]) -> dict[str, list[float]]:
    tables = [part.train.astype(np.float32) for part in rounds]
    models = [NETWORKS[method].from_data(table, seed=seed, **setting) for seed, table in enumerate(tables)]

    def present_aucs() -> list[float]:
        return _aucs(rounds, [model.novelty(part.test) for model, part in zip(models, rounds, strict=True)])

    before = present_aucs()
    fit_together(models, tables)
    return {"auc": present_aucs(), "before": before}


def _aucs(rounds: Sequence[TrainAndTest], scores: Sequence[ArrayLike]) -> list[float]:
    return [float(roc_auc_score(part.novel, score)) for part, score in zip(rounds, scores, strict=True)]
