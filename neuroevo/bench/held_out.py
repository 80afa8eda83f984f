"""``suite=held_out``: the default search on tasks' test data, beside fixed networks and classifiers."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from neuroevo._runtime.device import resolve_device
from neuroevo.bench.results import ResultLog, Table, report
from neuroevo.bench.rivals.supervised import CLASSIFIERS, trained_on
from neuroevo.detectors.alarms.thresholds import smoothed_threshold
from neuroevo.errors import require_between, require_some_of
from neuroevo.evolve import assessment
from neuroevo.evolve.problem import Problem
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.drift import Drift
from neuroevo.tasks.ecg import ECG
from neuroevo.tasks.labelled import LabelledTask, Split
from neuroevo.tasks.mackey_glass import MackeyGlass
from neuroevo.tasks.records import Biomed, BreastCancer

TASKS: dict[str, LabelledTask] = {
    "mackey_glass": MackeyGlass(),
    "drift": Drift(),
    "ecg_201": ECG(201),
    "ecg_119": ECG(119),
    "ecg_100": ECG(100),
    "biomed": Biomed(),
    "breast_cancer": BreastCancer(),
}
Figures = dict[str, float]


@dataclass
class HeldOutSuite:
    """conf/suite/held_out.yaml explains each setting."""

    tasks: list[str] = field(default_factory=lambda: list(TASKS))
    seeds: int = 5
    generations: int = 150
    device: str = "auto"

    def __post_init__(self) -> None:
        require_some_of("tasks", self.tasks, TASKS)
        require_between("seeds", self.seeds, 1)
        require_between("generations", self.generations, 1)

    def run(self, folder: Path) -> None:
        log, table = ResultLog(folder / "results.json", {"generations": self.generations}), Table()
        for task in self.tasks:
            runs = [
                log.get(f"{task}/{seed}", partial(self._measure, task, seed)) for seed in range(self.seeds)
            ]
            cells = {method: _cell([run[method] for run in runs]) for method in runs[0]}
            worst = min(run["evolved"]["event_auroc"] for run in runs)
            wins = sum(run["evolved"]["event_auroc"] > run["fixed"]["event_auroc"] for run in runs)
            table.append(
                {"task": task} | cells | {"worst evolved AUROC": worst, "seeds that beat fixed": wins}
            )
        report(folder / "held_out.md", {"Event AUROC / PA on the test data": table})

    def _measure(self, task: str, seed: int) -> dict[str, Figures]:
        found = {}
        for name, plastic in (("evolved", True), ("fixed", False)):
            settings = SearchSettings(plastic=plastic)
            problem = Problem(TASKS[task], settings, seed, [0], False, resolve_device(self.device))
            for _ in range(self.generations):
                problem.advance()
            split, detector = problem.given[0], problem.detector(0, problem.search.champion)
            found[name] = assessment.measures_on_test(detector, split)
        nearest = assessment.nearest_neighbour_auroc(split.test, split.table.lags)
        augmented = TASKS[task].augmented(split, seed)
        return (
            found
            | {name: _classified(split, augmented, name, seed) for name in CLASSIFIERS}
            | {"nearest neighbour, no labels": {"event_auroc": nearest}}
        )


def _classified(split: Split, augmented: Split, name: str, seed: int) -> Figures:
    """It learns from the rows that the search scores."""
    scores = trained_on(augmented, name, seed)
    peaks = [recording.unit_peaks(scores(recording)) for recording in split.validation or split.evolve]
    threshold = smoothed_threshold(*map(np.concatenate, zip(*peaks, strict=True)))
    return assessment.measures(split.test, [scores(recording) for recording in split.test], threshold)


def _cell(runs: list[Figures]) -> str:
    return " / ".join(
        f"{fmean(run[key] for run in runs):.3f}" for key in ("event_auroc", "pa") if key in runs[0]
    )
