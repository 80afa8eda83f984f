"""The tasks of ``neuroevo train``: a UCI set, or a curve in the plane that can be drawn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from neuroevo.errors import InputError, require_between, require_one_of
from neuroevo.tasks.uci import SOURCES, Labelled, load_uci
from neuroevo.tasks.uci_scenarios import TrainAndTest, split


class TrainingTask(ABC):
    @abstractmethod
    def split(self, seed: int) -> TrainAndTest:
        """Normal rows to train on, and labelled rows to test on."""


@dataclass
class UCITask(TrainingTask):
    data_set: str = "landsat"
    normal: list[int] = field(default_factory=lambda: [1])

    def __post_init__(self) -> None:
        require_one_of("data_set", self.data_set, SOURCES)
        classes = range(1, len(SOURCES[self.data_set].classes) + 1)
        for number in self.normal:
            require_one_of("normal", number, classes)
        if not 0 < len(set(self.normal)) < len(classes):
            raise InputError(f"normal must list some but not all of the classes 1 to {len(classes)}")

    def split(self, seed: int) -> TrainAndTest:
        return split(load_uci(self.data_set), self.normal, seed)


@dataclass
class ArcTask(TrainingTask):
    """Normal rows lie about a half circle. A fifth as many novel ones are uniform in a box around it."""

    rows: int = 1500
    noise: float = 0.06

    def __post_init__(self) -> None:
        require_between("rows", self.rows, 10)
        require_between("noise", self.noise, 0, 1)

    def split(self, seed: int) -> TrainAndTest:
        random = np.random.default_rng(seed)
        angles = random.uniform(0, np.pi, self.rows)
        normal = np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(
            0, self.noise, (self.rows, 2)
        )
        novel = random.uniform([-1.6, -0.6], [1.6, 1.6], (self.rows // 5, 2))
        classes = np.repeat([1, 2], [len(normal), len(novel)])
        return split(Labelled(np.concatenate([normal, novel]), classes), [1], seed)
