"""The jobs of the part ``race``. Run as a script, it times one of them and prints JSON.

It is also run against other versions of the package, so it uses only what every release has.
"""

import itertools
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from neuroevo import Search
from neuroevo.bench.speed import workload
from neuroevo.models import DPCNetwork, DPCPopulation

GENERATIONS, SPECIES = 100, 20
CPU = torch.device("cpu")
Problem = Callable[[], tuple[torch.Tensor, torch.Tensor]]
Figures = dict[str, float]


def xor() -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.tensor(list(itertools.product([0.0, 1.0], repeat=3)))
    return x, x.sum(1) % 2


def curve() -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, (workload.STEPS, 4))).float()
    a, b, c, d = x.T
    return x, (3 * a).sin() * b + c * c - d.abs() / 2


class Racer:
    """One search on a problem, a generation at a time."""

    def __init__(
        self, problem: Problem, networks: int, seed: int = 0, device: torch.device = CPU, **settings: Any
    ) -> None:
        self._x, self._wanted = (tensor.to(device) for tensor in problem())
        fixed: dict[str, Any] = {
            "population": networks,
            "species": SPECIES,
            "plastic_share": 0,
            "start_fixed": True,
        }
        self.search = Search(self._x.shape[1], seed, **fixed | settings)

    def generation(self) -> np.ndarray:
        """The seconds of ask, of the networks, of their errors, and of tell. The errors wait for a card."""
        times = [time.perf_counter()]
        population = self.search.ask()
        times.append(time.perf_counter())
        y, _ = (population if self._x.is_cpu else population.to(self._x.device))(self._x, adapt=False)
        times.append(time.perf_counter())
        fitness = -y.sub_(self._wanted).square_().mean(1).cpu()
        times.append(time.perf_counter())
        self.search.tell(fitness)
        return np.diff([*times, time.perf_counter()])


def race(problem: Problem, networks: int, seed: int, **settings: Any) -> Figures:
    """Milliseconds a generation, and the champion's mean squared error."""
    racer = Racer(problem, networks, seed, **settings)
    racer.generation()  # loads the compiled code
    ask, scoring, _, tell = 1e3 * np.mean([racer.generation() for _ in range(GENERATIONS)], 0)
    return {"ask and tell, ms": ask + tell, "scoring, ms": scoring, "error": -racer.search.champion_scores[0]}


def steps(change: Callable[[dict], dict], networks: int, seed: int) -> Figures:
    """On the reference workload's topologies, of which it takes a fifth as many."""
    specs, x = workload.reference_specs(networks // 5), workload.reference_series()
    population, seconds = (
        DPCPopulation.from_networks(DPCNetwork.from_dict(change(spec)) for spec in specs),
        [],
    )
    for _ in range(6):
        started = time.perf_counter()
        population(x)
        seconds.append(time.perf_counter() - started)
    return {"a network step, ns": 1e9 * float(np.median(seconds[1:])) / (len(specs) * len(x))}


def _smooth(spec: dict) -> dict:
    return spec | {"neurons": dict(zip(spec["neurons"], itertools.cycle(["tanh", "sine"])))}


TRIALS: dict[str, Callable[[int, int], Figures]] = {
    "race, XOR": partial(race, xor),
    "race, fitting": partial(race, curve),
    "race, fitting with tanh and sine": partial(race, curve, activations=["tanh", "sine"]),
    "reference workload": partial(steps, dict),
    "the same with tanh and sine": partial(steps, _smooth),
    "fixed loops": partial(steps, partial(workload.with_loops, plastic=False)),
    "plastic loops": partial(steps, partial(workload.with_loops, plastic=True)),
}

if __name__ == "__main__":
    print(json.dumps(TRIALS[sys.argv[1]](*map(int, sys.argv[2:]))))
