"""``suite=growth``: what each optional part of a search does to its result and its cost."""

import time
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from neuroevo._runtime.notices import compile_notice
from neuroevo.bench.results import ResultLog, report
from neuroevo.errors import require_between, require_some_of
from neuroevo.evolve.problem import Problem
from neuroevo.models import DPCPopulation
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.ecg import ECG
from neuroevo.tasks.mackey_glass import MackeyGlass
from neuroevo.tasks.visual import Visual

TASKS = {"mackey_glass": MackeyGlass, "ecg": ECG, "visual": Visual}
# Settings, and the share of the generations. A refinement's steps cost a generation each.
VARIANTS: dict[str, tuple[dict[str, Any], float]] = {
    "default": ({}, 1),
    "default, half the generations": ({}, 1 / 2),
    "refined, as many evaluations": ({"refine_every": 5, "refine_steps": 5}, 1 / 2),
    "refined, half the evaluations": ({"refine_every": 5, "refine_steps": 5}, 1 / 4),
    "neuron_plasticity": ({"neuron_plasticity": True}, 1),
    "hebbian": ({"correlations": ["hebbian"]}, 1),
    "modulation": ({"modulation": True}, 1),
}
PARTS = {"refinement": list(VARIANTS)[1:4], "plasticity": list(VARIANTS)[4:]}


@dataclass
class GrowthSuite:
    parts: list[str]
    tasks: dict[str, int]
    runs: int

    def __post_init__(self) -> None:
        require_some_of("parts", self.parts, tuple(PARTS))
        require_some_of("tasks", list(self.tasks), tuple(TASKS))
        require_between("runs", self.runs, 1)

    def run(self, folder: Path) -> None:
        log = ResultLog(folder / "results.json", {"runs": self.runs})
        with compile_notice():
            for task, generations in filter(itemgetter(1), self.tasks.items()):
                rows = []
                for name in ["default", *(name for part in self.parts for name in PARTS[part])]:
                    measure = partial(self._evolve, task, name)
                    rows.append({"search": name} | log.get(f"{task}/{generations}/{name}", measure))
                report(folder / f"{task}.md", {f"{task}, {generations} generations": rows}, digits=4)

    def _evolve(self, task: str, variant: str) -> dict[str, float]:
        settings, share = VARIANTS[variant]
        runs = range(self.runs)
        problem = Problem(TASKS[task](), SearchSettings(**settings), 0, runs, False, torch.device("cpu"))
        # The first generation may compile.
        problem.advance()
        started = time.process_time()
        for _ in range(round(share * self.tasks[task]) - 1):
            problem.advance()
        seconds = time.process_time() - started
        detectors = [problem.detector(run, champion) for run, champion in enumerate(problem.search.champions)]
        tests = problem.assess(
            detectors, DPCPopulation.from_networks(detector.network_ for detector in detectors)
        )
        figures = [result["test"]["fitness" if task == "visual" else "event_auroc"] for result in tests]
        return {"test": float(np.mean(figures)), "worst": min(figures), "CPU s a run": seconds / self.runs}
