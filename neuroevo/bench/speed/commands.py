"""Whole commands, timed from outside: start-up, compiling, the default search and the thesis's study."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from neuroevo.bench.results import Table
from neuroevo.bench.speed.breeding import THESIS_POPULATION
from neuroevo.bench.speed.timing import Bench

NEUROEVO = (sys.executable, "-m", "neuroevo")


def watch(
    command: Sequence[str], until: bytes | None = None, cache: Path | None = None
) -> tuple[float, float]:
    """Seconds until the command ends or prints ``until``, and its peak memory in GB. For Linux."""
    started, output, peak = time.perf_counter(), b"", 0.0
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
    ) as child:
        assert child.stdout is not None
        while piece := os.read(child.stdout.fileno(), 4096):
            output, peak = output + piece, max(peak, _peak_memory(child.pid))
            if until and until in output:
                child.kill()
                return time.perf_counter() - started, peak
    if child.returncode or until:
        raise RuntimeError(f"{' '.join(command)} failed:\n{output.decode(errors='replace')}")
    return time.perf_counter() - started, peak


def _peak_memory(pid: int) -> float:
    # Not the exit's resource usage, which counts the memory of the process that started this one.
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


def measure(bench: Bench) -> Table:
    scratch, runs = bench.folder / "study", bench.networks // THESIS_POPULATION

    def evolve(*overrides: str, until: bytes | None = None) -> tuple[float, float]:
        shutil.rmtree(scratch, ignore_errors=True)
        return watch(
            [*NEUROEVO, "evolve", f"hydra.run.dir='{scratch}'", f"device={bench.device}", *overrides], until
        )

    evolve("search.generations=1")  # fills the cache of compiled code
    repeats = range(bench.repeats)
    timings = {
        "neuroevo --help": [watch([*NEUROEVO, "--help"]) for _ in repeats],
        "evolve, until the first generation is done": [evolve(until=b"champion") for _ in repeats],
        "evolve": [evolve() for _ in repeats],
        f"evolve search=thesis runs={runs}, once": [evolve("search=thesis", f"runs={runs}")],
        f"evolve search.population={2 * bench.networks}, once": [
            evolve(f"search.population={2 * bench.networks}")
        ],
    }
    return [
        {
            "command": name,
            "seconds": statistics.median(s for s, _ in each),
            "peak GB": max(gb for _, gb in each),
        }
        for name, each in timings.items()
    ]
