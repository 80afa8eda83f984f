"""A task's splits put to work: fitness for the search, and detectors from its champions."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from neuroevo.detection.dpc_detector import DPCDetector
from neuroevo.evaluation.events import best_threshold
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.fitness import Judge
from neuroevo.tasks.labelled import Recording, Split


class Problem:
    def __init__(
        self, splits: Sequence[Split], settings: SearchSettings, device: torch.device, backend: str
    ) -> None:
        self.splits, self._settings = splits, settings

        def judge(recordings: Callable[[Split], Sequence[Recording]]) -> tuple[Judge, np.ndarray]:
            """A judge that holds each distinct split once, and each run's rows in it."""
            distinct = {split: place for place, split in enumerate(dict.fromkeys(splits))}
            each = len(recordings(splits[0]))
            held = [(split.table, recording) for split in distinct for recording in recordings(split)]
            rows = np.array([distinct[split] * each for split in splits])[:, None] + np.arange(each)
            return Judge(held, settings.objective, device, backend), rows

        self._evolve, self._evolve_rows = judge(lambda split: split.evolve)
        self.validate: Callable[[DPCPopulation], Tensor] | None = None
        if splits[0].validation:
            validation, rows = judge(lambda split: split.validation)
            self.validate = lambda leaders: validation(leaders, rows)

    @property
    def steps_per_network(self) -> float:
        split = self.splits[0]
        return split.per_generation * float(np.mean([len(recording.rows) for recording in split.evolve]))

    def fitness(self, population: DPCPopulation, generation: int) -> Tensor:
        runs, available = self._evolve_rows.shape
        count = self.splits[0].per_generation
        turn = self._evolve_rows[:, (generation * count + np.arange(count)) % available]
        fitness = self._evolve(population, turn.repeat(len(population) // runs, axis=0))
        sizes = population.sizes()
        return fitness - self._settings.size_penalty * (sizes["fixed"] + sizes["plastic"]).to(fitness)

    def detector(self, run: int, network: DPCNetwork) -> DPCDetector:
        """The network after its lead-in. Unless evolution chose a threshold, it gets the best on validation data."""
        split, network = self.splits[run], network.cpu()
        first = split.evolve[0]
        _, state = network(torch.from_numpy(split.table(first.rows[: first.lead_in])))
        detector = DPCDetector(network, split.table, state.plastic_weights.flatten().numpy())
        if self._settings.objective != "pa":
            peaks = [
                r.unit_peaks(detector.decision_function(r.rows)) for r in split.validation or split.evolve
            ]
            detector.threshold_ = best_threshold(*map(np.concatenate, zip(*peaks, strict=True)))
            network.threshold.fill_(detector.threshold_)
        return detector
