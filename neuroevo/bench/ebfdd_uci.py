"""The UCI comparison: every method in every scenario, and the tables that sum it up."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import rankdata
from tqdm import tqdm

from neuroevo.bench.ebfdd_cases import REPAIR
from neuroevo.bench.ebfdd_methods import GRIDS, NETWORKS, Setting, label, measure
from neuroevo.bench.results import ResultLog, Table
from neuroevo.reporting.files import write_csv
from neuroevo.tasks.uci import load_uci
from neuroevo.tasks.uci_scenarios import Scenario, scenarios, split

CHOICE_FAMILY = "one-vs-all"
# Settings in which gradient training has something to mend. They run on the choice family only.
TRAINING_TRIALS: list[tuple[str, Setting]] = [
    ("EBFDD", {"kernels": 3, "shrinkage": 1, "learning_rate": 0.01, "weight_decay": 1, "steps": 100}),
    ("EBFDD", REPAIR),
    ("EBFDD", {"preset": "authors"}),
    ("RBFDD", {"preset": "authors"}),
]


class Comparison:
    """Mean AUCs by scenario, method and setting."""

    def __init__(
        self, log: ResultLog, data_sets: Sequence[str], rounds: int, max_rows: int, grid: bool
    ) -> None:
        self.grids = {method: settings if grid else settings[:1] for method, settings in GRIDS.items()}
        self.trials = TRAINING_TRIALS if grid else TRAINING_TRIALS[:1]
        self.results: dict[tuple[Scenario, str, str], dict[str, list[float]]] = {}
        data = {name: load_uci(name) for name in data_sets}
        self.scenarios = [scenario for name in data for scenario in scenarios(name, data[name])]
        for scenario in tqdm(self.scenarios, desc="scenarios", disable=None):
            splits = [
                split(data[scenario.data_set], scenario.normal, seed, max_rows) for seed in range(rounds)
            ]
            jobs = [(method, setting) for method, settings in self.grids.items() for setting in settings]
            for method, setting in jobs + (self.trials if scenario.family == CHOICE_FAMILY else []):
                key = f"{scenario.name}/{method}/{label(setting)}"
                self.results[scenario, method, label(setting)] = log.get(
                    key, partial(measure, method, setting, splits)
                )
        self.choice = [scenario for scenario in self.scenarios if scenario.family == CHOICE_FAMILY]

    def aucs(self, among: Sequence[Scenario], method: str, setting: Setting, when: str = "auc") -> np.ndarray:
        return np.array([np.mean(self.results[scenario, method, label(setting)][when]) for scenario in among])

    def fixed_setting(self, method: str) -> Setting:
        """A network's default. Another method gets the best of its grid on the one-vs-all scenarios."""
        if method in NETWORKS or not self.choice:
            return self.grids[method][0]
        return max(self.grids[method], key=lambda setting: self.aucs(self.choice, method, setting).mean())

    def fixed(self, among: Sequence[Scenario]) -> np.ndarray:
        """``[methods, scenarios]``."""
        return np.array([self.aucs(among, method, self.fixed_setting(method)) for method in self.grids])

    def best_on_test(self, among: Sequence[Scenario]) -> np.ndarray:
        return np.array(
            [
                np.max([self.aucs(among, method, each) for each in grid], axis=0)
                for method, grid in self.grids.items()
            ]
        )

    def groups(self) -> dict[str, list[Scenario]]:
        groups = {
            CHOICE_FAMILY: self.choice,
            "all others": [s for s in self.scenarios if s not in self.choice],
        }
        for family in ("all-vs-one", "difficult", "binary"):
            groups[family] = [scenario for scenario in self.scenarios if scenario.family == family]
        return {f"{name} ({len(members)})": members for name, members in groups.items() if members}

    def tables(self) -> dict[str, Table]:
        fixed: Table = [{"method": m, "setting": label(self.fixed_setting(m))} for m in self.grids]
        best: Table = [{"method": method} for method in self.grids]
        for name, members in self.groups().items():
            for table, aucs in (fixed, self.fixed(members)), (best, self.best_on_test(members)):
                ranks = rankdata(-aucs, axis=0).mean(axis=1)
                for row, auc, rank in zip(table, aucs.mean(axis=1), ranks, strict=True):
                    row[name] = f"{auc:.4f} / {rank:.2f}"
        return {
            "One fixed setting: mean AUC / average rank": fixed,
            "Best setting on test: mean AUC / average rank": best,
            "Mean AUC before and after gradient training": self._training_table(),
        }

    def write_scenarios(self, path: Path) -> None:
        rows = [
            {
                "scenario": scenario.name,
                "family": scenario.family,
                "method": method,
                "setting": setting,
                "auc": np.mean(result["auc"]),
                "auc_std": np.std(result["auc"]),
                "auc_before_training": np.mean(result["before"]) if "before" in result else None,
            }
            for (scenario, method, setting), result in self.results.items()
        ]
        write_csv(path, rows)

    def _training_table(self) -> Table:
        groups = self.groups()
        cases: list[tuple[str, Setting, str]] = [
            (method, {}, name) for method in NETWORKS for name in list(groups)[:2]
        ]
        if self.choice:
            cases += [(method, setting, next(iter(groups))) for method, setting in self.trials]
        table = []
        for method, setting, name in cases:
            before, after = (self.aucs(groups[name], method, setting, when) for when in ("before", "auc"))
            table.append(
                {
                    "model": method,
                    "setting": label(setting),
                    "scenarios": name,
                    "before": before.mean(),
                    "after": after.mean(),
                    "better in": int((after > before).sum()),
                }
            )
        return table
