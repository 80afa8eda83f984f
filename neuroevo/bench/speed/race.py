"""Whole generations and kernels, each in a process of its own, in turn with any other version's."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import neuroevo
from neuroevo.bench.results import Table
from neuroevo.bench.speed import trials
from neuroevo.bench.speed.timing import Bench


def measure(bench: Bench) -> Table:
    """A race has twice the suite's networks, and each repeat has a seed of its own."""
    homes = {"ours": Path(neuroevo.__file__).parents[1]} | (
        {"baseline": bench.baseline} if bench.baseline else {}
    )
    rows = []
    for name in trials.TRIALS:
        runs = [
            {side: _trial(home, name, 2 * bench.networks, seed) for side, home in homes.items()}
            for seed in range(bench.repeats)
        ]
        for figure in runs[0]["ours"]:
            medians = {side: statistics.median(run[side][figure] for run in runs) for side in homes}
            if bench.baseline:
                medians["ratio"] = medians["baseline"] / (medians["ours"] or float("nan"))
            rows.append(
                {"job": name, "figure": figure} | {key: f"{median:.3g}" for key, median in medians.items()}
            )
    return rows


def _trial(home: Path, name: str, networks: int, seed: int) -> trials.Figures:
    command = [sys.executable, "-P", trials.__file__, name, str(networks), str(seed)]
    environment = os.environ | {"PYTHONPATH": str(home)}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
