"""The tensors that every back end reads and returns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .constants import PAD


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


def padded(networks: Sequence[Mapping[str, Any]]) -> Padded:
    """From each network's fields as plain lists and numbers."""

    def field(name: str) -> Tensor:
        values = [network[name] for network in networks]
        is_real = name in ("fixed_weight", "beta", "tau", "threshold")
        if isinstance(values[0], list):
            width = max(map(len, values))
            values = [own + [0 if is_real else PAD] * (width - len(own)) for own in values]
        dtype = torch.float64 if is_real else torch.bool if name == "pearson" else torch.int32
        return torch.tensor(values, dtype=dtype)

    return Padded(*map(field, Padded._fields))


def plain(networks: Padded, index: int) -> dict[str, Any]:
    """One network's fields as plain lists and numbers, with their padding."""
    return {name: tensor[index].tolist() for name, tensor in networks._asdict().items()}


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
