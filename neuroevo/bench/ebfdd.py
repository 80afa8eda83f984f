"""``suite=ebfdd``: kernel networks against five other detectors, their extensions, and their cost."""

from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from neuroevo.bench.ebfdd_cases import CASES
from neuroevo.bench.ebfdd_speed import measure_speed
from neuroevo.bench.ebfdd_uci import Comparison
from neuroevo.bench.results import ResultLog, Table, report
from neuroevo.errors import require_between, require_some_of
from neuroevo.models.ebfdd.recipe import PRESETS
from neuroevo.tasks.uci import SOURCES

PARTS = ("uci", "cases", "speed")
CASE_SEEDS = 5
QUICK_ROUNDS = 1
QUICK_ROWS = 300


@dataclass
class EBFDDSuite:
    """conf/suite/ebfdd.yaml explains each setting."""

    parts: list[str] = field(default_factory=lambda: list(PARTS))
    data_sets: list[str] = field(default_factory=lambda: list(SOURCES))
    rounds: int = 10
    max_rows: int = 5000
    quick: bool = False

    def __post_init__(self) -> None:
        require_some_of("parts", self.parts, PARTS)
        require_some_of("data_sets", self.data_sets, SOURCES)
        require_between("rounds", self.rounds, 1)
        require_between("max_rows", self.max_rows, 10)

    def run(self, folder: Path) -> None:
        rounds, max_rows = (QUICK_ROUNDS, QUICK_ROWS) if self.quick else (self.rounds, self.max_rows)
        recipes = {name: asdict(recipe) for name, recipe in PRESETS.items()}
        log = ResultLog(folder / "results.json", {"rounds": rounds, "max_rows": max_rows, **recipes})
        if "uci" in self.parts:
            comparison = Comparison(log, self.data_sets, rounds, max_rows, grid=not self.quick)
            comparison.write_scenarios(folder / "scenarios.csv")
            report(folder / "uci.md", comparison.tables(), digits=4)
        if "cases" in self.parts:
            seeds = min(rounds, CASE_SEEDS)
            report(folder / "cases.md", {f"Mean AUC over {seeds} seeds": _case_table(log, seeds)}, digits=4)
        if "speed" in self.parts and not self.quick:
            report(folder / "speed.md", {"Time and memory on one core": measure_speed()}, digits=4)


def _case_table(log: ResultLog, seeds: int) -> Table:
    table = []
    for name, case in tqdm(CASES.items(), desc="cases", disable=None):
        results = [log.get(f"{name}/{seed}", partial(case, seed)) for seed in range(seeds)]
        for model in results[0]:
            aucs = [result[model] for result in results]
            table.append({"case": name, "model": model, "AUC": fmean(aucs), "worst seed": min(aucs)})
    return table
