"""ADBench's tables, with up to ten of their anomalies labelled."""

from functools import partial

import numpy as np
from sklearn.metrics import average_precision_score

from neuroevo.bench.results import Table
from neuroevo.bench.rivals.supervised import boosting, logistic
from neuroevo.bench.series.study import SeriesRun, means
from neuroevo.tasks.table_sets import read_adbench, split_table

MOST_LABELLED, SPLITS = 10, 3


def from_ten_records(study: SeriesRun) -> dict[str, Table]:
    def measure(rows: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, float]:
        normal, test, truth = split_table(rows, labels, seed)
        told = np.random.default_rng(seed).permutation(np.flatnonzero(truth))[
            : min(truth.sum() // 2, MOST_LABELLED)
        ]
        x, later = np.concatenate([normal, test[told]]), np.delete(test, told, 0)
        y, scale = np.arange(len(x)) >= len(normal), np.where(np.ptp(normal, 0) > 0, normal.std(0), 1)
        scores = {
            "no labels": study.fit(normal, seed, kind="records").decision_function(later),
            "NoveltyDetector": study.taught(x, y, seed, "records").decision_function(later),
            "logistic regression": logistic(x / scale, y, np.ones(len(x)))(later / scale),
            "gradient boosting": boosting(x, y, np.ones(len(x)))(later),
        }
        return {
            name: average_precision_score(np.delete(truth, told), method_scores)
            for name, method_scores in scores.items()
        }

    found = {
        name: means(study.over_seeds(f"records/{name}", partial(measure, *table), SPLITS * study.seeds))
        for name, table in [*read_adbench().items()][: study.most_files]
    }
    found["mean"] = means([*found.values()])
    return {
        "Average precision on the other rows": [{"table": name} | figures for name, figures in found.items()]
    }
