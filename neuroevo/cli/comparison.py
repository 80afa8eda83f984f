"""The one table that a sweep ends in."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from neuroevo.cli.console import printable
from neuroevo.evolve.folder import SUMMARY
from neuroevo.monitor.sinks import as_text
from neuroevo.reporting.files import write_csv

NAME = "comparison.csv"
MEASURES = (
    "test.fitness",
    "test.event_auroc",
    "test.pa",
    "size.hidden",
    "size.fixed",
    "size.plastic",
    "seconds",
)


def compare_jobs(folder: Path) -> None:
    """Each job's settings that differ from another's, and its figures on the test data."""
    records = sorted(folder.glob("**/.hydra/overrides.yaml"), key=lambda path: (len(str(path)), path))
    jobs = {path.parents[1]: yaml.safe_load(path.read_bytes()) or [] for path in records}
    figures = {home: _figures(home) for home in jobs}
    if not any(figures.values()):
        return
    shared = set.intersection(*map(set, jobs.values()))
    measures = [name for name in MEASURES if any(name in of_run for of_run in figures.values())]
    rows = [
        {
            "job": str(home.relative_to(folder)),
            "settings": as_text(" ".join(o for o in given if o not in shared)),
        }
        | {name: figures[home].get(name, "" if figures[home] else "failed") for name in measures}
        for home, given in jobs.items()
    ]
    write_csv(folder / NAME, rows)
    lines = [
        list(rows[0]),
        *([f"{c:.4g}" if isinstance(c, float) else str(c) for c in row.values()] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print("", *(printable("  ".join(map(str.ljust, line, widths)).rstrip()) for line in lines), sep="\n")
    print(f"\nSaved in {folder / NAME}")


def _figures(home: Path) -> dict[str, Any]:
    """Empty for a job that left no summary."""
    found: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        for group, part in json.loads((home / SUMMARY).read_bytes()).items():
            found |= (
                {f"{group}.{key}": part[key] for key in part} if isinstance(part, dict) else {group: part}
            )
    return {name: found[name] for name in MEASURES if name in found}
