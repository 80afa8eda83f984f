"""The time and memory of ``neuroevo learn``, as a whole command."""

import numpy as np
import pandas as pd

from neuroevo.bench.results import Table
from neuroevo.bench.series.study import SeriesRun
from neuroevo.bench.series.thresholds import autoregressive
from neuroevo.bench.speed.commands import NEUROEVO, watch

TRAINING, ROWS, CHANNELS, INCIDENTS = 10_000, 100_000, 8, 10


def of_learning(study: SeriesRun) -> dict[str, Table]:
    folder, random = study.log.path.parent, np.random.default_rng(0)
    rows = autoregressive(random, TRAINING + ROWS, CHANNELS, 0.9)
    starts = np.linspace(0, ROWS, INCIDENTS + 2).astype(int)[1:-1]
    for start in TRAINING + starts:
        rows[start : start + 50, random.integers(CHANNELS)] += 2 * random.standard_normal(50)
    study.fit(rows[:TRAINING], 0).save(folder / "before.safetensors")
    pd.DataFrame(rows[TRAINING:]).to_csv(folder / "new.csv", index=False, header=False)
    pd.DataFrame({"start": starts, "end": starts + 49}).to_csv(folder / "incidents.csv", index=False)
    before, new, incidents, after = (
        str(folder / name) for name in ("before.safetensors", "new.csv", "incidents.csv", "after.safetensors")
    )
    seconds, peak = watch([*NEUROEVO, "learn", before, new, "--incidents", incidents, "--out", after])
    return {f"learn on {ROWS:,} rows of {CHANNELS} channels": [{"seconds": seconds, "peak GB": peak}]}
