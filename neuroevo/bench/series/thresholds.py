"""What a detector that was asked for 1% of false alarms gives."""

from collections.abc import Callable
from functools import partial
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from neuroevo.bench.results import Table
from neuroevo.bench.series.study import SeriesRun, means
from neuroevo.metrics.incidents import rows_in_alarm
from neuroevo.tasks.series_sets import LabelledSeries, files_of, read_skab_file

TRAINING_ROWS, TEST_ROWS = 2000, 20_000
# SKAB has about a row a second.
ROWS_PER_DAY = 86_400
Random = np.random.Generator


def autoregressive(random: Random, rows: int, channels: int, memory: float) -> np.ndarray:
    """Of unit variance."""
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], random.standard_normal((rows, channels)), axis=0)


def _seasonal(random: Random, rows: int) -> np.ndarray:
    return np.sin(2 * np.pi * np.arange(rows) / 48)[:, None] + 0.2 * autoregressive(random, rows, 1, 0.5)


def _clusters(random: Random, rows: int) -> np.ndarray:
    return 3 * random.standard_normal((3, 5))[random.integers(3, size=rows)] + random.standard_normal(
        (rows, 5)
    )


STATIONARY: dict[tuple[str, str], Callable[[Random, int], np.ndarray]] = {
    ("series", "3 mixed AR(0.9) channels"): lambda r, rows: (
        autoregressive(r, rows, 3, 0.9) @ r.random((3, 3))
    ),
    ("series", "a season with noise"): _seasonal,
    ("series", "Student's t noise, 4 degrees"): lambda r, rows: r.standard_t(4, (rows, 1)),
    ("records", "3 clusters in 5 dimensions"): _clusters,
    ("records", "log-normal, 4 dimensions"): lambda r, rows: r.lognormal(size=(rows, 4)),
}


def on_stationary_data(study: SeriesRun) -> dict[str, Table]:
    def flagged_share(kind: str, name: str, seed: int) -> float:
        rows = STATIONARY[kind, name](np.random.default_rng(seed), TRAINING_ROWS + TEST_ROWS)
        return float(study.fit(rows[:TRAINING_ROWS], seed, kind=kind).predict(rows[TRAINING_ROWS:]).mean())

    table = []
    for kind, name in STATIONARY:
        shares = study.over_seeds(
            f"stationary/{name}", partial(flagged_share, kind, name), study.stationary_seeds
        )
        summary = {"mean": fmean(shares), "lowest": min(shares), "highest": max(shares)}
        table.append({"kind": kind, "data": name} | {key: f"{share:.2%}" for key, share in summary.items()})
    return {f"Unseen normal rows flagged, over {study.stationary_seeds} seeds": table}


def on_skab(study: SeriesRun) -> dict[str, Table]:
    files = study.files("skab")
    labels = np.concatenate([series.labels[series.training :] for series in files])
    faults = []
    for results in zip(
        *(study.over_seeds(f"flags/{series.name}", partial(_counts, study, series)) for series in files),
        strict=True,
    ):
        counts = {name: sum(result[name] for result in results) for name in results[0]}
        figures = {"alarms a day": counts["alarms"] * ROWS_PER_DAY / len(labels)}
        for name in ("flagged", "in an alarm"):
            hits, false = counts[f"faulty rows {name}"], counts[f"normal rows {name}"]
            figures |= {
                f"F1 of rows {name}": 2 * hits / (labels.sum() + hits + false),
                f"normal rows {name}": false / (~labels).sum(),
                f"faulty rows {name}": hits / labels.sum(),
            }
        faults.append(figures)
    calm = study.over_seeds("anomaly-free", partial(_anomaly_free, study))
    return {"SKAB's faults": _with_mean(faults), "SKAB's anomaly-free file, second half": _with_mean(calm)}


def _counts(study: SeriesRun, series: LabelledSeries, seed: int) -> dict[str, int]:
    detector, labels = study.fit(series.rows[: series.training], seed), series.labels[series.training :]
    stream, first = detector.stream(), series.training
    flags, alarms = stream.score(series.rows).flags, stream.spans()
    counts = {"alarms": int((alarms[:, 1] > first).sum())}
    for name, marked in {"flagged": flags, "in an alarm": rows_in_alarm(alarms, len(flags))}.items():
        counts[f"faulty rows {name}"] = int(marked[first:][labels].sum())
        counts[f"normal rows {name}"] = int(marked[first:][~labels].sum())
    return counts


def _anomaly_free(study: SeriesRun, seed: int) -> dict[str, float]:
    sensors = read_skab_file(files_of("skab", "anomaly-free/anomaly-free.csv")[0])[0]
    rows, half = sensors.to_numpy(float), len(sensors) // 2
    detector = study.fit(rows[:half], seed)
    days = (sensors.index[-1] - sensors.index[half]) / pd.Timedelta(days=1)
    return {
        "rows flagged": float(detector.predict(rows)[half:].mean()),
        "alarms a day": sum(alarm.end >= half for alarm in detector.alarms(rows)) / days,
    }


def _with_mean(results: list[dict[str, float]]) -> Table:
    return [{"seed": seed, **result} for seed, result in [*enumerate(results), ("mean", means(results))]]
