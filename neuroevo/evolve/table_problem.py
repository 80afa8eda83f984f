"""A user's labelled table put to work: the search of ``fit`` on most of it, and a test on the rest."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.detectors.feedback.outcome import Outcome
from neuroevo.detectors.feedback.search import SEARCHES, NetworkSearch
from neuroevo.detectors.fitting import base_model_of
from neuroevo.detectors.series.views import VIEWS
from neuroevo.detectors.stream import StreamOptions
from neuroevo.evolve.evolvable import Evolvable
from neuroevo.evolve.table_split import TableSplit
from neuroevo.metrics.ranges import average_precisions
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.monitor.evaluate import tally_of
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.labelled import Recording

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TableProblem(Evolvable):
    def __init__(
        self,
        estimator: NoveltyDetector,
        split: TableSplit,
        settings: SearchSettings,
        seed: int,
        runs: Sequence[int],
        device: torch.device,
        backend: str,
    ) -> None:
        self._estimator, self._split, self._settings = estimator, split, settings
        values, labels, times = split.training()
        self._given, fit_settings = estimator.prepare([values], labels, split.schema, [times])
        self._base = base_model_of(estimator.kind, self._given, fit_settings, VIEWS)
        self._searches = NetworkSearch(self._base.examples, settings, seed, runs, device, backend)
        self.search, self.steps_per_network = self._searches.search, len(self._searches.sample.rows)
        self._outcomes: list[Outcome] = []

    def _fitness(self, population: DPCPopulation, generation: int) -> np.ndarray:
        return self._searches.fitness(population)

    def _tell(self, fitness: np.ndarray) -> None:
        self.search.tell(fitness)

    def champions(self) -> tuple[DPCPopulation, np.ndarray]:
        found = list(self.search.champions)
        self._outcomes = [
            self._searches.outcome(found[at : at + SEARCHES]) for at in range(0, len(found), SEARCHES)
        ]
        networks = (DPCNetwork.from_dict(outcome.network or {}) for outcome in self._outcomes)
        return DPCPopulation.from_networks(networks), np.array(
            [outcome.evolved for outcome in self._outcomes]
        )

    def validation(self, run: int, networks: DPCPopulation) -> np.ndarray:
        return self._searches.precisions(networks)

    def detector(self, run: int, network: DPCNetwork) -> NoveltyDetector:
        return self._finished(self._outcomes[run])

    def input_names(self, run: int) -> Sequence[str]:
        return self._base.model.input_names(self._split.schema.features)

    def assess(self, detectors: Sequence[NoveltyDetector], champions: DPCPopulation) -> list[dict[str, Any]]:
        blend = self._measures(self._finished(Outcome()))
        return [
            {"test": self._measures(detector), "blend": blend, "network_kept": bool(outcome.kept)}
            for detector, outcome in zip(detectors, self._outcomes, strict=True)
        ]

    def figures(self, run: int, detector: NoveltyDetector, tested: bool) -> dict[str, "Figure"]:
        from neuroevo.reporting.timeline import timeline_figure

        split = self._split
        rows = split.order if tested else split.order[: split.cut]
        scored = detector.stream().score(split.values, split.times)
        first, events = split.cut * tested, split.incidents
        events = events[(events[:, 0] >= first) & (events[:, 1] <= len(rows))]
        blamed = scored.contributions[rows[first:]][split.labels[rows[first:]] == 1].sum(0)
        title = f"The detector on {'the test data' if tested else 'data that the search uses'}"
        recording, read = Recording(split.values[rows], first, events), np.argsort(-blamed).tolist()
        return {
            "timeline": timeline_figure(
                detector, recording, split.schema.features, title, read, scored.scores[rows]
            )
        }

    def _finished(self, outcome: Outcome) -> NoveltyDetector:
        return copy.copy(self._estimator).finish(self._base, outcome, self._given, self._split.schema)

    def _measures(self, detector: NoveltyDetector) -> dict[str, float]:
        """A series is scored whole, so that the test has its history."""
        split, stream = self._split, detector.row_stream(StreamOptions())
        tested = split.order[split.cut :]
        if detector.kind == "series":
            scores, first = stream.score(split.values, split.times).scores[tested], split.cut
        else:
            scores, first = stream.score(split.values[tested]).scores, 0
        is_incident = split.labels[tested] == 1
        result = tally_of(stream, is_incident, detector.kind, first)
        return {
            "average_precision": float(
                average_precisions(scores[None], is_incident, np.ones(len(scores)))[0]
            ),
            "incidents": len(result.delays),
            "found": result.found,
            "false_alarms": result.false,
            "f1": result.f1,
        }
