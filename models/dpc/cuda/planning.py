"""Which kernel each network takes, and in which launch. A network's batch does not change its kernel."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from ..constants import PAD
from ..tensors import Extras, Padded, Work
from .interface import BLOCK, STEPS_AT_ONCE, SUMS

# In the order of their launches. The first is Triton's.
KERNELS = ("adapting", "stepwise", "spread")
ADAPTING, STEPWISE, SPREAD = range(len(KERNELS))
# A cell of the adapting kernel has a power of two of threads, each with one plastic and ROWS fixed synapses.
ROWS, FEWEST_LANES, MOST_LANES = 4, 4, 2**17
# Any card gives a block this much shared memory. Workspaces are classed by doubling, up to that and beyond.
SHARED_BYTES = 48 * 1024
SMALLEST_WORKSPACE = SHARED_BYTES // BLOCK // 8
# What a word's code can address.
MOST_SLOTS = 2**25
# Networks are sorted by sixteen bits: kernel, class of size, and then work.
CLASS_BITS, WORK_BITS = 5, 9


class Sizes(NamedTuple):
    """``[networks]`` each, on the host."""

    neurons: np.ndarray
    fixed: np.ndarray
    plastic: np.ndarray
    m: np.ndarray
    taps: np.ndarray  # the sum of its delays
    leaks: np.ndarray


class Needs(NamedTuple):
    """At most so many of each thing are in a cell's workspace, as ``[networks]``."""

    slots: np.ndarray
    words: np.ndarray
    feeds: np.ndarray
    taps: np.ndarray
    leaks: np.ndarray
    links: np.ndarray


class Group(NamedTuple):
    """One launch."""

    kernel: str
    cells: slice  # of the plan's
    lanes: int  # threads a cell
    needs: Needs  # the most of any cell
    block_bytes: int


class Plan(NamedTuple):
    groups: list[Group]
    cells: np.ndarray  # flat [network, series] places, by group
    programs: np.ndarray  # the networks that the C++ kernels run
    history_starts: np.ndarray  # as tensors.history_bounds


def sizes_of(networks: Padded, extras: Extras | None) -> Sizes:
    """Networks that are on a card make this wait for it."""
    used = (networks.activation, networks.fixed_target, networks.plastic_target)
    counts = [*((ends != PAD).sum(1, dtype=torch.int32) for ends in used), networks.m]
    if extras:
        counts += [extras.fixed_delay.sum(1) + extras.plastic_delay.sum(1), (extras.leak > 1).sum(1)]
    rows = list(torch.stack(counts).cpu().numpy().astype(np.int64))
    return Sizes(*rows) if extras else Sizes(*rows, *np.zeros((2, len(networks.m)), np.int64))


def lanes_needed(sizes: Sizes) -> np.ndarray:
    """By the adapting kernel, before rounding up to a power of two."""
    rows = -(-np.maximum(sizes.fixed, sizes.neurons) // ROWS)
    return np.maximum(np.maximum(sizes.plastic, rows), FEWEST_LANES)


def plan(networks: Padded, work: Work, wanted_threads: int) -> Plan:
    sizes, (_, time, inputs), real = sizes_of(networks, work.extras), work.x.shape, work.x.element_size()
    needs, series = _needs(sizes, inputs, work.adapt), work.series.shape[1]
    remembers = needs.links + needs.taps + needs.leaks > 0
    kernel = np.where(remembers, STEPWISE if work.extras else ADAPTING, SPREAD)
    if work.extras:
        size = np.where(remembers, _stepwise_bytes(needs, real), _spread_bytes(needs, real))
        size, effort = -(-size // SMALLEST_WORKSPACE), needs.words
    else:
        size = np.where(remembers, lanes_needed(sizes), -(-_spread_bytes(needs, real) // SMALLEST_WORKSPACE))
        effort = sizes.neurons
    if count := np.count_nonzero(np.where(kernel == ADAPTING, size > MOST_LANES, needs.slots > MOST_SLOTS)):
        raise ValueError(f"{count} networks are too large for the cuda back end: use device cpu")

    # Large networks start first. A warp takes as long as its slowest cell, so alike cells go together.
    doublings = np.frexp(size - 1)[1]
    kind = kernel << CLASS_BITS | (1 << CLASS_BITS) - 1 - doublings
    key = kind << WORK_BITS | np.maximum((1 << WORK_BITS) - 1 - effort, 0)
    order = np.argsort(key.astype(np.uint16), kind="stable")
    bounds = [0, *(np.flatnonzero(np.diff(kind[order])) + 1).tolist(), len(order)]
    cells = (order[:, None] * series + np.arange(series)).ravel()

    groups = []
    for first, stop in pairwise(bounds):
        members, span = order[first:stop], slice(first * series, stop * series)
        most = Needs(*(need[members].max() for need in needs))
        if (taken := kernel[members[0]]) == ADAPTING:
            lanes, thread_bytes = 1 << int(doublings[members[0]]), 0
        elif taken == STEPWISE:
            lanes, thread_bytes = 1, int(_stepwise_bytes(most, real))
        else:
            lanes = _spread_lanes(time, wanted_threads // (span.stop - span.start))
            thread_bytes = int(_spread_bytes(most, real))
        groups.append(Group(KERNELS[taken], span, lanes, most, BLOCK * thread_bytes))
    _sort_by_length(cells, [group.cells for group in groups if group.kernel != "spread"], work)
    history_starts = np.concatenate([[0], np.cumsum(2 * sizes.m * sizes.plastic)])
    return Plan(groups, cells, order[np.count_nonzero(kernel == ADAPTING) :], history_starts)


def _needs(sizes: Sizes, inputs: int, adapt: bool) -> Needs:
    """It follows assemble.cu."""
    synapses = sizes.fixed + sizes.plastic
    feeds = np.minimum(synapses, inputs)
    slots = 1 + sizes.neurons + feeds + sizes.taps
    return Needs(slots, synapses + sizes.neurons, feeds, sizes.taps, sizes.leaks, sizes.plastic * adapt)


def _stepwise_bytes(needs: Needs, real: int) -> np.ndarray:
    """A thread's ``Machine``."""
    reals = needs.slots + needs.words + needs.leaks + 2 * needs.links
    return (
        8 * SUMS * needs.links + real * reals + 4 * (needs.words + needs.feeds + needs.taps + 2 * needs.links)
    )


def _spread_bytes(needs: Needs, real: int) -> np.ndarray:
    return real * STEPS_AT_ONCE * needs.slots


def _spread_lanes(time: int, wanted: int) -> int:
    """Whole warps, which then follow one program, unless the series is too short for that."""
    useful = min(max(-(-time // STEPS_AT_ONCE), 1), max(wanted, BLOCK))
    return 1 << (useful - 1).bit_length()


def _sort_by_length(cells: np.ndarray, groups: list[slice], work: Work) -> None:
    if not groups or len(work.lengths) == 1 or np.ptp(lengths := work.lengths.cpu().numpy()) == 0:
        return
    lengths = lengths[work.series.cpu().numpy().ravel()]
    for span in groups:
        cells[span] = cells[span][np.argsort(-lengths[cells[span]], kind="stable")]
