"""A task put to work: a search with its fitness, and detectors from its champions."""

import functools
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from neuroevo._runtime.threads import map_in_threads
from neuroevo.detectors.alarms.thresholds import best_threshold
from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.errors import InputError
from neuroevo.evolve import assessment
from neuroevo.evolve.event_fitness import EventFitness
from neuroevo.evolve.evolvable import Evolvable, as_array
from neuroevo.evolve.scarce_labels import PLASTIC_COST, calibrated_threshold, stretched
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.pruning import pruned
from neuroevo.neat.search import Search
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.labelled import LabelledTask, Split

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Problem(Evolvable):
    """``given`` are the task's splits, and ``splits`` what the search makes of them."""

    def __init__(
        self,
        task: LabelledTask,
        settings: SearchSettings,
        seed: int,
        runs: Sequence[int],
        thesis: bool,
        device: torch.device,
        backend: str = "auto",
        start: DPCNetwork | None = None,
    ) -> None:
        if settings.outputs or settings.objectives > 2:
            raise InputError(
                "a labelled task takes one output, and at most two objectives: its fitness and its size"
            )
        self._device, self._backend = device, backend
        self._settings = settings = task.search_settings(settings, thesis)
        self.given = task.splits(seed, runs, thesis)
        if len(self.given) != len(runs):
            raise InputError(f"task: splits gave {len(self.given)} splits for {len(runs)} runs")
        self._scarce = not self.given[0].validation
        self._penalty = settings.scarce_size_penalty if self._scarce else settings.size_penalty
        prepared = {
            split: self._prepared(split if thesis else task.augmented(split, seed), seed)
            for split in dict.fromkeys(self.given)
        }
        self.splits = [prepared[split] for split in self.given]
        self.search = Search(
            self.splits[0].table.columns, seed, runs, start=start or task.start_network(), **asdict(settings)
        )
        self.own_fitness = task.own_fitness(seed, device, backend)
        self._measure = self.own_fitness or EventFitness(self.splits, settings.objective, device, backend)
        self.steps_per_network = self._measure.steps_per_network

    def _prepared(self, split: Split, seed: int) -> Split:
        if self._settings.objective == "pa":
            return replace(split, table=split.thesis_table or split.table)
        return stretched(split, self._settings.synthetic_events, seed) if self._scarce else split

    def _fitness(self, population: DPCPopulation, generation: int) -> np.ndarray:
        settings, measure = self._settings, self._measure
        # Fronts and refinement need every score, and the thesis's search and scarce labels have little data.
        is_plain = settings.objective == "auroc" and settings.objectives == 1 and not settings.refine_every
        if isinstance(measure, EventFitness) and is_plain and not self._scarce:
            return measure.raced(population, generation, self._costs(population), settings.elites)
        scores = measure.fitness(population, generation)
        if settings.objectives == 1:
            return self._penalised(scores, population)
        sizes = population.sizes()
        return np.column_stack([as_array(scores), -as_array(sizes["fixed"] + sizes["plastic"])])

    def _tell(self, fitness: np.ndarray) -> None:
        self.search.tell(fitness, self._validate if self.splits[0].validation else None)

    def _validate(self, leaders: DPCPopulation) -> Tensor | np.ndarray:
        scores = self._measure.validate(leaders)
        # With scarce labels, validation has the same events as fitness and would reward overfitting.
        return self._penalised(scores, leaders) if self._scarce else scores

    def _penalised(self, scores: Tensor | np.ndarray, population: DPCPopulation) -> np.ndarray:
        return as_array(scores) - self._costs(population)

    def _costs(self, population: DPCPopulation) -> np.ndarray:
        sizes = population.sizes()
        return self._penalty * as_array(
            sizes["fixed"] + (PLASTIC_COST if self._scarce else 1) * sizes["plastic"]
        )

    def detector(self, run: int, network: DPCNetwork) -> DPCDetector:
        """The network after its lead-in. Its threshold is calibrated, unless evolution chose one."""
        split, network = self.splits[run], pruned(network.cpu())
        first = split.evolve[0]
        _, state = network(torch.from_numpy(split.table(first.rows[: first.lead_in])))
        weights = state.plastic_weights.flatten().numpy()
        detector = DPCDetector(network, split.table, weights, first.adapts, split.channels)
        if self._settings.objective == "pa":
            return detector
        if self._scarce:
            detector.threshold_ = calibrated_threshold(detector, self.given[run])
        else:
            given = self.given[run]
            # Validation that was cut from the only recording holds too few kinds of event by itself.
            labelled = dict.fromkeys([*given.validation, *(given.evolve if len(given.evolve) == 1 else ())])
            peaks = [r.unit_peaks(detector.decision_function(r.rows)) for r in labelled]
            detector.threshold_ = best_threshold(*map(np.concatenate, zip(*peaks, strict=True)))
        network.threshold.fill_(detector.threshold_)
        return detector

    def validation(self, run: int, networks: DPCPopulation) -> np.ndarray:
        if isinstance(self._measure, EventFitness):
            return as_array(self._measure.of_one_run(run, networks))
        return as_array(self._measure.validate(networks))

    def input_names(self, run: int) -> Sequence[str]:
        return self.splits[run].table.column_names(self.splits[run].channels)

    def assess(self, detectors: Sequence[DPCDetector], champions: DPCPopulation) -> list[dict[str, Any]]:
        # Runs mostly share their test recordings.
        nearest, published = functools.cache(assessment.nearest_neighbour_auroc), self.splits[0].published
        pairs = list(zip(detectors, self.splits, strict=True))
        tests = map_in_threads(lambda pair: assessment.measures_on_test(*pair), pairs)
        results: list[dict[str, Any]] = [
            {"test": test, "nearest_neighbour": {"event_auroc": nearest(tuple(split.test), split.table.lags)}}
            for test, split in zip(tests, self.splits, strict=True)
        ]
        if published:
            chance, rates = (
                assessment.chance(published),
                assessment.published_rates(champions, self.splits, self._device, self._backend),
            )
            for result, run_rates in zip(results, rates, strict=True):
                result["thesis_protocol"] = {"pa": float(run_rates.mean()), "chance_pa": chance}
        if self.own_fitness:
            for result, fitness in zip(results, self.own_fitness.test(champions).tolist(), strict=True):
                result["test"]["fitness"] = fitness
        return results

    def figures(self, run: int, detector: DPCDetector, tested: bool) -> dict[str, "Figure"]:
        """While the search goes on, test data stays out of sight."""
        from neuroevo.reporting.timeline import timeline_figure

        split, given = self.splits[run], self.given[run]
        recording = (split.test if tested else given.validation or given.evolve)[0]
        title = f"The champion on {'the test data' if tested else 'data that the search uses'}"
        return {
            "timeline": timeline_figure(detector, recording, split.channels, title, detector.channels_read())
        }
