"""The fused CPU back end.

A network is feed-forward, so each neuron can go through a whole chunk of time before the next starts.
Fixed sums are then vectors along time (``static``), and what is left is one small recurrence for each plastic
neuron, which runs in the lanes of a vector beside those of other networks (``plastic``).
"""

import numpy as np
import torch
from torch import Tensor

from neuroevo._runtime.threads import map_in_threads

from .. import general
from ..constants import MAX_WINDOW, PAD
from ..keeping import kept_with
from ..tensors import DPCState, Padded, Work, history_bounds
from .kernel import Call, run_blocks
from .layout import CELL, Networks

# Enough to fill the lanes, and few enough that their rows stay in the second-level cache.
BLOCK_CELLS = 128
# With fewer steps than this to take, starting threads costs more than it saves.
THREADED_STEPS = 40_000
TASKS_PER_THREAD = 32


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    if work.extras:
        return general.run(networks, work, state)
    arrays, columns = _as_arrays(networks, work.x)
    width = work.x.shape[1] if work.segments is None else work.segments.shape[1]
    weights, history, steps = (np.array(tensor.detach().numpy(), order="C") for tensor in state)
    out = np.zeros((*steps.shape, width), columns.dtype)
    spans = np.zeros((0, 0, 3), np.int64) if work.segments is None else _by_start(work.segments)
    call = Call(columns, spans, work.segments is not None, work.adapt, out, weights, history, steps)
    cells = _sorted_cells(arrays, work)
    threads = torch.get_num_threads() if cells["length"].sum() >= THREADED_STEPS else 1
    blocks = min(threads * -(-len(cells) // (threads * BLOCK_CELLS)), len(cells))
    bounds = np.arange(blocks + 1) * len(cells) // blocks
    share = blocks if threads == 1 else -(-blocks // (threads * TASKS_PER_THREAD))
    map_in_threads(
        lambda first: run_blocks(arrays, call, cells, bounds[first : first + share + 1]),
        range(0, blocks, share),
    )
    return torch.from_numpy(out), DPCState(*map(torch.from_numpy, (weights, history, steps)))


def _as_arrays(networks: Padded, x: Tensor) -> tuple[Networks, np.ndarray]:
    """The networks, and ``x`` with time running fastest."""
    fields = {
        name: np.ascontiguousarray(
            (tensor.double() if tensor.is_floating_point() else tensor).detach().numpy()
        )
        for name, tensor in networks._asdict().items()
        if name in Networks._fields
    }
    columns = x.detach().numpy().transpose(0, 2, 1)
    inputs = columns.shape[1]
    if not columns.flags.c_contiguous:
        # A wide table costs only the columns that some network reads.
        kept = np.zeros(inputs + 2 + networks.activation.shape[1], bool)
        kept[fields["fixed_source"]] = kept[fields["plastic_source"]] = kept[inputs:] = True
        renumbered = np.cumsum(kept, dtype=np.int32) - 1
        renumbered[PAD] = PAD
        for name in ("fixed_source", "plastic_source"):
            fields[name] = renumbered[fields[name]]
        columns = np.ascontiguousarray(columns[:, kept[:inputs]])
    return Networks(
        **fields, history_start=history_bounds(networks).numpy(), inputs=columns.shape[1]
    ), columns


@kept_with
def _by_start(segments: Tensor) -> np.ndarray:
    spans = segments.numpy()
    order = np.argsort(spans[..., :1], axis=1, kind="stable")
    return np.ascontiguousarray(np.concatenate([np.take_along_axis(spans, order, 1), order], 2))


def _sorted_cells(networks: Networks, work: Work) -> np.ndarray:
    """By length, rule and ``m``, which neighbouring lanes do best to share."""
    series = work.series.numpy()
    cells = np.zeros(series.size, CELL)
    cells["network"], cells["slot"] = np.divmod(np.arange(series.size), series.shape[1])
    cells["series"] = series.ravel()
    cells["length"] = work.lengths.numpy()[cells["series"]]
    kinds = (networks.m + MAX_WINDOW * networks.pearson)[cells["network"]]
    return cells.take(np.argsort(-kinds - 2 * MAX_WINDOW * cells["length"], kind="stable"))
