"""Timing several things in turn, so that a change in the machine's load touches them alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch

Key = TypeVar("Key")


class Job(NamedTuple):
    work: Callable[[], object]
    units: int  # network steps or genomes
    threads: int = 1


class Bench(NamedTuple):
    networks: int
    repeats: int
    device: torch.device
    folder: Path
    baseline: Path | None = None

    def seconds_per_unit(self, jobs: Mapping[Key, Job]) -> dict[Key, float]:
        """Medians. Each timed call follows one that is not, which compiles and warms the caches."""
        timings: dict[Key, list[float]] = {key: [] for key in jobs}
        threads = torch.get_num_threads()
        try:
            for _ in range(self.repeats):
                for key, job in jobs.items():
                    torch.set_num_threads(job.threads)
                    self._seconds(job)
                    timings[key].append(self._seconds(job) / job.units)
        finally:
            torch.set_num_threads(threads)
        return {key: statistics.median(seconds) for key, seconds in timings.items()}

    def _seconds(self, job: Job) -> float:
        started = time.perf_counter()
        job.work()
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter() - started
