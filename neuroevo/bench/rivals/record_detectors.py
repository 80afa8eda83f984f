"""The detectors that kernel networks are compared with on records.

Each takes standardised training rows and test rows, and scores the test rows. Higher is more novel.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import OneClassSVM
from torch import Tensor

AUTO_ENCODER_STEPS = 500
AUTO_ENCODER_BATCH = 64
AUTO_ENCODER_WIDTH = 32


def gaussian_mixture(train: np.ndarray, test: np.ndarray, seed: int, components: int) -> np.ndarray:
    count = min(components, max(1, len(train) // 10))
    # A loose tolerance and a ridge: EM run to the end overfits small classes.
    mixture = GaussianMixture(count, reg_covar=0.01, tol=0.01, random_state=seed)
    return -mixture.fit(train).score_samples(test)


def isolation_forest(train: np.ndarray, test: np.ndarray, seed: int, samples: int) -> np.ndarray:
    forest = IsolationForest(max_samples=min(samples, len(train)), random_state=seed)
    return -forest.fit(train).score_samples(test)


def one_class_svm(train: np.ndarray, test: np.ndarray, seed: int, gamma: float) -> np.ndarray:
    """``gamma`` is divided by the number of features."""
    # Not decision_function, whose offset rounds far rows' scores into ties.
    machine = OneClassSVM(nu=0.1, gamma=gamma / train.shape[1]).fit(train)
    distances = torch.cdist(torch.from_numpy(test), torch.from_numpy(machine.support_vectors_))
    log_weights = torch.from_numpy(np.log(machine.dual_coef_[0]))
    return -(log_weights - machine.gamma * distances.square()).logsumexp(dim=1).numpy()


def nearest_neighbours(train: np.ndarray, test: np.ndarray, seed: int, k: int) -> np.ndarray:
    """The distance to the k-th nearest training row."""
    search = NearestNeighbors(n_neighbors=min(k, len(train)), algorithm="brute").fit(train)
    return search.kneighbors(test)[0][:, -1]


@torch.enable_grad()
def auto_encoders(trains: Sequence[np.ndarray], tests: Sequence[np.ndarray], code: float) -> list[np.ndarray]:
    """Reconstruction errors of a network for each round. ``code`` is the bottleneck's relative size."""
    train = torch.from_numpy(np.stack(trains)).float()
    rounds, rows, features = train.shape
    random = torch.Generator().manual_seed(0)
    widths = [features, AUTO_ENCODER_WIDTH, max(1, round(code * features)), AUTO_ENCODER_WIDTH, features]
    weights = [
        (torch.randn(rounds, inputs, outputs, generator=random) / inputs**0.5).requires_grad_()
        for inputs, outputs in pairwise(widths)
    ]
    biases = [torch.zeros(rounds, 1, outputs, requires_grad=True) for outputs in widths[1:]]

    def errors(x: Tensor) -> Tensor:
        signal = x
        for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            signal = bias.baddbmm(signal, weight)
            if layer % 2 == 0:
                signal = signal.tanh()
        return (signal - x).square().mean(dim=-1)

    optimiser = torch.optim.Adam([*weights, *biases], lr=0.01, fused=True)
    for batch in torch.randint(rows, (AUTO_ENCODER_STEPS, AUTO_ENCODER_BATCH), generator=random):
        optimiser.zero_grad()
        errors(train[:, batch]).mean(dim=1).sum().backward()
        optimiser.step()
    return list(errors(torch.from_numpy(np.stack(tests)).float()).detach().numpy())
