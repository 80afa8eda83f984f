"""Each solver gives the generation in which it solved the problem, or None."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from neuroevo.bench.control.problems import ControlProblem, Plant
from neuroevo.bench.speed.peer import neat, population_of
from neuroevo.models import DPCPopulation
from neuroevo.neat.search import Search

POPULATION = 150
Solver = Callable[[ControlProblem, int, int, Path], int | None]
Policy = Callable[[np.ndarray, np.ndarray], np.ndarray]


def balance(plant: Plant, carts: int, fresh_policy: Callable[[], Policy]) -> np.ndarray:
    """The share of its steps that each cart stays up."""
    lives = np.zeros(carts)
    for start in range(plant.starts):
        (states, seen), up, act = plant.start(carts, start), np.ones(carts, bool), fresh_policy()
        for _ in range(plant.steps):
            if not plant.push(states, act(seen, up), seen, up, lives):
                break
    return lives / (plant.starts * plant.steps)


def ours(problem: ControlProblem, seed: int, generations: int, folder: Path) -> int | None:
    """With no setting but the problem's shape."""
    outputs = problem.outputs if problem.outputs > 1 else None
    search = Search(problem.inputs, seed, outputs=outputs, recurrent=problem.recurrent)
    for generation in range(1, generations + 1):
        fitness, is_right = _score(problem, search.ask())
        if is_right.any():
            return generation
        search.tell(fitness)
    return None


def _score(problem: ControlProblem, population: DPCPopulation) -> tuple[np.ndarray, np.ndarray]:
    if problem.plant:
        fitness = balance(problem.plant, len(population), lambda: population.stepper(adapt=False).step)
        return fitness, fitness == 1
    y, _ = population(torch.from_numpy(problem.x), adapt=False)
    return problem.score(y.numpy().reshape(*y.shape[:2], -1))


def neat_python(problem: ControlProblem, seed: int, generations: int, folder: Path) -> int | None:
    population, solved = population_of(_sections(problem, seed), folder), []
    kind = neat.nn.RecurrentNetwork if problem.recurrent else neat.nn.FeedForwardNetwork

    def score_members(members: list[tuple[int, Any]], config: Any) -> None:
        networks = [kind.create(member, config) for _, member in members]
        if problem.plant:
            steps = problem.plant.steps * problem.plant.starts
            fitness = steps * np.concatenate([_balance_one(problem.plant, network) for network in networks])
            solved.append(fitness.max() == steps)
        else:
            assert problem.x is not None
            rows = problem.x.tolist()
            fitness, right = problem.score(
                np.array([[network.activate(row) for row in rows] for network in networks])
            )
            solved.append(right.any())
        for (_, member), score in zip(members, fitness.tolist(), strict=True):
            member.fitness = score

    for generation in range(1, generations + 1):
        population.run(score_members, 1)
        if solved[-1]:
            return generation
    return None


def _balance_one(plant: Plant, network: Any) -> np.ndarray:
    """Only plants with one start are given recurrent networks, so there is no memory to clear."""
    return balance(
        plant, 1, lambda: lambda seen, _: np.array([2 * network.activate(seen[0].tolist())[0] - 1])
    )


def _sections(problem: ControlProblem, seed: int) -> dict[str, dict[str, Any]]:
    """The rates of neat-python's own XOR example."""
    genome: dict[str, Any] = {"num_inputs": problem.inputs, "num_outputs": problem.outputs, "num_hidden": 0}
    genome |= {"feed_forward": not problem.recurrent, "initial_connection": "full_direct"}
    genome |= {"compatibility_disjoint_coefficient": 1.0, "compatibility_weight_coefficient": 0.5}
    genome |= {"conn_add_prob": 0.5, "conn_delete_prob": 0.5, "node_add_prob": 0.2, "node_delete_prob": 0.2}
    genome |= {"enabled_default": True, "enabled_mutate_rate": 0.01}
    for name, only in (("activation", "sigmoid"), ("aggregation", "sum")):
        genome |= {f"{name}_default": only, f"{name}_options": only, f"{name}_mutate_rate": 0.0}
    for name, rate in (("weight", 0.8), ("bias", 0.7), ("response", 0.0)):
        moves = float(rate > 0)
        values = {"init_mean": 1 - moves, "init_stdev": moves, "min_value": -30, "max_value": 30}
        values |= {"mutate_rate": rate, "replace_rate": 0.1 * moves, "mutate_power": 0.5}
        genome |= {f"{name}_{key}": value for key, value in values.items()}
    ending = {"fitness_criterion": "max", "fitness_threshold": 0, "no_fitness_termination": True}
    return {
        "NEAT": {"pop_size": POPULATION, "reset_on_extinction": True, "seed": seed} | ending,
        "DefaultGenome": genome,
        "DefaultSpeciesSet": {"compatibility_threshold": 3.0},
        "DefaultStagnation": {"species_fitness_func": "max", "max_stagnation": 20, "species_elitism": 2},
        "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2, "min_species_size": 2},
    }


SOLVERS: dict[str, Solver] = {"neuroevo": ours, "neat-python": neat_python}
