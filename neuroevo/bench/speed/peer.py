"""neat-python on the reference workload. It has no plasticity, so a plastic synapse is one more link."""

import configparser
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neuroevo.bench.speed.workload import FIXED, HIDDEN, INPUTS, PLASTIC
from neuroevo.errors import require_library

neat: Any = require_library("neat", "neat-python")


def _step(total: float) -> float:
    return 1.0 if total > 0 else 0.0


def network(spec: dict[str, Any], recurrent: bool = False) -> Any:
    keys = {f"x{index}": -1 - index for index in range(spec["inputs"])}
    keys |= {name: index for index, name in enumerate(["y", *spec["neurons"]])}
    neurons = []
    for name in [*spec["neurons"], "y"]:
        into = [(s["from"], s.get("weight", 0.0)) for s in spec["synapses"] if s["to"] == name]
        bias = sum((weight for source, weight in into if source == "bias"), 0.0)
        links = [(keys[source], weight) for source, weight in into if source != "bias"]
        activation = neat.activations.identity_activation if name == "y" else _step
        neurons.append((keys[name], activation, neat.aggregations.sum_aggregation, bias, 1.0, links))
    kind = neat.nn.RecurrentNetwork if recurrent else neat.nn.FeedForwardNetwork
    return kind([-1 - index for index in range(spec["inputs"])], [0], neurons)


def population_of(sections: dict[str, dict[str, Any]], folder: Path) -> Any:
    """neat-python takes its settings only from a file."""
    parser, path = configparser.ConfigParser(), folder / "neat-python.ini"
    parser.read_dict(sections)
    with path.open("w") as file:
        parser.write(file)
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    return neat.Population(neat.Config(*kinds, str(path)))


def breeder(genomes: int, folder: Path) -> Callable[[], None]:
    """Breeds and speciates one generation of genomes of the workload's size, at the thesis's rates."""
    possible = INPUTS * HIDDEN + HIDDEN + INPUTS
    genome = {
        "num_inputs": INPUTS,
        "num_outputs": 1,
        "num_hidden": HIDDEN,
        "feed_forward": True,
        "initial_connection": f"partial_direct {(FIXED + PLASTIC) / possible}",
        "compatibility_disjoint_coefficient": 1.0,
        "compatibility_weight_coefficient": 0.4,
        "conn_add_prob": 0.05,
        "conn_delete_prob": 0.0,
        "node_add_prob": 0.03,
        "node_delete_prob": 0.0,
        "enabled_default": True,
        "enabled_mutate_rate": 0.0,
    }
    for name, only in (("activation", "relu"), ("aggregation", "sum")):
        genome |= {f"{name}_default": only, f"{name}_options": only, f"{name}_mutate_rate": 0.0}
    for name, moves in (("weight", 1), ("bias", 1), ("response", 0)):
        values = {"init_mean": 1 - moves, "init_stdev": 0.5 * moves, "min_value": -30, "max_value": 30}
        values |= {"mutate_rate": 0.72 * moves, "replace_rate": 0.08 * moves, "mutate_power": 0.3}
        genome |= {f"{name}_{key}": value for key, value in values.items()}
    ending = {"fitness_criterion": "max", "fitness_threshold": 2, "reset_on_extinction": False}
    population = population_of(
        {
            "NEAT": {"pop_size": genomes, "no_fitness_termination": True, "seed": 0} | ending,
            "DefaultGenome": genome,
            "DefaultSpeciesSet": {"compatibility_threshold": 4.0},
            "DefaultStagnation": {
                "species_fitness_func": "mean",
                "max_stagnation": 1000,
                "species_elitism": 1,
            },
            "DefaultReproduction": {"elitism": 1, "survival_threshold": 1.0, "min_species_size": 1},
        },
        folder,
    )

    def score_members(members: list[tuple[int, Any]], _: object) -> None:
        for _, member in members:
            member.fitness = random.random()

    return lambda: population.run(score_members, 1)
