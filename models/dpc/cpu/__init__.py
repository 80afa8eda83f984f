"""The fused CPU back end.

In a feed-forward network each neuron can go through a whole chunk of time before the next starts. Fixed
sums are then vectors along time (``rows``), and what is left is one small recurrence for each plastic neuron,
which runs in the lanes of a vector beside those of other networks (``plastic``). Where a network has loops,
the neurons that they reach take their steps together, also in lanes (``loops``).
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo._runtime.threads import map_in_threads

from ..constants import PAD, PRODUCT_RULE
from ..keeping import kept_with
from ..tensors import DPCState, Padded, Work, as_array
from .kernel import run_blocks
from .layout import NO_LOOPS, Call, LoopExtras, Networks
from .loops import run_loops

# Cells in a block: enough to fill the lanes, and few enough that what a step reads stays in a near cache.
BLOCK_CELLS, LOOP_CELLS = 128, 32
# Planning a cell costs about as much as so many of its steps.
PLANNING_STEPS = 50
# A thread is not worth waking for fewer steps than this.
TASK_STEPS = 40_000
TASKS_PER_THREAD = 32


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    arrays, columns = _as_arrays(networks, work, state)
    call = _call(work, columns, state)
    learns = (arrays.history_start[1:] > arrays.history_start[:-1]) & call.adapt
    extras, has_loops = _loops(work, arrays, learns)
    # Neighbouring lanes do best to share a rule and m.
    plastic = np.flatnonzero(learns & ~has_loops)
    if len(plastic):
        keys = arrays.m[plastic].clip(0, 2**15 - 1) + 2**15 * arrays.pearson[plastic]
        plastic = plastic[np.argsort(~keys.astype(np.uint16), kind="stable")]
    feed_forward = partial(run_blocks, arrays, NO_LOOPS, call)
    tasks = [
        *_tasks(partial(run_loops, arrays, extras, call), call, np.flatnonzero(has_loops), LOOP_CELLS),
        *_tasks(feed_forward, call, plastic, BLOCK_CELLS),
        *_tasks(feed_forward, call, np.flatnonzero(~(learns | has_loops)), BLOCK_CELLS),
    ]
    if _steps(call, call.series.size) < 2 * TASK_STEPS:
        for task in tasks:
            task()
    else:
        map_in_threads(lambda task: task(), tasks)
    out = call.out
    if work.extras and work.segments is None:
        out = out.reshape(*call.steps.shape, work.x.shape[1], work.outputs)
    return torch.from_numpy(out), DPCState(*map(torch.from_numpy, (call.weights, call.history, call.steps)))


def _as_arrays(networks: Padded, work: Work, state: DPCState) -> tuple[Networks, np.ndarray]:
    """The networks, and ``x`` with time running fastest."""
    names = [name for name in Padded._fields if name in Networks._fields]
    fields: dict[str, Any] = {name: as_array(getattr(networks, name)) for name in names}
    beta, tau = fields["beta"][:, None], fields["tau"][:, None]
    if work.extras and work.adapt and fields["plastic_target"].size:
        beta = beta * as_array(work.extras.beta_scale)
        tau = np.maximum(tau * as_array(work.extras.tau_scale), 1)
    starts = np.zeros(len(beta) + 1, np.int64)
    np.cumsum(2 * (fields["plastic_target"] != PAD).sum(1) * fields["m"], out=starts[1:])
    memory = (state.history.shape[1] - int(starts[-1])) // len(beta)

    columns = work.x.numpy(force=True).transpose(0, 2, 1)
    inputs, sources = columns.shape[1], ("fixed_source", "plastic_source")
    if not columns.flags.c_contiguous and columns.size > sum(fields[name].size for name in sources):
        # A wide table costs only the columns that some network reads.
        kept = np.zeros(inputs + 2 + networks.activation.shape[1], bool)
        kept[fields["fixed_source"]] = kept[fields["plastic_source"]] = kept[inputs:] = True
        if not kept.all():
            renumbered = np.cumsum(kept, dtype=np.int32) - 1
            renumbered[PAD] = PAD
            fields |= {name: renumbered[fields[name]] for name in sources}
            columns = columns[:, kept[:inputs]]
    sizes = {"memory": memory, "inputs": columns.shape[1], "outputs": work.outputs}
    fields |= {"beta": beta, "tau": tau, "history_start": starts}
    return Networks(**fields, **sizes), np.ascontiguousarray(columns)


def _call(work: Work, columns: np.ndarray, state: DPCState) -> Call:
    weights, history, steps = (tensor.numpy(force=True) for tensor in state)
    # The history is by far the largest part of a state, and a frozen plain network leaves it as it is.
    history = history.copy() if work.adapt or work.extras else np.ascontiguousarray(history)
    lengths, time, wants_peaks = as_array(work.lengths), work.x.shape[1], work.segments is not None
    segments = _by_start(work.segments) if wants_peaks else np.zeros((0, 0, 3), np.int64)
    new = np.zeros if wants_peaks or lengths.min() < time else np.empty
    out = new((*steps.shape, segments.shape[1] if wants_peaks else time * work.outputs), columns.dtype)
    given = columns, lengths, as_array(work.series), segments, wants_peaks, bool(work.adapt)
    return Call(*given, out, weights.copy(), history, steps.copy())


@kept_with
def _by_start(segments: Tensor) -> np.ndarray:
    spans = segments.numpy()
    order = np.argsort(spans[..., :1], axis=1, kind="stable")
    return np.ascontiguousarray(np.concatenate([np.take_along_axis(spans, order, 1), order], 2))


def _loops(work: Work, networks: Networks, learns: np.ndarray) -> tuple[LoopExtras, np.ndarray]:
    """Which networks must go a step at a time. It depends on nothing but the network itself."""
    found = np.zeros(len(learns), bool)
    if not work.extras:
        return NO_LOOPS, found
    fixed_delay, plastic_delay, leak, _, _, hebb, modulator = map(as_array, work.extras)
    extras = LoopExtras(fixed_delay, plastic_delay, leak, hebb, modulator)
    for marks in (fixed_delay > 0, plastic_delay > 0, leak > 1):
        if marks.any():
            found |= marks.any(1)
    if learns.any():
        is_hebbian = ~networks.pearson & (hebb != PRODUCT_RULE).any(1)
        found |= learns & (is_hebbian | (modulator != PAD))
    return extras, found


def _steps(call: Call, cells: int) -> int:
    return cells * (int(call.lengths.max()) + PLANNING_STEPS)


def _tasks(
    kernel: Callable[..., None], call: Call, networks: np.ndarray, size: int
) -> list[Callable[[], None]]:
    """The cells of those networks in blocks of about ``size``, with the longest series first."""
    if not len(networks):
        return []
    slots = call.series.shape[1]
    cells = networks if slots == 1 else (networks[:, None] * slots + np.arange(slots)).ravel()
    if len(call.lengths) > 1 and call.lengths.min() < call.lengths.max():
        cells = cells[np.argsort(-call.lengths[call.series.ravel()[cells]], kind="stable")]
    worth = max(_steps(call, len(cells)) // TASK_STEPS, 1)
    threads = min(torch.get_num_threads(), worth, len(cells))
    blocks = threads * -(-len(cells) // (threads * size))
    count = 1 if threads == 1 else min(blocks // threads, worth // threads, TASKS_PER_THREAD) * threads
    firsts = [task * blocks // count for task in range(count + 1)]
    return [
        partial(kernel, cells[first * len(cells) // blocks : stop * len(cells) // blocks], stop - first)
        for first, stop in pairwise(firsts)
    ]
