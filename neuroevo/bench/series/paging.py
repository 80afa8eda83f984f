"""Alarms as a person is paged by them: on labelled series, against a budget, and over a long healthy run."""

import warnings
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from neuroevo.bench.results import Table
from neuroevo.bench.series.study import SeriesRun, means, quietly
from neuroevo.bench.series.thresholds import autoregressive
from neuroevo.detectors.alarms.episodes import KINDS, MISSING
from neuroevo.detectors.alarms.thresholds import LARGEST_DEFAULT
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.metrics.incidents import LEEWAY, incidents_in, rows_in_alarm, tally
from neuroevo.tasks.series_sets import LabelledSeries, packed_collections, read_turbine

TRAINING_ROWS, TEST_ROWS, HEALTHY_ROWS, PIECE_ROWS = 5000, 200_000, 10_000_000, 100_000
# An event is power under this share of the maker's curve, where that is over so many kW. One that lasts an
# hour is an incident.
LOW_SHARE, LEAST_CURVE, HOUR, ROWS_AN_HOUR = 0.6, 500, pd.Timedelta("1h"), 6
TURBINE_SETTINGS: dict[str, dict[str, Any]] = {
    "none": {},
    "causes named": {"causes": ["wind", "direction"], "direction": {"power": "low"}},
}
BUDGETS = (1000, 10_000, None)
STEADY: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "seasonal": lambda r, rows: np.sin(2 * np.pi * np.arange(rows) / 50) + 0.1 * r.standard_normal(rows),
    "autocorrelated": lambda r, rows: autoregressive(r, rows, 1, 0.95)[:, 0],
    "heavy-tailed": lambda r, rows: r.standard_t(3, rows),
    "sparse counts": lambda r, rows: r.poisson(0.1, rows).astype(float),
    "on/off": lambda r, rows: 10 * (np.cumsum(r.random(rows) < 1 / 80) % 2) + 0.2 * r.standard_normal(rows),
}


def on_incidents(study: SeriesRun) -> dict[str, Table]:
    def measure(series: LabelledSeries, seed: int) -> dict[str, float]:
        first, labels, leeway = series.training, series.labels[series.training :], LEEWAY["series"]
        stream = study.fit(series.rows[:first], seed).stream()
        flags = stream.score(series.rows).flags[first:]
        spans = [
            (max(alarm.start - first, 0), alarm.end + 1 - first)
            for alarm in stream.alarms()
            if alarm.end >= first
        ]
        alarms = np.array(spans, int).reshape(-1, 2)
        found = tally(incidents_in(labels, leeway), alarms, len(labels), leeway)
        return {
            "incident F1": found.f1,
            "incidents found": found.found / len(found.delays),
            "false in 10,000 rows": 1e4 * found.false / len(labels),
            "normal rows in an alarm": float(rows_in_alarm(alarms, len(labels))[~labels].mean()),
            "normal rows flagged": float(flags[~labels].mean()),
        }

    rows = [
        {"collection": name} | result
        for name in packed_collections()
        for series in study.files(name)
        for result in study.over_seeds(f"alarms/{series.name}", partial(measure, series))
    ]
    table = pd.DataFrame(rows).groupby("collection").mean()
    table.loc["mean"] = table.mean()
    return {"Alarms": table.reset_index().to_dict("records")}


def on_a_turbine(study: SeriesRun) -> dict[str, Table]:
    """It is fitted on March to June, and watches January and February. It never sees the maker's curve."""
    table = read_turbine()
    training, later = table[table["time"].dt.month >= 3], table[table["time"].dt.month < 3]
    low = later["time"][(later["curve"] > LEAST_CURVE) & (later["power"] < LOW_SHARE * later["curve"])]
    events = low.groupby((low.diff() > 3 * HOUR).cumsum()).agg(start="min", end="max", rows="size")

    def measure(settings: dict[str, Any], seed: int) -> dict[str, int]:
        detector = NoveltyDetector(effort=study.effort, random_state=seed, **settings)
        with quietly():
            alarms = detector.fit(training.drop(columns="curve")).alarms(later.drop(columns="curve"))
        starts = [alarm.start for alarm in alarms if alarm.kind != KINDS[MISSING]]
        opens = later["time"].to_numpy()[starts][:, None]
        is_near = ((events["start"] - 3 * HOUR).to_numpy() <= opens) & (
            opens <= (events["end"] + HOUR).to_numpy()
        )
        is_found = is_near.any(0)[events["rows"] >= ROWS_AN_HOUR]
        unrelated = int((~is_near.any(1)).sum())
        return {"incidents": len(is_found), "found": int(is_found.sum()), "unrelated alarms": unrelated}

    return {
        "A wind turbine's stoppages and curtailments": [
            {"settings": name} | means(study.over_seeds(f"turbine/{name}", partial(measure, settings)))
            for name, settings in TURBINE_SETTINGS.items()
        ]
    }


def against_budgets(study: SeriesRun) -> dict[str, Table]:
    def measure(kind: str, seed: int) -> list[float]:
        rows = STEADY[kind](np.random.default_rng(seed), TRAINING_ROWS + TEST_ROWS)
        detector = study.fit(rows[:TRAINING_ROWS], seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            counts = [len(detector.alarms(rows[TRAINING_ROWS:], budget)) for budget in BUDGETS]
        return [count * (b or LARGEST_DEFAULT) / TEST_ROWS for count, b in zip(counts, BUDGETS, strict=True)]

    table: Table = []
    for kind in STEADY:
        ratios = zip(
            *study.over_seeds(f"budget/{kind}", partial(measure, kind), study.stationary_seeds), strict=True
        )
        names = (f"1/{budget} rows" if budget else "the default" for budget in BUDGETS)
        table.append({"data": kind} | dict(zip(names, map(fmean, ratios), strict=True)))
    return {f"False alarms over the budget, in {study.stationary_seeds} runs of {TEST_ROWS:,} rows": table}


def long_runs(study: SeriesRun) -> dict[str, Table]:
    def measure(kind: str, adapt: bool, seed: int) -> dict[str, float]:
        rows = STEADY[kind](np.random.default_rng(seed), TRAINING_ROWS + HEALTHY_ROWS)[:, None]
        stream = study.fit(rows[:TRAINING_ROWS], seed).stream(adapt)
        shares = [
            stream.score(piece).flags.mean()
            for piece in np.split(rows[TRAINING_ROWS:], HEALTHY_ROWS // PIECE_ROWS)
        ]
        alarms = stream.alarms()
        return {
            "alarms": len(alarms),
            "longest, rows": max((alarm.end - alarm.start + 1 for alarm in alarms), default=0),
            "rows flagged": float(np.mean(shares)),
            f"in the worst {PIECE_ROWS:,}": float(max(shares)),
        }

    table = [
        {"data": kind, "adapt": adapt}
        | study.over_seeds(f"long/{kind}/{adapt}", partial(measure, kind, adapt), 1)[0]
        for kind in STEADY
        for adapt in (False, True)
    ]
    return {f"{HEALTHY_ROWS:,} healthy rows": table}
