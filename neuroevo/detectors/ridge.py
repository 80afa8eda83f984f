"""The weights at which a linear DPC network settles, in closed form (thesis, equation 3.14)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.device import resolve_device

# In rows of unit variance: the thesis's 1/β, for a β as large as the number of rows.
PENALTY = 1.0
# Of a channel's spread. Errors smaller than this are not worth an alarm.
LEAST_ERROR = 0.01


class Line(NamedTuple):
    weights: np.ndarray
    bias: float
    error: float  # the root mean square of what is left

    def errors(self, target: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return target - self.weights @ inputs - self.bias


class Moments:
    """Of a table ``[columns, rows]``: all that is needed to predict any column from any others."""

    def __init__(self, table: np.ndarray) -> None:
        self._rows = max(table.shape[1], 1)
        self._means = table.sum(1) / self._rows
        centred = table - self._means[:, None]
        self._scatter = centred @ centred.T

    def line(self, target: int, inputs: Sequence[int], penalty: float = PENALTY) -> Line:
        inputs = list(inputs)
        scatter, products = self._scatter[np.ix_(inputs, inputs)], self._scatter[inputs, target]
        weights = np.linalg.solve(scatter + penalty * np.eye(len(inputs)), products)
        left = self._scatter[target, target] - 2 * weights @ products + weights @ scatter @ weights
        bias = self._means[target] - weights @ self._means[inputs]
        return Line(weights, float(bias), float(np.sqrt(max(left / self._rows, LEAST_ERROR**2))))


def regression(table: np.ndarray, targets: int, device: str) -> tuple[np.ndarray, np.ndarray]:
    """A centred table's scatter, and the weights that predict its first ``targets`` columns from the rest."""
    penalty, now, past = PENALTY * np.eye(len(table) - targets), slice(targets), slice(targets, None)
    if device == "cpu":
        scatter = table @ table.T
        return scatter, np.linalg.solve(scatter[past, past] + penalty, scatter[past, now])
    import torch

    rows, ridge = (torch.from_numpy(array).to(resolve_device(device)) for array in (table, penalty))
    products = rows @ rows.T
    weights = torch.linalg.solve(products[past, past] + ridge, products[past, now])
    return products.cpu().numpy(), weights.cpu().numpy()
