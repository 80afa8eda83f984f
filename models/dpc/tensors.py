"""The tensors that every back end reads and returns."""

from typing import NamedTuple

import torch
from torch import Tensor

ACTIVATIONS = ("linear", "step", "relu", "abs", "square", "gaussian")
LINEAR, STEP, RELU, ABS, SQUARE, GAUSSIAN = range(len(ACTIVATIONS))
CORRELATIONS = ("product", "pearson")
PAD = -1
MAX_WINDOW = 100_000
# Under Pearson's rule a signal is flat when its variance is at most FLAT * (1 + mean²).
FLAT = 1e-8


class Padded(NamedTuple):
    """Networks as sparse lists, each padded at its end with ``PAD``.

    A target is a neuron's place in topological order, and a network's last neuron is ``y``.
    With ``n`` inputs, a source below ``n`` is an input, ``n`` is the bias and ``n + 1 + j`` is neuron ``j``.
    """

    activation: Tensor  # [networks, neurons] int32
    fixed_source: Tensor  # [networks, fixed] int32
    fixed_target: Tensor  # [networks, fixed] int32
    fixed_weight: Tensor  # [networks, fixed]
    plastic_source: Tensor  # [networks, plastic] int32
    plastic_target: Tensor  # [networks, plastic] int32
    pearson: Tensor  # [networks] bool; the product rule where false
    beta: Tensor  # [networks]
    tau: Tensor  # [networks]
    m: Tensor  # [networks] int32
    threshold: Tensor  # [networks]; infinite where none is set


class DPCState(NamedTuple):
    """What networks carry from one piece of a series to the next.

    ``history`` is ragged, so that one large network costs the others nothing. Each network has a run of
    ``[m, its plastic synapses, 2]`` values: the source and target of step ``t`` lie in slot ``t % m``.
    """

    plastic_weights: Tensor  # [networks, series, plastic]
    history: Tensor  # [series, all networks' runs]
    steps: Tensor  # [networks, series] int64, adapting steps so far


class Work(NamedTuple):
    """One call of a back end. A *cell* is one network on one of its series."""

    x: Tensor  # [all series, time, inputs], float32 or float64
    lengths: Tensor  # [all series] int64; past its length a series gives y = 0 and leaves state alone
    series: Tensor  # [networks, series] int64, the row of x that each cell reads
    segments: Tensor | None  # [all series, segments, 2] int64; if given, return peaks of |y| instead of y
    adapt: bool


def history_bounds(networks: Padded) -> Tensor:
    """``[networks + 1]``: where each network's run starts in ``DPCState.history``, and the total."""
    sizes = 2 * networks.m.long() * (networks.plastic_target != PAD).sum(1)
    return torch.nn.functional.pad(sizes.cumsum(0), (1, 0))


def blank_state(networks: Padded, series: int, dtype: torch.dtype) -> DPCState:
    count, plastic = networks.plastic_target.shape
    device = networks.m.device
    return DPCState(
        torch.zeros(count, series, plastic, dtype=dtype, device=device),
        torch.zeros(series, int(history_bounds(networks)[-1]), dtype=dtype, device=device),
        torch.zeros(count, series, dtype=torch.int64, device=device),
    )
