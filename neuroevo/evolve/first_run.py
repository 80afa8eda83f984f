"""Compiling a first search's two halves at once. Numba compiles on one thread, so it takes two processes."""

import multiprocessing
import sys
from contextlib import suppress

import numpy as np
import torch

from neuroevo._runtime.jit import is_cached
from neuroevo._runtime.threads import thread_count
from neuroevo.models import DPCNetwork
from neuroevo.models.dpc.cpu.kernel import run_blocks
from neuroevo.neat.search import Search


def compile_in_parallel() -> None:
    """Call it before any thread has started. The child leaves the kernel in the cache, or else nothing."""
    if sys.platform != "linux" or thread_count() < 2 or is_cached(run_blocks):
        return
    if multiprocessing.current_process().daemon:  # A launcher's worker may have no child.
        return
    child = multiprocessing.get_context("fork").Process(target=_step_a_network, daemon=True)
    child.start()
    search = Search(1, population=2)
    search.tell(np.zeros(len(search.ask())))
    child.join()


def _step_a_network() -> None:
    spec = {"inputs": 1, "synapses": [], "correlation": "pearson", "beta": 1, "tau": 1, "m": 2}
    with suppress(KeyboardInterrupt):
        DPCNetwork.from_dict(spec)(torch.zeros(2, 1))
