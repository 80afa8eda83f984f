"""What the evolution loop needs of a task that has been put to work."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from neuroevo.detectors.base import Detector
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.search import Search
from neuroevo.neat.settings import SearchSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evolvable(ABC):
    """A ``run`` counts this process's runs from 0."""

    search: Search
    steps_per_network: float  # 0 where that is not known
    _settings: SearchSettings

    def advance(self) -> tuple[DPCPopulation, np.ndarray]:
        """Scores a generation and breeds the next. Gives the networks scored, and their first objective."""
        population, generation, every = self.search.ask(), self.search.generation, self._settings.refine_every
        fitness = self._fitness(population, generation)
        self._tell(fitness)
        if every and self.search.generation % every == 0:
            self.search.refine(lambda copies: self._fitness(copies, generation))
        return population, fitness.reshape(len(population), -1)[:, 0]

    def champions(self) -> tuple[DPCPopulation, np.ndarray]:
        """Each run's, and the scores by which the best is picked."""
        return self.search.champions, self.search.champion_scores

    @abstractmethod
    def _fitness(self, population: DPCPopulation, generation: int) -> np.ndarray: ...

    @abstractmethod
    def _tell(self, fitness: np.ndarray) -> None: ...

    @abstractmethod
    def validation(self, run: int, networks: DPCPopulation) -> np.ndarray:
        """Of any networks, as that run's champions are scored but with no penalty for size."""

    @abstractmethod
    def detector(self, run: int, network: DPCNetwork) -> Detector: ...

    @abstractmethod
    def input_names(self, run: int) -> Sequence[str]: ...

    @abstractmethod
    def assess(self, detectors: Sequence[Any], champions: DPCPopulation) -> list[dict[str, Any]]:
        """Groups of measures for each run, of which one is ``test``."""

    def figures(self, run: int, detector: Any, tested: bool) -> dict[str, "Figure"]:
        """Beside the network's drawing."""
        return {}


class TableTask(ABC):
    """A dataclass of settings that names a user's table."""

    @abstractmethod
    def problem(
        self, settings: SearchSettings, seed: int, runs: Sequence[int], device: torch.device, backend: str
    ) -> Evolvable: ...


def as_array(scores: Tensor | ArrayLike) -> np.ndarray:
    return np.asarray(scores.detach().cpu().double() if isinstance(scores, Tensor) else scores, np.float64)
