"""A user's own fitness put to work."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.detectors.input_table import InputTable
from neuroevo.errors import InputError
from neuroevo.evolve.evolvable import Evolvable, as_array
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.search import Search
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.fitness_task import FitnessTask

# A champion is saved as a detector, so that everything can open it. No score reaches this threshold.
NEVER = 1e300


class OwnProblem(Evolvable):
    steps_per_network = 0.0

    def __init__(
        self,
        task: FitnessTask,
        settings: SearchSettings,
        seed: int,
        runs: Sequence[int],
        device: torch.device,
        start: DPCNetwork | None,
    ) -> None:
        if not hasattr(task, "inputs"):
            raise InputError("task: a FitnessTask must set inputs, the number that its networks read")
        self._task, self._device = task, device
        self._settings = replace(settings.suited(), outputs=settings.outputs or task.outputs)
        self._validates = type(task).validate is not FitnessTask.validate
        self.search = Search(task.inputs, seed, runs, start=start, **asdict(self._settings))

    def _fitness(self, population: DPCPopulation, generation: int) -> np.ndarray:
        return as_array(self._task.fitness(population.to(self._device), generation))

    def _tell(self, fitness: np.ndarray) -> None:
        self.search.tell(fitness, (lambda leaders: self.validation(0, leaders)) if self._validates else None)

    def validation(self, run: int, networks: DPCPopulation) -> np.ndarray:
        scores = self._task.validate(networks.to(self._device))
        return (
            self._fitness(networks, 0).reshape(len(networks), -1)[:, 0]
            if scores is None
            else as_array(scores)
        )

    def detector(self, run: int, network: DPCNetwork) -> DPCDetector:
        spec: dict[str, Any] = network.to_dict() | {"threshold": NEVER}
        inputs = self._task.inputs
        weights = np.zeros(sum("plastic" in synapse for synapse in spec["synapses"]))
        return DPCDetector(
            DPCNetwork.from_dict(spec), InputTable((0,), np.zeros(inputs), np.ones(inputs)), weights
        )

    def input_names(self, run: int) -> Sequence[str]:
        return [f"x{index}" for index in range(self._task.inputs)]

    def assess(self, detectors: Sequence[DPCDetector], champions: DPCPopulation) -> list[dict[str, Any]]:
        tested = self._task.test(champions.to(self._device))
        scores = as_array(self.search.champion_scores if tested is None else tested)
        if scores.shape != (len(champions),):
            raise InputError(f"task: test must give one number for each of {len(champions)} champions")
        return [{"test": {"fitness": float(score)}} for score in scores]
