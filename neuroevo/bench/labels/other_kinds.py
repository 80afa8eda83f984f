"""Taught one kind of generated fault, does it still page for the others?"""

from collections.abc import Callable
from functools import partial

import numpy as np

from neuroevo.bench.results import Table
from neuroevo.bench.series.study import SeriesRun
from neuroevo.bench.series.thresholds import autoregressive
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.metrics.incidents import LEEWAY, incidents_in, tally

ROWS, FAULTS, FAULT_ROWS, REPEATS = 8000, 8, 30, 3
# Each changes a stretch of one channel, by a size from 0.3, which is hard to see, to 1.
KINDS: dict[str, Callable[[np.ndarray, float, np.random.Generator], np.ndarray]] = {
    "spike": lambda readings, size, _: readings + 4 * size * (np.arange(len(readings)) == len(readings) // 2),
    "shift": lambda readings, size, _: readings + size,
    "noise": lambda readings, size, random: readings + 0.6 * size * random.standard_normal(len(readings)),
    "dropout": lambda readings, size, _: readings * (1 - size),
    "ramp": lambda readings, size, _: readings - 2 * size * np.linspace(0, 1, len(readings)),
}


def plant(kind: str | None, seed: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """A season, a load and a response to both, and the labels of its faults."""
    random, labels = np.random.default_rng(seed), np.zeros(ROWS, bool)
    season, load = np.sin(2 * np.pi * np.arange(ROWS) / 50), autoregressive(random, ROWS, 1, 0.9)[:, 0]
    rows = np.column_stack([season, load, (season + load) / 1.2]) + 0.1 * random.standard_normal((ROWS, 3))
    for slot in np.array_split(np.arange(ROWS), FAULTS) if kind else ():
        faulty, channel = random.choice(slot[400:-200]) + np.arange(FAULT_ROWS), random.integers(3)
        rows[faulty, channel], labels[faulty] = (
            KINDS[str(kind)](rows[faulty, channel], random.uniform(0.3, 1), random),
            True,
        )
    return rows, labels


def _counts(detector: NoveltyDetector, seed: int) -> dict[str, list[int]]:
    counts = {}
    for at, kind in enumerate(KINDS):
        rows, labels = plant(kind, [seed, 1, at])
        stream = detector.stream()
        stream.score(rows)
        result = tally(incidents_in(labels, LEEWAY["series"]), stream.spans(), ROWS, LEEWAY["series"])
        counts[kind] = [result.found, result.false]
    return counts


def still_found(study: SeriesRun) -> dict[str, Table]:
    def measure(kind: str | None, seed: int) -> dict[str, list[int]]:
        return _counts(study.taught(*plant(kind, [seed, 0]), seed), seed)

    def totals(kind: str | None) -> dict[str, np.ndarray]:
        runs = study.over_seeds(f"other_kinds/{kind}", partial(measure, kind), REPEATS * study.seeds)
        return {name: np.sum([run[name] for run in runs], 0) for name in KINDS}

    plain, table = totals(None), Table()
    for kind in (None, *KINDS):
        taught, others = totals(kind), [name for name in KINDS if name != kind]
        share = sum(taught[name][0] for name in others) / max(sum(plain[name][0] for name in others), 1)
        table.append(
            {"taught": kind or "nothing"}
            | {name: int(taught[name][0]) for name in KINDS}
            | {"other kinds, as a share": float(share), "false alarms": int(np.sum([*taught.values()], 0)[1])}
        )
    return {f"Faults found, of {FAULTS * REPEATS * study.seeds} of each kind": table}
