"""The distance between genomes, and sorting a generation into species."""

import math

import numpy as np

from neuroevo._runtime.jit import hot, internal
from neuroevo.neat.genome import PEARSON, Genomes, compare, kind_of
from neuroevo.neat.settings import Rules

# Past this many times the target count, a misfit joins the nearest species, so that time stays linear.
SPECIES_LIMIT = 4


@hot
def distance(rules: Rules, first: Genomes, a: int, second: Genomes, b: int) -> float:
    """Genes that only one has are excess if newer than all of the other's, and otherwise disjoint."""
    total = 0.0
    for index in range(PEARSON):
        p, q = first.parameters[a, index], second.parameters[b, index]
        if rules.distances[index]:
            total += rules.distances[index] * abs(math.log(p / q) if rules.of["log_parameters"] else p - q)

    left, right = first.genes[a, : first.counts[a]], second.genes[b, : second.counts[b]]
    newest_left, newest_right = _newest(left), _newest(right)
    i = j = weights = 0
    difference = 0.0
    while i < len(left) or j < len(right):
        if i < len(left) and j < len(right):
            order = compare(left[i], right[j]["source"], right[j]["target"], kind_of(right[j]))
        else:
            order = -1 if i < len(left) else 1
        if order:
            excess = left[i]["born"] > newest_right if order < 0 else right[j]["born"] > newest_left
            total += rules.of["excess_distance"] if excess else rules.of["disjoint_distance"]
        elif not left[i]["plastic"]:
            difference, weights = difference + abs(left[i]["weight"] - right[j]["weight"]), weights + 1
        i, j = i + (order <= 0), j + (order >= 0)
    return total + rules.of["weight_distance"] * difference / max(weights, 1)


@hot
def _newest(genes: np.ndarray) -> int:
    newest = 0
    for gene in genes:
        newest = max(newest, gene["born"])
    return newest


@internal
def speciate(
    rules: Rules,
    elders: Genomes,
    representatives: np.ndarray,
    young: Genomes,
    limit: float,
    species: np.ndarray,
) -> float:
    """Puts each of ``young`` in the first species within ``limit``, numbering species from 0 without gaps.

    ``representatives`` are rows of ``elders``. Gives the next limit, moved towards the target species count.
    """
    target, inherited = int(rules.of["species"]), len(representatives)
    founders = np.empty(max(SPECIES_LIMIT * target, inherited), np.int64)
    numbers, count = np.zeros(len(founders), np.int64), inherited
    for genome in range(len(species)):
        nearest, gap = 0, math.inf
        for candidate in range(count):
            if candidate < inherited:
                apart = distance(rules, young, genome, elders, representatives[candidate])
            else:
                apart = distance(rules, young, genome, young, founders[candidate])
            if apart < gap:
                nearest, gap = candidate, apart
            if gap <= limit:
                break
        if gap > limit and count < len(founders):
            nearest, founders[count], count = count, genome, count + 1
        species[genome], numbers[nearest] = nearest, 1

    alive = 0
    for candidate in range(count):
        numbers[candidate], alive = alive, alive + numbers[candidate]
    for genome in range(len(species)):
        species[genome] = numbers[species[genome]]
    return min(max(limit * (alive / target) ** 0.125, 1e-3), 1e15)
