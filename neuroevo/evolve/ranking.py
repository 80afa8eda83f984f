"""Fitness from a network's peaks on events and on normal spans.

Each sum here is of integers, so a network's fitness does not depend on its batch or on the thread count. Each
measure has a form for a card, and one that gives the same numbers on the CPU several times sooner.

The CPU's take ``peaks [networks, series, slots]``: the events' and then the normal spans', each kind padded
at its end. ``counts [networks, series, 2]`` says how many of each are real.
"""

import numpy as np
import torch
from torch import Tensor

from neuroevo._runtime.jit import compiled, hot, lean

# The margin only parts networks whose AUROC is about the same.
MARGIN_WEIGHT, MARGIN_STEPS, MARGIN_QUANTILE = 0.02, 2**20, 0.95


def balanced_accuracy(
    events: Tensor, is_event: Tensor, normal: Tensor, is_normal: Tensor, threshold: Tensor
) -> Tensor:
    threshold = threshold[:, None].to(events.dtype)
    found, passed = (events >= threshold) & is_event, (normal < threshold) & is_normal
    return (_count(found).double() / _count(is_event) + _count(passed).double() / _count(is_normal)) / 2


def auroc_with_margin(events: Tensor, is_event: Tensor, normal: Tensor, is_normal: Tensor) -> Tensor:
    """The margin, from -1 to 1, is how far events stand above the upper end of normal."""
    event_count, normal_count = _count(is_event), _count(is_normal)
    normal, events = torch.where(is_normal, normal, torch.inf).sort().values, events.contiguous()
    ranks = torch.searchsorted(normal, events) + torch.searchsorted(normal, events, right=True)
    auroc = (ranks * is_event).sum(1).double() / (2 * event_count * normal_count)
    upper = normal.gather(1, (MARGIN_QUANTILE * normal_count.double()).long()[:, None])
    margins = ((events - upper) / (events + upper)).nan_to_num(0) * is_event
    return auroc + MARGIN_WEIGHT * (margins * MARGIN_STEPS).long().sum(1).double() / (
        MARGIN_STEPS * event_count
    )


def _count(mask: Tensor) -> Tensor:
    return mask.sum(1, dtype=torch.int32).long()


@compiled
def balanced_accuracy_on_cpu(
    peaks: np.ndarray, counts: np.ndarray, event_slots: int, thresholds: np.ndarray
) -> np.ndarray:
    fitness = np.empty(len(peaks))
    for network in range(len(peaks)):
        events = spans = found = passed = 0
        for series in range(peaks.shape[1]):
            of_series, normal = peaks[network, series], peaks[network, series, event_slots:]
            for slot in range(counts[network, series, 0]):
                found += of_series[slot] >= thresholds[network]
            for slot in range(counts[network, series, 1]):
                passed += normal[slot] < thresholds[network]
            events, spans = events + counts[network, series, 0], spans + counts[network, series, 1]
        fitness[network] = (found / events + passed / spans) / 2
    return fitness


def auroc_with_margin_on_cpu(peaks: np.ndarray, counts: np.ndarray, event_slots: int) -> np.ndarray:
    normal, fitness = peaks[..., event_slots:].copy(), np.empty(len(peaks))
    _pad(normal, counts)
    normal = normal.reshape(len(peaks), -1)
    normal.sort()
    _rank(peaks, counts, normal, fitness)
    return fitness


@lean
def _pad(normal: np.ndarray, counts: np.ndarray) -> None:
    for network in range(len(normal)):
        for series in range(normal.shape[1]):
            for slot in range(counts[network, series, 1], normal.shape[2]):
                normal[network, series, slot] = np.inf


@lean
def _rank(peaks: np.ndarray, counts: np.ndarray, normal: np.ndarray, fitness: np.ndarray) -> None:
    for network in range(len(peaks)):
        events = spans = ranks = margins = 0
        for series in range(peaks.shape[1]):
            events, spans = events + counts[network, series, 0], spans + counts[network, series, 1]
        ordered, upper = normal[network, :spans], normal[network, int(MARGIN_QUANTILE * spans)]
        for series in range(peaks.shape[1]):
            for peak in peaks[network, series, : counts[network, series, 0]]:
                ranks += 2 * spans if peak > ordered[-1] else _twice_the_rank(ordered, peak)
                # Zero over zero, like a peak that is not finite, has no margin.
                if 0 < peak + upper < np.inf:
                    margins += int((peak - upper) / (peak + upper) * MARGIN_STEPS)
        fitness[network] = ranks / (2 * events * spans) + MARGIN_WEIGHT * margins / (MARGIN_STEPS * events)


@hot
def _twice_the_rank(ordered: np.ndarray, value: float) -> int:
    """Those below it, and those not above it, by two binary searches that have no branch to mispredict."""
    below, level, left = 0, 0, len(ordered)
    while left > 1:
        half = left // 2
        below += half * (ordered[np.uint64(below + half - 1)] < value)
        level += half * (ordered[np.uint64(level + half - 1)] <= value)
        left -= half
    return below + (ordered[below] < value) + level + (ordered[level] <= value)
