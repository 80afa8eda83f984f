"""A card beside its host's cores: the kernels, whole commands, the race, and a profile of a generation.

``python -m neuroevo.bench.card`` prints each table as it is done. With ``--rehearse`` it needs no card.
"""

import argparse
import cProfile
import json
import pstats
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from neuroevo._runtime.device import hardware_name, resolve_device
from neuroevo.bench.results import Table, markdown_table
from neuroevo.bench.speed import workload
from neuroevo.bench.speed.timing import Bench, Job
from neuroevo.bench.speed.trials import Racer, curve
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.models.dpc.tensors import no_extras

CPU = torch.device("cpu")
DISTINCT, REPEATS, SEGMENT = 2000, 5, 50
# The CPU is not timed on more networks than this.
MOST_FOR_THE_CPU = 50_000
COMMANDS = (
    "task=mackey_glass",
    "task=mackey_glass search.population=10000 search.generations=30",
    "task=ecg search.generations=30",
    "search=thesis runs=100",
)
RACE_GENERATIONS = 60


def kernels(card: torch.device, counts: list[int]) -> Table:
    """Whole calls for peaks. Given extras that change nothing, plain networks take the C++ and not Triton."""
    x, specs = workload.reference_series(), workload.reference_specs(min(DISTINCT, max(counts)))
    segments = torch.arange(0, len(x), SEGMENT)[:, None] + torch.tensor([0, SEGMENT])
    plain = DPCPopulation.from_networks(map(DPCNetwork.from_dict, specs))
    kinds = {
        "reference, adapting": (plain, True),
        "reference, adapting, in C++": (
            DPCPopulation(plain._padded, plain.inputs, no_extras(plain._padded)),
            True,
        ),
        "reference, frozen": (plain, False),
    }
    for kind in ("fixed", "plastic"):
        looped = (DPCNetwork.from_dict(workload.with_loops(spec, kind == "plastic")) for spec in specs)
        kinds[f"{kind} loops"] = DPCPopulation.from_networks(looped), True
    bench, rows = Bench(0, REPEATS, card, Path()), []
    for name, (population, adapt) in kinds.items():
        for count in counts:
            jobs = {}
            for place, device in (("card", card), ("CPU", CPU))[: 1 + (count <= MOST_FOR_THE_CPU)]:
                networks = population._part(np.arange(count) % len(population)).to(device)
                call = partial(networks.peaks, x.to(device), segments.to(device), adapt=adapt)
                jobs[place] = Job(call, count * len(x), torch.get_num_threads())
            rates = {place: 1e-9 / each for place, each in bench.seconds_per_unit(jobs).items()}
            rows.append({"networks": name, "count": count, "card": np.nan, "CPU": np.nan} | rates)
    return rows


def commands(card: torch.device, more: list[str]) -> Table:
    rows = []
    for command in COMMANDS:
        _evolve([*command.split(), *more, f"device={card}", "search.generations=1"])  # fills the caches
        (on_card, _), (on_cpu, _), (left, taken) = (
            _evolve([*command.split(), *more, f"device={name}"]) for name in (card, "cpu", "auto")
        )
        is_quicker = (taken == "cuda") == (on_card < on_cpu)
        verdict = f"{taken}, the {'quicker' if is_quicker else 'SLOWER'}"
        rows.append({"evolve": command, "card": on_card, "CPU": on_cpu, "auto": left, "auto took": verdict})
    return rows


def _evolve(overrides: list[str]) -> tuple[float, str]:
    """Its seconds, and the back end that ran."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "neuroevo", "evolve", f"hydra.run.dir='{folder}'", *overrides]
        started, done = time.perf_counter(), subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode:
            raise RuntimeError(f"evolve {' '.join(overrides)} failed:\n{done.stdout}{done.stderr}")
        return seconds, json.loads(Path(folder, "summary.json").read_text())["platform"]["backend"]


def race(card: torch.device, population: int) -> Table:
    rows = []
    for name, settings in (("default", {}), ("tanh and sine", {"activations": ["linear", "tanh", "sine"]})):
        for place, device in (("card", card), ("CPU", CPU)):
            racer = Racer(curve, population, 0, device, **settings)
            seconds = np.median([racer.generation() for _ in range(RACE_GENERATIONS)], 0)
            ask, networks, errors, tell = (1e3 * seconds).tolist()
            times = {"ask": ask, "scoring": networks + errors, "tell": tell}
            rows.append({"activations": name, "on": place, **times, "whole": sum(times.values())})
    return rows


def profile(card: torch.device, population: int) -> None:
    generation = Racer(curve, population, device=card).generation
    generation()
    with cProfile.Profile() as profiler:
        for _ in range(RACE_GENERATIONS):
            generation()
    pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rehearse", action="store_true", help="tiny sizes, with the CPU in the card's place"
    )
    small = parser.parse_args().rehearse
    card, population = (CPU, 50) if small else (resolve_device("cuda"), 10_000)
    shorter = ["search.population=20", "search.generations=1", "runs=1"] if small else []
    print(f"{hardware_name(card)} beside {torch.get_num_threads()} threads of {hardware_name(CPU)}")
    for title, measure in {
        "Billions of network steps a second": partial(
            kernels, card, [20] if small else [5000, 50_000, 500_000]
        ),
        "Milliseconds a generation of the race": partial(race, card, population),
        "Seconds a command": partial(commands, card, shorter),
    }.items():
        print(f"\n## {title}\n\n{markdown_table(measure(), digits=2)}", flush=True)
    profile(card, population)


if __name__ == "__main__":
    main()
