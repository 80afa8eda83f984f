"""``fit`` and ``score`` on files of noisy sine waves, and first runs, as whole commands."""

import shutil
import statistics
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from neuroevo.bench.results import Table
from neuroevo.bench.speed.commands import NEUROEVO, watch
from neuroevo.bench.speed.timing import Bench
from neuroevo.tables.dataframe import read_table

# The sizes go with suite.networks, and these are for its default.
NETWORKS, LONG, WIDE, WIDEST = 5000, 1_000_000, 200, 2000


def _waves(folder: Path, rows: int, channels: int) -> str:
    phases = np.arange(rows)[:, None] / (8 + np.arange(channels) % 40)
    noise = np.random.default_rng(0).normal(0, 0.1, phases.shape)
    table = pd.DataFrame((np.sin(phases) + noise).round(4)).add_prefix("sensor ")
    table.insert(0, "time", pd.date_range("2024-01-01", periods=rows, freq="min"))
    table.to_csv(path := folder / f"{rows}x{channels}.csv", index=False)
    return str(path)


def measure(bench: Bench) -> Table:
    folder, share, table = bench.folder / "everyday", min(bench.networks / NETWORKS, 1), Table()
    folder.mkdir(exist_ok=True)
    detector, wide, out = (str(folder / name) for name in ("8.safetensors", "wide.safetensors", "out.csv"))

    def note(name: str, *arguments: str, repeats: int = 1, cache: Path | None = None) -> None:
        timings = [watch([*NEUROEVO, *arguments], cache=cache) for _ in range(repeats)]
        seconds, peaks = zip(*timings, strict=True)
        table.append({"command": name, "seconds": statistics.median(seconds), "peak GB": max(peaks)})

    fit = "fit", _waves(folder, 10_000, 8), "--out", detector
    note("fit 10,000 × 8", *fit, repeats=bench.repeats)
    for channels in (round(share * WIDE), round(share * WIDEST)):
        note(f"fit 3,000 × {channels:,}", "fit", _waves(folder, 3000, channels), "--out", wide)
    for rows in (100, round(share * LONG / 10), round(share * LONG)):
        path = _waves(folder, rows, 8)
        note(f"score {rows:,} × 8", "score", detector, path, "--out", out, repeats=bench.repeats)
    calls: dict[str, Callable[[], object]] = {
        "pandas reads and writes that file": lambda: pd.read_csv(path).to_csv(out, index=False),
        "pandas.read_csv": lambda: pd.read_csv(path),
        "read_table": lambda: read_table(path),
    }
    # In turns, so that a busy spell falls on all of them.
    turns = [[timeit.timeit(call, number=1) for call in calls.values()] for _ in range(bench.repeats)]
    for name, seconds in zip(calls, np.median(turns, 0).tolist(), strict=True):
        table.append({"command": name, "seconds": seconds, "peak GB": ""})
    for state in ("nothing cached", "cached") if share == 1 else ():
        evolve = "evolve", "search.generations=2", f"hydra.run.dir='{folder / state}'"
        note(f"fit 10,000 × 8, {state}", *fit, cache=folder / "fit")
        note(f"evolve for 2 generations, {state}", *evolve, cache=folder / "evolve")
    shutil.rmtree(folder)
    return table
