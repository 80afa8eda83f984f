"""Breeding and speciation, against neat-python and against a generation's evaluation."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files

import numpy as np
import yaml

from neuroevo.bench.results import Table
from neuroevo.bench.speed import peer, workload
from neuroevo.bench.speed.timing import Bench, Job
from neuroevo.neat.search import Search

THESIS_POPULATION = 50


def grown_search(runs: int, population: int) -> tuple[Search, Callable[[], None]]:
    """A thesis search that drifted to the workload's number of synapses, and a call that breeds it once."""
    settings = yaml.safe_load((files("neuroevo.conf") / "search" / "thesis.yaml").read_text())
    search, rng = (
        Search(workload.INPUTS, 0, runs, **settings | {"population": population}),
        np.random.default_rng(0),
    )

    def breed() -> None:
        search.tell(rng.random(runs * population))

    def synapses() -> float:
        sizes = search.ask().sizes()
        return float((sizes["fixed"] + sizes["plastic"]).double().mean())

    while synapses() < workload.FIXED + workload.PLASTIC:
        breed()
    return search, breed


def measure(bench: Bench) -> Table:
    genomes, x = bench.networks // THESIS_POPULATION * THESIS_POPULATION, workload.reference_series()
    jobs, shapes = {("neat-python", "breed"): Job(peer.breeder(genomes, bench.folder), genomes)}, []
    for runs in (1, genomes // THESIS_POPULATION):
        search, breed = grown_search(runs, genomes // runs)
        shapes.append(f"{runs} × {genomes // runs}")
        jobs[shapes[-1], "breed"], jobs[shapes[-1], "compile"] = Job(breed, genomes), Job(search.ask, genomes)
        jobs[shapes[-1], "evaluate"] = Job(partial(search.ask(), x), genomes)
    seconds = bench.seconds_per_unit(jobs)

    def row(shape: str) -> dict[str, object]:
        breed, compiling, evaluate = (seconds[shape, stage] for stage in ("breed", "compile", "evaluate"))
        return {
            "runs × population": shape,
            "µs a genome to breed": 1e6 * breed,
            "neat-python's": 1e6 * seconds["neat-python", "breed"],
            "× neat-python": seconds["neat-python", "breed"] / breed,
            "µs to compile": 1e6 * compiling,
            "µs to evaluate": 1e6 * evaluate,
            "breeding's share of a generation": breed / (breed + compiling + evaluate),
        }

    return [row(shape) for shape in shapes]
