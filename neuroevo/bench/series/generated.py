"""Generated series: Mackey-Glass without labels, and drift."""

from functools import partial
from statistics import fmean

import numpy as np

from neuroevo.bench.results import Table
from neuroevo.bench.rivals.series_detectors import window_neighbours
from neuroevo.bench.series.study import OURS, SeriesRun, means
from neuroevo.bench.series.thresholds import autoregressive
from neuroevo.metrics.ranges import ranking_measures
from neuroevo.tasks.mackey_glass import LAGS, TEST, generate

SERIES_PER_SEED = 5
DRIFT_TRAINING, DRIFT_TEST, DRIFT_EVENTS, EVENT_ROWS = 2000, 10_000, 10, 40
# The whole change in gain and in level, and the response's noise. The load's spread is 1.
DRIFTS = {
    "nothing": (0.0, 0.0, 0.1),
    "gain rises 25%": (0.25, 0.0, 0.03),
    "level rises by 4": (0.0, 4.0, 0.1),
    "gain falls 70%": (-0.7, 0.0, 0.1),
}


def mackey_glass(study: SeriesRun) -> dict[str, Table]:
    def measure(index: int) -> dict[str, float]:
        seed, number = divmod(index, SERIES_PER_SEED)
        series = generate(np.random.default_rng([seed, TEST, number]))
        scores = {OURS: study.fit(series.rows[: series.lead_in], seed).decision_function(series.rows)}
        for name, k in (("nearest neighbour", 1), ("5th neighbour", 5)):
            scores[f"{name}, window {len(LAGS)}"] = window_neighbours(
                series.rows, series.lead_in, len(LAGS), k
            )
        return {
            method: float(series.event_shares(method_scores).mean())
            for method, method_scores in scores.items()
        }

    results = study.over_seeds("mackey_glass", measure, study.seeds * SERIES_PER_SEED)
    table = [
        {
            "method": method,
            "event AUROC": fmean(r[method] for r in results),
            "worst series": min(r[method] for r in results),
        }
        for method in results[0]
    ]
    return {f"Mackey-Glass without labels, {len(results)} series": table}


def drifting_series(case: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and labels. A response follows a load and drifts after training. Events triple its noise."""
    random, rows = np.random.default_rng(seed), DRIFT_TRAINING + DRIFT_TEST
    progress = np.maximum(np.arange(rows) - DRIFT_TRAINING, 0) / DRIFT_TEST
    labels = np.zeros(rows, bool)
    for slot in np.array_split(np.arange(DRIFT_TRAINING, rows), DRIFT_EVENTS):
        labels[random.choice(slot[:-EVENT_ROWS]) + np.arange(EVENT_ROWS)] = True
    (gain, level, noise), load = DRIFTS[case], autoregressive(random, rows, 1, 0.5)[:, 0]
    response = load * (1 + gain * progress) + level * progress
    return np.column_stack([load, response + noise * (1 + 2 * labels) * random.standard_normal(rows)]), labels


def drift(study: SeriesRun) -> dict[str, Table]:
    def measure(case: str, adapt: bool, seed: int) -> dict[str, float]:
        rows, labels = drifting_series(case, seed)
        detector = study.fit(rows[:DRIFT_TRAINING], seed).set_params(adapt=adapt)
        scores, labels = detector.decision_function(rows)[DRIFT_TRAINING:], labels[DRIFT_TRAINING:]
        flagged = scores >= detector.threshold_
        shares = {
            "normal rows flagged": flagged[~labels].mean(),
            "event rows flagged": flagged[labels].mean(),
        }
        return ranking_measures(labels, scores) | shares

    table = [
        {"what drifts": case, "detector": name}
        | means(study.over_seeds(f"drift/{case}/{name}", partial(measure, case, adapt)))
        for case in DRIFTS
        for name, adapt in (("frozen", False), ("adapt=True", True))
    ]
    return {"Drift": table}
