"""A task that is nothing but a fitness of the user's own."""

from abc import ABC, abstractmethod

from numpy.typing import ArrayLike
from torch import Tensor

from neuroevo.models import DPCPopulation


class FitnessTask(ABC):
    """A dataclass of a task's settings, which also sets ``inputs`` and perhaps ``outputs``.

    A score is one number a network, higher being better. With several objectives, fitness is a row of them.
    """

    inputs: int
    outputs: int | None = None

    @abstractmethod
    def fitness(self, population: DPCPopulation, generation: int) -> Tensor | ArrayLike:
        """Seed any randomness by ``generation``, and a run resumes exactly."""

    def validate(self, leaders: DPCPopulation) -> Tensor | ArrayLike | None:
        """Picks the champions from each generation's fittest. None leaves that to their fitness."""
        return None

    def test(self, champions: DPCPopulation) -> Tensor | ArrayLike | None:
        """The figure to report. None reports the score that picked each champion."""
        return None
