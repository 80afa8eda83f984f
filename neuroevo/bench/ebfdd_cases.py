"""Three cases on which the plain model fails, each with its remedy. A function gives one seed's AUCs."""

from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from torch import nn

from neuroevo.models.ebfdd import EBFDD, RBFDD, DeepEBFDD
from neuroevo.tasks.uci import Labelled
from neuroevo.tasks.uci_scenarios import TrainAndTest, split

NOISE_COLUMNS = 200
CODE_SIZE = 16
DRIFT_BATCHES = 40
# A spherical start, and the freedom to leave it.
REPAIR: dict[str, Any] = {
    "kernels": 4,
    "shrinkage": 1,
    "size_penalty": 0.01,
    "weight_penalty": 0.01,
    "learning_rate": 0.03,
    "weight_decay": 0,
    "steps": 300,
}


@torch.no_grad()
def auc(model: EBFDD | RBFDD | DeepEBFDD, data: TrainAndTest) -> float:
    return float(roc_auc_score(data.novel, model.novelty(data.test)))


def poor_start(seed: int) -> dict[str, float]:
    """Spherical kernels on a diagonal cloud 20 times as long as wide. Novel rows are 6 times as wide."""
    random = np.random.default_rng(seed)
    rotation = np.array([[1, 1], [-1, 1]]) / np.sqrt(2)

    def cloud(width: float) -> np.ndarray:
        return random.normal(size=(500, 2)) * [1, width] @ rotation

    data = TrainAndTest(cloud(0.05), np.concatenate([cloud(0.05), cloud(0.3)]), np.arange(1000) >= 500)
    model = EBFDD.from_data(data.train, seed=seed, **REPAIR)
    spheres = RBFDD.from_data(data.train, seed=seed, **REPAIR)
    return {
        "spherical start": auc(model, data),
        "EBFDD trained from it": auc(model.fit(data.train), data),
        "RBFDD trained from it": auc(spheres.fit(data.train), data),
        "default EBFDD": auc(EBFDD.from_data(data.train, seed=seed).fit(data.train), data),
    }


def noisy_digits(seed: int) -> dict[str, float]:
    """Digits 0 to 4 are normal. The noise columns are as wide as the average pixel."""
    pixels, digits = load_digits(return_X_y=True)
    pixels = pixels / 16
    noise = np.random.default_rng(seed).normal(size=(len(pixels), NOISE_COLUMNS)) * pixels.std(axis=0).mean()
    data = split(Labelled(np.hstack([pixels, noise]).astype(np.float32), digits), range(5), seed)

    def linear(weight: np.ndarray) -> nn.Module:
        encoder = nn.utils.skip_init(nn.Linear, data.train.shape[1], CODE_SIZE, bias=False)
        encoder.weight = nn.Parameter(torch.tensor(weight, dtype=torch.float32))
        return encoder

    components = PCA(CODE_SIZE, random_state=seed).fit(data.train).components_
    untrained = np.random.default_rng(seed).normal(size=components.shape) / np.sqrt(components.shape[1])
    models: dict[str, EBFDD | DeepEBFDD] = {
        "plain EBFDD": EBFDD.from_data(data.train, seed=seed),
        "frozen random encoder": DeepEBFDD.from_data(data.train, linear(untrained), frozen=True, seed=seed),
        "the same, trained with the head": DeepEBFDD.from_data(data.train, linear(untrained), seed=seed),
        "the same, with guard=0": DeepEBFDD.from_data(data.train, linear(untrained), guard=0, seed=seed),
        "frozen PCA encoder": DeepEBFDD.from_data(data.train, linear(components), frozen=True, seed=seed),
    }
    return {name: auc(model.fit(data.train), data) for name, model in models.items()}


def drift(seed: int) -> dict[str, float]:
    """A unit cloud moves 10 units in 4,000 rows. Each batch is scored before it is learnt."""
    random = np.random.default_rng(seed)
    start = random.normal(size=(500, 2))
    fixed, following = (EBFDD.from_data(start, seed=seed, kernels=8, memory=500).fit(start) for _ in range(2))
    aucs = []
    for position in np.linspace(0, 10, DRIFT_BATCHES):
        normal = random.normal(size=(100, 2)) + np.array([position, 0])
        novel = random.uniform([-5, -5], [15, 5], size=(100, 2))
        batch = TrainAndTest(normal, np.concatenate([normal, novel]), np.arange(200) >= 100)
        aucs.append([auc(fixed, batch), auc(following, batch)])
        following.partial_fit(normal)
    return dict(zip(["fitted once", "partial_fit"], np.mean(aucs, axis=0).tolist(), strict=True))


CASES = {"poor start": poor_start, "noisy digits": noisy_digits, "drift": drift}
