"""The time and memory of ``neuroevo scan`` as a file of one channel grows. Run it on a quiet machine."""

import resource
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from neuroevo.bench.results import Table
from neuroevo.bench.series.study import SeriesRun
from neuroevo.bench.speed.commands import NEUROEVO, watch

ROWS = (125_000, 250_000, 500_000, 1_000_000)
SEASON = 1440


def measure(study: SeriesRun) -> dict[str, Table]:
    with tempfile.TemporaryDirectory() as name:
        folder, with_report = Path(name), ["--report", f"{name}/report.html"]
        _scanned(folder, 3 * SEASON, study.effort, with_report)  # fills the cache of compiled code
        table = [_scanned(folder, rows, study.effort, []) for rows in ROWS[: study.most_files]]
        table.append(_scanned(folder, table[-1]["rows"], study.effort, with_report))
    return {"scan of a CSV file with times, in a new process with its imports": table}


def _scanned(folder: Path, rows: int, effort: float, flags: list[str]) -> dict:
    """A daily swing with noise, read each minute."""
    readings = np.sin(2 * np.pi * np.arange(rows) / SEASON) + np.random.default_rng(0).normal(0, 0.1, rows)
    times = pd.date_range("2024-01-01", periods=rows, freq="min", name="time")
    pd.Series(readings.round(4), times, name="flow").to_csv(path := folder / "rows.csv")
    before = _seconds_of_children()
    seconds, peak = watch(
        [*NEUROEVO, "scan", str(path), "--out", f"{folder}/scores.csv", *flags, f"effort={effort}"]
    )
    return {
        "rows": rows,
        "report": "yes" if flags else "no",
        "seconds": seconds,
        "CPU seconds": _seconds_of_children() - before,
        "peak GB": peak,
    }


def _seconds_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
