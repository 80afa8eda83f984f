"""``suite=thesis``: chapter 5's study with both searches and every rival, and chapter 6's options."""

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from neuroevo._runtime.device import resolve_device
from neuroevo._runtime.notices import compile_notice
from neuroevo.bench import thesis_methods as methods
from neuroevo.bench.results import ResultLog
from neuroevo.bench.rivals.supervised import CLASSIFIERS
from neuroevo.bench.thesis_methods import Result
from neuroevo.bench.thesis_published import CANDIDATES, ROWS, preset
from neuroevo.bench.thesis_report import write_report
from neuroevo.errors import InputError, require_between, require_some_of
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.labelled import Split

PARTS = ("thesis", "default", "rivals", "classifiers", "label_free", "options")
# Each is search=default with one thing changed.
OPTIONS: dict[str, dict[str, Any]] = {
    "as it is": {},
    "step neurons only": {"activations": ["step"]},
    "self-adaptive": {"self_adaptation": 0.5},
    "no synthetic events": {"synthetic_events": 0},
    "32 synthetic events": {"synthetic_events": 32},
    "choice of rule": {"correlations": ["pearson", "product"]},
}
QUICK = {"runs": 2, "ecg_runs": 1, "fits": 1, "option_runs": 1, "generations": 3, "option_generations": 3}

Job = tuple[str, dict[str, Any], Callable[[], Result]]  # a method, what its results depend on, its measuring


@dataclass
class ThesisSuite:
    """conf/suite/thesis.yaml explains each setting."""

    parts: list[str] = field(default_factory=lambda: list(PARTS))
    tasks: list[str] = field(default_factory=lambda: list(ROWS))
    runs: int = 100
    ecg_runs: int = 10
    generations: int = 200
    fits: int = 10
    option_runs: int = 10
    option_generations: int = 50
    seed: int = 0
    device: str = "auto"
    quick: bool = False

    def __post_init__(self) -> None:
        require_some_of("parts", self.parts, PARTS)
        require_some_of("tasks", self.tasks, ROWS)
        for name, quick in QUICK.items():
            require_between(name, getattr(self, name), 1)
            setattr(self, name, quick if self.quick else getattr(self, name))
        require_between("seed", self.seed, 0, 2**31)

    def run(self, folder: Path) -> None:
        (folder / "results").mkdir(exist_ok=True)
        results: dict[str, dict[str, Result]] = {}
        jobs = [(task, *job) for task in self.tasks for job in self._jobs(task)]
        with compile_notice(), tqdm(jobs, disable=None) as bar:
            for task, method, settings, measure in bar:
                bar.set_description(f"{task}, {method}")
                name = f"{task}.{method}".replace(" ", "_")
                log = ResultLog(folder / "results" / f"{name}.json", settings | {"seed": self.seed})
                results.setdefault(task, {})[method] = log.get("result", partial(_timed, measure))
        if not results:
            raise InputError("suite.parts has nothing to run on these suite.tasks")
        write_report(results, list(OPTIONS), folder)

    def _jobs(self, task: str) -> Iterator[Job]:
        row, is_ecg = ROWS[task], task.startswith("ecg")
        runs, device = self.ecg_runs if is_ecg else self.runs, resolve_device(self.device)

        def search(method: str, settings: SearchSettings, count: int, seed: int) -> Job:
            measure = partial(methods.evolved, row.task, settings, seed, count, device)
            return method, asdict(settings) | {"runs": count}, measure

        @functools.cache
        def splits(count: int) -> list[Split]:
            return row.task.splits(self.seed, range(count), True)

        def rival(method: str, candidates: list[Any], tune: bool) -> Job:
            settings = {"runs": runs, "candidates": list(map(repr, candidates))}
            return method, settings, lambda: methods.rival(candidates, splits(runs), self.seed, tune)

        if "thesis" in self.parts:
            yield search(
                "thesis", preset("thesis", generations=self.generations, **row.changes), runs, self.seed
            )
        # Such a row differs from its task's only in the thesis's search.
        if row.changes:
            return
        if "default" in self.parts:
            yield search("default", preset("default", generations=self.generations), runs, self.seed)
        if "rivals" in self.parts:
            for name, (detector, _) in row.rivals.items():
                yield rival(name, [detector], False)
                yield rival(f"{name} tuned", [detector, *CANDIDATES[name]], True)
            yield rival("neighbours tuned", CANDIDATES["neighbours"], True)
            yield rival("coin", CANDIDATES["coin"], False)
        for name in CLASSIFIERS if "classifiers" in self.parts else ():
            yield name, {"runs": runs}, partial(methods.classifier, name, splits(runs), self.seed)
        if "label_free" in self.parts:
            yield "label_free", {"fits": self.fits}, lambda: methods.label_free(splits(self.fits), self.seed)
        if "options" in self.parts and not is_ecg:
            for name, changes in OPTIONS.items():
                settings = preset("default", generations=self.option_generations, **changes)
                # On other data than the main tables, since these results decide what the default is.
                yield search(name, settings, self.option_runs, self.seed + 1)


def _timed(measure: Callable[[], Result]) -> Result:
    started = time.process_time()
    return measure() | {"cpu_seconds": time.process_time() - started}
