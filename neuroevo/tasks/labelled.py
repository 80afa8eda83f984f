"""What a task gives a search: series with labelled events, split by use."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from neuroevo.detectors.input_table import InputTable
from neuroevo.errors import InputError
from neuroevo.metrics import events as measures
from neuroevo.metrics.ranges import runs_of
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.settings import SearchSettings

THESIS_PAIRS = 100


@dataclass(frozen=True, eq=False)
class Recording:
    """A series whose first ``lead_in`` rows are there to adapt on and are not scored.

    Spans are ``(start, stop)`` rows. Without ``normal``, each later row outside the events is a normal unit.
    With it, each span of either kind is one unit, such as a heartbeat, and other rows are not scored.
    Unless ``adapts``, a network is frozen after the lead-in.
    """

    rows: np.ndarray  # [time, channels]
    lead_in: int
    events: np.ndarray
    normal: np.ndarray | None = None
    adapts: bool = True

    @classmethod
    def of_rows(
        cls, lead_in: np.ndarray, scored: np.ndarray, is_novel: np.ndarray, adapts: bool = True
    ) -> "Recording":
        """A recording in which each novel row is an event of its own."""
        events = len(lead_in) + np.flatnonzero(is_novel)[:, None] + np.arange(2)
        return cls(np.concatenate([lead_in, scored]), len(lead_in), events, adapts=adapts)

    def excerpt(self, start: int, stop: int, lead_in: int) -> "Recording":
        """Rows ``start`` to ``stop``. A cut event is kept in part, and a cut unit is dropped."""

        def inside(spans: np.ndarray) -> np.ndarray:
            return spans[(spans[:, 0] >= start + lead_in) & (spans[:, 1] <= stop)] - start

        part = replace(self, rows=self.rows[start:stop], lead_in=lead_in)
        if self.normal is not None:
            return replace(part, events=inside(self.events), normal=inside(self.normal))
        cut = self.events.clip(start + lead_in, stop)
        return replace(part, events=inside(cut[cut[:, 0] < cut[:, 1]]))

    def after(self, lead_in: np.ndarray) -> "Recording":
        """The same scored rows, after another lead-in."""
        rows, shift = np.concatenate([lead_in, self.rows[self.lead_in :]]), len(lead_in) - self.lead_in
        normal = None if self.normal is None else self.normal + shift
        return Recording(rows, len(lead_in), self.events + shift, normal, self.adapts)

    @cached_property
    def _is_normal(self) -> np.ndarray:
        is_normal = np.arange(len(self.rows)) >= self.lead_in
        for start, stop in self.events:
            is_normal[start:stop] = False
        return is_normal

    def normal_units(self) -> np.ndarray:
        return np.flatnonzero(self._is_normal)[:, None] + np.arange(2) if self.normal is None else self.normal

    def normal_stretches(self) -> np.ndarray:
        """Normal spans that do not overlap and are as long as the events: a cheap sample for AUROC."""
        if self.normal is not None:
            return self.normal
        lengths = np.resize(np.diff(self.events)[:, 0] if len(self.events) else 1, len(self.rows))
        edges = self.lead_in + np.append(0, lengths.cumsum())
        spans = np.column_stack([edges[:-1], edges[1:]])[edges[1:] <= len(self.rows)]
        spans = spans[measures.span_peaks(~self._is_normal, spans) == 0]
        # Where none fits between the events, each normal run stands in.
        return spans if len(spans) else runs_of(self._is_normal)

    def event_units(self) -> np.ndarray:
        """How many units each event has."""
        return np.diff(self.events)[:, 0] if self.normal is None else np.ones(len(self.events), int)

    def unit_peaks(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The highest score of each event, and of each normal unit."""
        return measures.span_peaks(scores, self.events), measures.span_peaks(scores, self.normal_units())

    def event_shares(self, scores: np.ndarray) -> np.ndarray:
        if self.normal is None:
            return measures.event_shares(scores, self.events, self._is_normal)
        return measures.shares_below(*self.unit_peaks(scores))


@dataclass(frozen=True, eq=False)
class Split:
    table: InputTable
    channels: Sequence[str]
    evolve: Sequence[Recording]  # for fitness; the first one's lead-in also fits the saved plastic weights
    per_generation: int  # how many of those a generation sees, in rotation
    validation: Sequence[Recording]  # picks the champion and its threshold; none means that labels are scarce
    test: Sequence[Recording]  # used by no fitness or threshold; a thesis_table is scaled on it too
    published: Sequence[Recording] = ()  # what the thesis scores on, which includes what evolution saw
    thesis_table: InputTable | None = None  # the inputs of a search with objective=pa

    def __post_init__(self) -> None:
        if not self.test or not 1 <= self.per_generation <= len(self.evolve):
            raise InputError(
                "task: a split needs a test recording, and per_generation recordings to evolve on"
            )
        for recording in (*self.evolve, *self.validation, *self.test):
            _check(recording, len(self.channels))


def _check(recording: Recording, channels: int) -> None:
    rows = recording.rows
    if rows.shape[1:] != (channels,) or not np.isfinite(rows).all():
        raise InputError(
            f"task: a recording needs finite rows of shape [time, {channels}], not {list(rows.shape)}"
        )
    for kind in ("events", "normal units"):
        spans = recording.events if kind == "events" else recording.normal_units()
        if spans.shape[1:] != (2,) or spans.dtype.kind != "i" or not len(spans):
            raise InputError(f"task: a recording needs {kind}, as an array of whole (start, stop) rows")
        if spans.min() < recording.lead_in or spans.max() > len(rows) or np.diff(spans).min() < 1:
            raise InputError(
                f"task: {kind} must lie between rows {recording.lead_in} and {len(rows)}, and not be empty"
            )


class OwnFitness(ABC):
    """A task's own measure of networks, in place of how they score its events. One number a network."""

    steps_per_network: float

    @abstractmethod
    def fitness(self, population: DPCPopulation, generation: int) -> Tensor:
        """Higher is better."""

    @abstractmethod
    def validate(self, leaders: DPCPopulation) -> Tensor:
        """Picks the champions."""

    @abstractmethod
    def test(self, champions: DPCPopulation) -> Tensor:
        """On data that the other two never use."""


class LabelledTask(ABC):
    """A dataclass of a task's settings."""

    @abstractmethod
    def splits(self, seed: int, runs: Sequence[int], thesis: bool) -> list[Split]:
        """One for each run number, under the thesis's protocol or ours. Runs may share one object."""

    def search_settings(self, given: SearchSettings, thesis: bool) -> SearchSettings:
        """The settings with whatever the task insists on."""
        return given

    def augmented(self, split: Split, seed: int) -> Split:
        """The split with whatever a detector should learn to ignore added to what the search scores."""
        return split

    def start_network(self) -> DPCNetwork | None:
        """The network whose mutated copies are the first generation, if any."""
        return None

    def own_fitness(self, seed: int, device: torch.device, backend: str) -> OwnFitness | None:
        return None
