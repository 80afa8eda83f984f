"""What a task gives a search: series with labelled events, split by use."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuroevo.detection.input_table import InputTable
from neuroevo.evaluation import events as measures


@dataclass(frozen=True, eq=False)
class Recording:
    """A series whose first ``lead_in`` rows are there to adapt on and are not scored.

    Spans are ``(start, stop)`` rows. Without ``normal``, each later row outside the events is a normal unit.
    With it, each span of either kind is one unit, such as a heartbeat, and other rows are not scored.
    """

    rows: np.ndarray  # [time, channels]
    lead_in: int
    events: np.ndarray
    normal: np.ndarray | None = None

    def excerpt(self, start: int, stop: int, lead_in: int) -> "Recording":
        """Rows ``start`` to ``stop``. An event that is cut at ``stop`` is kept in part, and a cut unit is dropped."""

        def inside(spans: np.ndarray) -> np.ndarray:
            return spans[(spans[:, 0] >= start + lead_in) & (spans[:, 1] <= stop)] - start

        if self.normal is not None:
            return Recording(self.rows[start:stop], lead_in, inside(self.events), inside(self.normal))
        cut = self.events.clip(start + lead_in, stop)
        return Recording(self.rows[start:stop], lead_in, inside(cut[cut[:, 0] < cut[:, 1]]))

    @cached_property
    def _is_normal(self) -> np.ndarray:
        is_normal = np.arange(len(self.rows)) >= self.lead_in
        for start, stop in self.events:
            is_normal[start:stop] = False
        return is_normal

    def normal_units(self) -> np.ndarray:
        return np.flatnonzero(self._is_normal)[:, None] + np.arange(2) if self.normal is None else self.normal

    def normal_stretches(self) -> np.ndarray:
        """Normal spans that do not overlap and are as long as the events: a cheap sample for the event AUROC."""
        if self.normal is not None:
            return self.normal
        lengths = np.resize(np.diff(self.events)[:, 0] if len(self.events) else 1, len(self.rows))
        edges = self.lead_in + np.append(0, lengths.cumsum())
        spans = np.column_stack([edges[:-1], edges[1:]])[edges[1:] <= len(self.rows)]
        return spans[measures.span_peaks(~self._is_normal, spans) == 0]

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
    validation: Sequence[Recording]  # picks the champion and its threshold; none means that fitness does
    test: Sequence[Recording]  # seen by no search, scaling or threshold
    published: Sequence[Recording] = ()  # what the thesis scores on, which includes what evolution saw


class LabelledTask(ABC):
    """A dataclass of a task's settings."""

    @abstractmethod
    def splits(self, seed: int, runs: Sequence[int], thesis: bool) -> list[Split]:
        """One for each run number, under the thesis's protocol or ours. Runs may share one object."""
