"""Stepping one network through raw rows as they arrive, where a call of torch would cost more than a row."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from neuroevo._runtime.jit import lean

from .kernel import run_cell
from .windows import SUMS
from .wiring import Cells, Wiring, wire

if TYPE_CHECKING:
    from ..network import DPCNetwork


@lean
def _step(
    row: np.ndarray,
    seen: int,
    adapt: bool,
    ring: np.ndarray,
    lags: np.ndarray,
    scaling: np.ndarray,
    weights: np.ndarray,
    signals: np.ndarray,
    sums: np.ndarray,
    y: np.ndarray,
    wiring: Wiring,
    cells: Cells,
) -> float:
    for value in row:
        if not math.isfinite(value):
            return -1.0
    for channel in range(len(row)):
        ring[seen % len(ring), channel] = row[channel]
        for at in range(len(lags)):
            past = ring[max(seen - lags[at], 0) % len(ring), channel]
            cells.x[0, 0, channel * len(lags) + at] = (past - scaling[0, channel]) / scaling[1, channel]
    run_cell(wiring, cells, 0, 0, adapt, weights, signals, sums, y)
    score = 0.0
    for value in y[0]:
        score = np.inf if math.isnan(value) else max(score, abs(value))
    return score


class RowStepper:
    """It changes ``state``, which is a float32 ``DPCState`` as arrays, and ``ring``, the latest rows."""

    def __init__(
        self,
        network: "DPCNetwork",
        state: Sequence[np.ndarray],
        adapt: bool,
        ring: np.ndarray,
        lags: Sequence[int],
        offset: np.ndarray,
        scale: np.ndarray,
    ) -> None:
        wiring = wire(network._padded, network._extras, network.inputs, network.outputs or 1)
        x, width = np.empty((1, 1, network.inputs), np.float32), wiring.weights.shape[1]
        cells = Cells(x, np.ones(1, np.int64), np.zeros((1, 1), np.int64), *state)
        work = np.empty(width, np.float32), np.zeros(wiring.bias + 1 + width, np.float32)
        sums, y = np.zeros((wiring.links.shape[1], SUMS)), np.empty((1, wiring.outputs), np.float32)
        self.inputs = x[0]  # [1, inputs], as the latest step read them
        scaling = np.array([offset, scale], np.float64)
        self._tables = adapt, ring, np.array(lags, np.int64), scaling, *work, sums, y, wiring, cells

    def step(self, row: np.ndarray, seen: int) -> float:
        """The largest ``|y|``. It is -1, and nothing changes, if the row is not finite."""
        return _step(row, seen, *self._tables)
