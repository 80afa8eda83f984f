"""Fitness from labelled recordings, for all runs in one kernel call."""

import logging
import sys
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from neuroevo._runtime.threads import map_in_threads
from neuroevo.detectors.input_table import InputTable
from neuroevo.evolve import ranking
from neuroevo.models import DPCPopulation, DPCState
from neuroevo.models.dpc import backends
from neuroevo.models.dpc.tensors import Work, blank_state, history_size, moved
from neuroevo.models.dpc.uploading import uploaded
from neuroevo.tasks.labelled import Recording

# A score past this many times the square of the largest input has blown up. AUROC cannot see that, and the
# margin rewards it, since squaring any score widens its gaps.
BLOWN_UP = 1000.0
# Networks are scored this many peaks at a time, which bounds the memory that ranking them takes.
PEAKS_AT_ONCE = 2_000_000

log = logging.getLogger(__name__)


class EventScorer:
    """Keeps recordings on the device, and scores networks by their peaks on events and on normal spans."""

    def __init__(
        self,
        recordings: Sequence[tuple[InputTable, Recording]],
        objective: str,
        device: torch.device,
        backend: str,
    ) -> None:
        self._objective, self._backend, self._at_once = objective, backend, sys.maxsize
        lengths = [len(recording.rows) for _, recording in recordings]
        x = np.zeros((len(recordings), recordings[0][0].columns, max(lengths)), np.float32)
        for index, (table, recording) in enumerate(recordings):
            x[index, :, : lengths[index]] = table(recording.rows).T
        events = _padded([recording.events for _, recording in recordings])
        normal = _padded(
            [r.normal_units() if objective == "pa" else r.normal_stretches() for _, r in recordings]
        )
        self._x, self._lengths = torch.from_numpy(x).to(device).mT, torch.tensor(lengths)
        self._lead_ins = torch.tensor([recording.lead_in for _, recording in recordings])
        self._ceilings = torch.from_numpy(BLOWN_UP * (1 + np.abs(x).max((1, 2))) ** 2).to(device)
        self._adapts = recordings[0][1].adapts
        self._segments = torch.from_numpy(np.concatenate([events, normal], 1)).to(device)
        self._no_segments = self._segments[:, :0]
        self._real, self._event_slots = self._segments[..., 1] > 0, events.shape[1]
        self._counts = np.column_stack([(spans[..., 1] > 0).sum(1) for spans in (events, normal)])

    def __call__(self, population: DPCPopulation, series: np.ndarray) -> Tensor:
        """One number a network, from its own ``series [networks, k]``. NaN for one that diverged."""
        parts: list[Tensor] = []
        done = 0
        while done < len(population):
            rows = slice(done, done + self._at_once)
            try:
                whole = self._at_once >= len(population)
                parts.append(self._score(population if whole else population._part(rows), series[rows]))
                done += len(parts[-1])
            except torch.OutOfMemoryError:
                if len(series[rows]) == 1:
                    raise
                self._at_once = (len(series[rows]) + 1) // 2
                log.warning("The GPU is out of memory, so networks are scored %d at a time", self._at_once)
        return torch.cat(parts)

    def _score(self, population: DPCPopulation, series: np.ndarray) -> Tensor:
        """Everything here is sound, so it skips the module's checks, each of which would wait for a card."""
        device, networks, extras = self._x.device, population._padded, population._extras
        name, cells = backends.choose(self._backend, device, general=bool(extras)), torch.as_tensor(series)
        state = blank_state(networks, cells.shape[1], self._x.dtype, history_size(networks, extras), device)

        def run(lengths: Tensor, segments: Tensor, adapt: bool) -> tuple[Tensor, DPCState]:
            call = networks, Work(self._x, lengths, cells, segments, adapt, extras), state
            # The CUDA back end plans on the host, and uploads one buffer.
            return backends.kernel(name)(*(call if name == "cuda" else moved(*call, device)))

        if not self._adapts:
            _, state = run(self._lead_ins, self._no_segments, True)
        peaks, _ = run(self._lengths, self._segments, self._adapts)
        size = max(1, PEAKS_AT_ONCE // peaks[0].numel())
        if peaks.is_cpu:
            arrays = peaks.numpy(), series, population.threshold.float().numpy(force=True)
            shares = [
                [array[first : first + size] for array in arrays] for first in range(0, len(series), size)
            ]
            return torch.from_numpy(
                np.concatenate(map_in_threads(lambda share: self._on_cpu(*share), shares))
            )
        on_card = uploaded({"cells": cells, "threshold": population.threshold}, device)
        parts = zip(
            peaks.split(size), on_card["cells"].split(size), on_card["threshold"].split(size), strict=True
        )
        return torch.cat([self._on_card(*part) for part in parts])

    def _on_cpu(self, peaks: np.ndarray, series: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        given, highest = (peaks, self._counts[series], self._event_slots), peaks.max(2)
        if self._objective == "pa":
            fitness = ranking.balanced_accuracy_on_cpu(*given, thresholds)
        else:
            fitness = ranking.auroc_with_margin_on_cpu(*given)
            fitness -= (highest > self._ceilings.numpy()[series]).any(1)
        return np.where(np.isfinite(highest).all(1), fitness, np.nan)

    def _on_card(self, peaks: Tensor, cells: Tensor, threshold: Tensor) -> Tensor:
        def by_kind(values: Tensor) -> tuple[Tensor, Tensor]:
            return values[..., : self._event_slots].flatten(1), values[..., self._event_slots :].flatten(1)

        (events, normal), (is_event, is_normal) = by_kind(peaks), by_kind(self._real[cells])
        if self._objective == "pa":
            fitness = ranking.balanced_accuracy(events, is_event, normal, is_normal, threshold)
        else:
            fitness = ranking.auroc_with_margin(events, is_event, normal, is_normal)
            fitness = fitness - (peaks.amax(2) > self._ceilings[cells]).any(1).double()
        return torch.where(peaks.flatten(1).amax(1).isfinite(), fitness, torch.nan)


def _padded(spans: Sequence[np.ndarray]) -> np.ndarray:
    padded = np.zeros((len(spans), max(map(len, spans)), 2), np.int64)
    for row, unpadded in zip(padded, spans, strict=True):
        row[: len(unpadded)] = unpadded
    return padded
