"""``suite=control``: the classic NEAT problems, beside neat-python on the same core."""

import statistics
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from neuroevo._runtime.notices import compile_notice
from neuroevo.bench.control.problems import PROBLEMS, ControlProblem
from neuroevo.bench.control.solvers import SOLVERS, Solver
from neuroevo.bench.results import ResultLog, report
from neuroevo.errors import require_between, require_some_of


@dataclass
class ControlSuite:
    problems: list[str]
    seeds: int
    generations: int

    def __post_init__(self) -> None:
        require_some_of("problems", self.problems, tuple(PROBLEMS))
        require_between("seeds", self.seeds, 1)
        require_between("generations", self.generations, 1)

    def run(self, folder: Path) -> None:
        torch.set_num_threads(1)
        log, rows = ResultLog(folder / "results.json", {"generations": self.generations}), []
        for name in self.problems:
            for library, solve in SOLVERS.items():
                with compile_notice():
                    solve(PROBLEMS[name], 0, 2, folder)
                attempt = partial(self._attempt, solve, PROBLEMS[name], folder)
                runs = [log.get(f"{name}/{library}/{at}", partial(attempt, at)) for at in range(self.seeds)]
                rows.append(
                    {"problem": name, "library": library, "solved": sum(run["solved"] for run in runs)}
                    | {"median generations": round(statistics.median(run["generations"] for run in runs))}
                    | {"mean seconds": statistics.mean(run["seconds"] for run in runs)}
                )
        report(folder / "control.md", {f"{self.seeds} seeds, at most {self.generations} generations": rows})

    def _attempt(self, solve: Solver, problem: ControlProblem, folder: Path, seed: int) -> dict[str, Any]:
        started = time.process_time()
        generations = solve(problem, seed, self.generations, folder)
        seconds = time.process_time() - started
        return {
            "solved": bool(generations),
            "generations": generations or self.generations,
            "seconds": seconds,
        }
