"""One call on one card: a launch for each size of network, side by side."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from ..constants import PAD
from ..tensors import DPCState, Padded, Work, history_bounds
from ..uploading import uploaded
from . import segments
from .kernel import OPTIONS, ROWS, step_cells

INTERPRETED = not isinstance(step_cells, triton.JITFunction)
WARP, MOST_WARPS = 32, 8
FEWEST_LANES, SIZES = 4, 16
# One warp a program, so that no cell waits for another warp. The interpreter pays by the program instead.
THREADS = 1024 if INTERPRETED else WARP


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    """The networks, lengths and series may be on the host. The call then never waits for the card."""
    sizes = variants(networks, work)
    shared = shared_arguments(networks, work, state)
    tensors = {name: own for name, own in shared.items() if isinstance(own, Tensor) and name != "x"}
    tensors = uploaded(tensors | {str(at): own["cells"] for at, own in enumerate(sizes)}, work.x.device)
    sizes = [own | {"cells": tensors.pop(str(at))} for at, own in enumerate(sizes)]
    arguments = shared | tensors
    with _current(work.x.device):
        _launch([arguments | variant for variant in sizes], work.x.device)
        out = arguments["out"]
        if work.segments is not None:
            out = segments.peaks(out, work.segments, work.x.shape[1], arguments["series"])
    steps = state.steps + arguments["lengths"][arguments["series"]] if work.adapt else state.steps
    return out, DPCState(arguments["plastic_weights"], arguments["history"], steps)


def shared_arguments(networks: Padded, work: Work, state: DPCState) -> dict[str, Any]:
    """What all of a call's launches are given. It holds the output, and copies of the state that changes."""
    x, tau = work.x, networks.tau.double()
    cuts = work.lengths if work.segments is None else segments.cut(work.segments, x.shape[1])[0]
    width = x.shape[1] if work.segments is None else cuts.shape[1]
    weights, history = (
        tensor.clone(memory_format=torch.contiguous_format) if work.adapt else tensor for tensor in state[:2]
    )
    tensors = {
        "activations": networks.activation.int(),
        "fixed_sources": networks.fixed_source.int(),
        "fixed_targets": networks.fixed_target.int(),
        "fixed_weights": networks.fixed_weight.to(x.dtype),
        "plastic_sources": networks.plastic_source.int(),
        "plastic_targets": networks.plastic_target.int(),
        "pearsons": networks.pearson.int(),
        "rates": (-1 / tau).to(x.dtype),
        "gains": (-networks.beta / tau).to(x.dtype),
        "windows": networks.m.int(),
        "series": work.series,
        "lengths": work.lengths,
        "plastic_weights": weights,
        "history": history,
        "history_starts": history_bounds(networks),
        "steps": state.steps,
        "cuts": cuts,
    }
    return {name: tensor.detach().contiguous() for name, tensor in tensors.items()} | {
        "x": x.detach(),
        "inputs": x.shape[2],
        **dict(zip(("series_stride", "time_stride", "input_stride"), x.stride(), strict=True)),
        "series_per_network": work.series.shape[1],
        "neuron_width": networks.activation.shape[1],
        "fixed_width": networks.fixed_target.shape[1],
        "plastic_width": networks.plastic_target.shape[1],
        "history_width": history.shape[1],
        "out": x.new_zeros(*work.series.shape, width),
        "out_width": width,
        "ADAPT": bool(work.adapt),
        "PEAKS": work.segments is not None,
        **OPTIONS,
    }


def lanes_needed(networks: Padded) -> Tensor:
    """``[networks]``: each one's threads, before rounding up to a power of two."""
    neurons, fixed, plastic = (
        (tensor != PAD).sum(1)
        for tensor in (networks.activation, networks.fixed_target, networks.plastic_target)
    )
    rows = ROWS.value
    return plastic.maximum((fixed.maximum(neurons) + rows - 1) // rows).clamp(min=FEWEST_LANES)


def variants(networks: Padded, work: Work) -> list[dict[str, Any]]:
    """The arguments that differ between launches, largest networks first.

    A network's own size picks its variant, and so the order of its sums, whatever else is in the batch.
    """
    # The extra limit catches networks that are too large, within the call's one wait for the card.
    limits = FEWEST_LANES << torch.arange(SIZES + 1, device=networks.m.device)
    size = torch.bucketize(lanes_needed(networks), limits[:-1])
    # A program takes as long as its longest series and its deepest network, so alike cells go together.
    depth, deepest = (networks.activation != PAD).sum(1), networks.activation.shape[1]
    key = (size[:, None] * (work.x.shape[1] + 1) + work.lengths[work.series]) * (deepest + 1) + depth[:, None]
    order = key.flatten().argsort(descending=True)
    counts = (size[:, None] == torch.arange(SIZES + 1, device=size.device)).sum(0).tolist()
    if counts[SIZES]:
        raise ValueError(f"{counts[SIZES]} networks are too large for the cuda back end: use device cpu")
    groups = order.split([count * work.series.shape[1] for count in reversed(counts)])
    sized = zip(groups, (FEWEST_LANES << size for size in range(SIZES, -1, -1)), strict=True)
    return [_variant(cells, lanes) for cells, lanes in sized if len(cells)]


def _variant(cells: Tensor, lanes: int) -> dict[str, Any]:
    per_program = max(THREADS // lanes, 1)
    return {
        "cells": cells,
        "cell_count": len(cells),
        "CELLS": min(per_program, triton.next_power_of_2(len(cells))) if INTERPRETED else per_program,
        "LANES": lanes,
        "num_warps": min(max(lanes // WARP, 1), MOST_WARPS),
    }


def _launch(launches: list[dict[str, Any]], device: torch.device) -> None:
    """Larger networks go on side streams, so that the small ones do not queue behind them."""
    sides = [_side_stream(device, i) for i in range(len(launches) - 1)] if device.type == "cuda" else []
    for index, arguments in enumerate(launches):
        kernel = step_cells[(triton.cdiv(arguments["cell_count"], arguments["CELLS"]),)]
        if index < len(sides):
            sides[index].wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(sides[index]):
                kernel(**arguments)
        else:
            kernel(**arguments)
    # This also keeps torch from reusing the arguments' memory while a side stream reads it.
    for side in sides:
        torch.cuda.current_stream().wait_stream(side)


@functools.cache
def _side_stream(device: torch.device, index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextlib.contextmanager
def _current(device: torch.device) -> Iterator[None]:
    """Triton launches on the current card. Its interpreter runs on NumPy, which warns of divergence."""
    with torch.cuda.device(device if device.type == "cuda" else -1), np.errstate(all="ignore"):
        yield
