"""``suite=tables``: ``NoveltyDetector`` on ADBench's records, against PyOD's detectors."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from neuroevo.bench.results import ResultLog, report
from neuroevo.bench.series.study import OURS, fit_quietly, means
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.errors import require_between, require_library
from neuroevo.metrics.ranges import ranking_measures
from neuroevo.tasks.table_sets import read_adbench, split_table

PEERS = {"PyOD KNN": ("knn", "KNN"), "PyOD GMM": ("gmm", "GMM"), "PyOD IForest": ("iforest", "IForest")}
FALSE_ALARM_RATE = 0.01


@dataclass
class TablesSuite:
    """conf/suite/tables.yaml explains each setting."""

    seeds: int = 5

    def __post_init__(self) -> None:
        require_between("seeds", self.seeds, 1)

    def run(self, folder: Path) -> None:
        log, methods = ResultLog(folder / "results.json", {}), (OURS, *PEERS)
        results = {
            name: {
                method: means(
                    [
                        log.get(f"{method}/{name}/{seed}", partial(_measure, method, rows, labels, seed))
                        for seed in range(self.seeds)
                    ]
                )
                for method in methods
            }
            for name, (rows, labels) in tqdm(read_adbench().items(), "tables", disable=None)
        }
        summary = [
            {"method": method} | means([by_method[method] for by_method in results.values()])
            for method in methods
        ]
        by_table = [
            {"table": name} | {method: f"{r['AUROC']:.3f} / {r['AP']:.3f}" for method, r in by_method.items()}
            for name, by_method in results.items()
        ]
        report(folder / "tables.md", {f"Means over {self.seeds} splits": summary, "AUROC / AP": by_table})


def _measure(method: str, rows: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, float]:
    split = split_table(rows, labels, seed)
    if method == OURS:
        detector = fit_quietly(
            NoveltyDetector("records", FALSE_ALARM_RATE, random_state=seed), split.training
        )
    else:
        module, name = PEERS[method]
        seeded = {} if name == "KNN" else {"random_state": seed}
        peer = getattr(require_library(f"pyod.models.{module}", "pyod"), name)
        detector = peer(contamination=FALSE_ALARM_RATE, **seeded).fit(split.training)
    scores = detector.decision_function(split.test)
    flagged = float((scores[~split.labels] >= detector.threshold_).mean())
    return ranking_measures(split.labels, scores) | {"normal rows flagged": flagged}
