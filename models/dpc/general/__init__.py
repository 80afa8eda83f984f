"""General networks on the CPU, and every network's gradients.

A recurrent network cannot take a neuron through time alone, as the ``cpu`` kernel does, so here a cell goes a
step at a time. ``wiring`` lays it out, ``kernel`` steps it, and ``gradients`` goes back through the steps.
"""

import numpy as np
import torch
from torch import Tensor

from neuroevo._runtime.threads import map_in_threads

from ..tensors import DPCState, Padded, Work
from .kernel import run_cells
from .wiring import Cells, arrays_of, wire

# With fewer steps than this to take, starting threads costs more than it saves.
THREADED_STEPS = 40_000
TASKS_PER_THREAD = 8


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    wiring, cells = wire(networks, work.extras, work.x.shape[2], work.outputs), Cells(*arrays_of(work, state))
    wants_peaks, shape = work.segments is not None, (work.x.shape[1], work.outputs)
    segments = np.zeros((0, 0, 2), np.int64) if work.segments is None else work.segments.contiguous().numpy()
    out = np.zeros((*cells.steps.shape, *((segments.shape[1], 1) if wants_peaks else shape)), cells.x.dtype)
    map_in_threads(
        lambda own: run_cells(wiring, cells, work.adapt, wants_peaks, segments, *own, out), shares(cells)
    )
    after = DPCState(*map(torch.from_numpy, (cells.weights, cells.history, cells.steps)))
    return torch.from_numpy(out[..., 0] if wants_peaks or not work.extras else out), after


def shares(cells: Cells) -> list[tuple[int, int]]:
    """Ranges of cells, for threads."""
    count, threads = cells.steps.size, torch.get_num_threads()
    is_large = threads > 1 and count * cells.x.shape[1] >= THREADED_STEPS
    tasks = min(threads * TASKS_PER_THREAD, count) if is_large else 1
    return [(task * count // tasks, (task + 1) * count // tasks) for task in range(tasks)]
