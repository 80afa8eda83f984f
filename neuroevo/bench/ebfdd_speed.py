"""Time and memory of the default EBFDD on one core, each workload in a process of its own."""

import statistics
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from neuroevo.models.ebfdd import EBFDD, fit_together
from neuroevo.tasks.uci import load_uci

REPEATS = 3
BATCHED_MODELS = 10


def measure_speed() -> list[dict[str, Any]]:
    rows = []
    for workload in _landsat, _skin:
        # A fork server's child has its own peak memory; a spawned one reports its parent's.
        with ProcessPoolExecutor(1, get_context("forkserver"), initializer=_use_one_core) as pool:
            rows += pool.submit(workload).result()
    return rows


def _use_one_core() -> None:
    # The first fit of a process imports scikit-learn and torch's optimisers, which is not timed.
    EBFDD.from_data(np.eye(10)).fit(np.eye(10))
    torch.set_num_threads(1)
    threadpool_limits(1)


def _landsat() -> list[dict[str, Any]]:
    data = load_uci("landsat")
    largest = data.rows[data.classes == 1]

    def models() -> list[EBFDD]:
        return [
            EBFDD.from_data(largest, preset="authors", seed=seed, epochs=5) for seed in range(BATCHED_MODELS)
        ]

    return [
        _timed("fit Landsat's largest class, float64", lambda: EBFDD.from_data(largest).fit(largest)),
        _timed("10 small models, one at a time", lambda: [model.fit(largest) for model in models()]),
        _timed("10 small models, fit_together", lambda: fit_together(models(), [largest] * BATCHED_MODELS)),
    ]


def _skin() -> list[dict[str, Any]]:
    rows = load_uci("skin").rows
    return [
        _timed("fit and score all of Skin, float64", lambda: EBFDD.from_data(rows).fit(rows).novelty(rows))
    ]


def _timed(workload: str, work: Callable[[], object]) -> dict[str, Any]:
    import resource  # Unix only

    seconds = statistics.median(timeit.repeat(work, number=1, repeat=REPEATS))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"workload": workload, "median seconds": seconds, "process peak MB": round(peak / 1e6)}
