"""From one generation to the next, for many runs in one call.

A run's children come in *broods*. Each has its own random stream, so threads can breed them in any order.
"""

from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import compiled, hot, internal
from neuroevo._runtime.threads import map_in_threads
from neuroevo.neat.crossover import add_difference, cross_genes, cross_parameters
from neuroevo.neat.genome import Generation, Genomes, clone, of_run, shares
from neuroevo.neat.mutation import mutate
from neuroevo.neat.rng import below, stream, uniform
from neuroevo.neat.settings import Rules
from neuroevo.neat.species import MISFIT, speciate

# A species with more members than this keeps its champion.
SMALL_SPECIES = 5
BROOD = 256
# The mean length of a differential step, as a share of the difference.
DIFFERENCE = 0.7


class Standing(NamedTuple):
    """How a generation did. Each array is ``[runs, population]``."""

    fitness: np.ndarray  # minus infinity for the worst
    ranking: np.ndarray  # the genomes, best first
    claims: np.ndarray  # on offspring, before sharing; never negative


class Families(NamedTuple):
    """Who breeds, and where their children go. Each array has a row for each run."""

    members: np.ndarray  # the genomes by species, best first within each
    starts: np.ndarray  # where each species starts among the members, and where the last one stops
    children: np.ndarray  # the same for each species' children, which follow the elites
    counts: np.ndarray  # of species
    representatives: np.ndarray  # a random member of each species


def breed(
    rules: Rules,
    seed: int,
    run_ids: np.ndarray,
    old: Generation,
    standing: Standing,
    guests: np.ndarray,
    new: Generation,
) -> None:
    """Fills ``new``. ``guests`` is ``[runs, k]``: genomes to copy to each run's last places, or else -1."""
    (runs, size), most = old.species.shape, int(old.species.max()) + 1
    starts, children = np.zeros((2, runs, most + 1), np.int64)
    families = Families(
        np.empty_like(old.species), starts, children, np.empty(runs, np.int64), np.full((runs, most), MISFIT)
    )
    _plan(rules, old, standing, guests, families, new.genomes)
    map_in_threads(
        lambda job: _breed(rules, seed, run_ids, old, standing, families, new.genomes, *job),
        shares(runs * -(-size // BROOD), min(size, BROOD)),
    )
    speciate(rules, old, families.representatives, new)


@compiled
def _plan(
    rules: Rules, old: Generation, standing: Standing, guests: np.ndarray, families: Families, young: Genomes
) -> None:
    """Fills in the families, and the places of the genomes that live on unchanged."""
    size = old.species.shape[1]
    for run in range(len(old.species)):
        parents, children, stop = of_run(old.genomes, run, size), of_run(young, run, size), size
        for guest in guests[run, ::-1]:
            if guest >= 0:
                stop -= 1
                clone(parents, guest, children, stop)
        elites = min(int(rules.of["elites"]), stop - 1)
        for child in range(elites):
            clone(parents, standing.ranking[run, child], children, child)
        members, starts = families.members[run], families.starts[run]
        count = families.counts[run] = _by_species(standing.ranking[run], old.species[run], members, starts)
        _share_out(standing.claims[run], members, starts[: count + 1], elites, stop, families.children[run])


@hot
def _by_species(ranking: np.ndarray, species: np.ndarray, members: np.ndarray, starts: np.ndarray) -> int:
    """A counting sort. Gives the number of species."""
    count = 0
    for number in species:
        starts[number], count = starts[number] + 1, max(count, number + 1)
    for number in range(count):
        starts[number + 1] += starts[number]
    for genome in ranking[::-1]:
        starts[species[genome]] -= 1
        members[starts[species[genome]]] = genome
    return count


@internal
def _share_out(
    claims: np.ndarray, members: np.ndarray, starts: np.ndarray, first: int, stop: int, children: np.ndarray
) -> None:
    """In proportion to each species' shared fitness. Rounding the running total keeps the sum exact."""
    running, count = np.zeros(len(starts)), len(starts) - 1
    for species in range(count):
        kin = members[starts[species] : starts[species + 1]]
        running[species + 1] = running[species]
        for genome in kin:
            running[species + 1] += claims[genome] / len(kin)
    for species in range(count + 1):
        share = running[species] / running[-1] if running[-1] else species / count
        children[species] = first + int((stop - first) * share + 0.5)


@compiled
def _breed(
    rules: Rules,
    seed: int,
    run_ids: np.ndarray,
    old: Generation,
    standing: Standing,
    families: Families,
    young: Genomes,
    first: int,
    stop: int,
) -> None:
    """Those broods, counted through all runs."""
    size, born = old.species.shape[1], old.number + 1
    scratch = np.empty(young.genes.shape[1], np.bool_)
    for task in range(first, stop):
        run, brood = divmod(task, -(-size // BROOD))
        rng, fitness = stream(seed, run_ids[run], born, brood), standing.fitness[run]
        parents, children = of_run(old.genomes, run, size), of_run(young, run, size)
        members, starts = families.members[run], families.starts[run, : families.counts[run] + 1]
        places, elites = families.children[run], families.children[run, 0]
        for species in range(len(starts) - 1):
            kin = members[starts[species] : starts[species + 1]]
            child, last = max(places[species], brood * BROOD), min(places[species + 1], (brood + 1) * BROOD)
            if min(places[species], size - 1) // BROOD == brood:
                families.representatives[run, species] = kin[below(rng, len(kin))]
                is_elite = elites > 0 and fitness[kin[0]] > fitness[standing.ranking[run, elites]]
                if len(kin) > SMALL_SPECIES and child < last and not is_elite:
                    clone(parents, kin[0], children, child)
                    child += 1
            while child < last:
                if rules.of["differential"] and len(kin) > 2 and uniform(rng) < rules.of["differential"]:
                    _differ(rules, rng, parents, kin, children, child)
                else:
                    mother, father = _draw_parents(rules, rng, members, starts, species)
                    _conceive(rules, rng, parents, fitness, mother, father, children, child, scratch, born)
                child += 1


@hot
def _draw_parents(
    rules: Rules, rng: np.ndarray, members: np.ndarray, starts: np.ndarray, species: int
) -> tuple[int, int]:
    """The second is -1 for a child of one parent."""
    mother = _draw_survivor(rules, rng, members, starts, species)
    if uniform(rng) < rules.of["mutation_only"]:
        return mother, -1
    others = len(starts) - 2
    if others and uniform(rng) < rules.of["interspecies"]:
        species = (species + 1 + below(rng, others)) % (others + 1)
    father = _draw_survivor(rules, rng, members, starts, species)
    return mother, father if father != mother else -1


@hot
def _draw_survivor(
    rules: Rules, rng: np.ndarray, members: np.ndarray, starts: np.ndarray, species: int
) -> int:
    return members[starts[species] + below(rng, _survivors(rules, starts[species + 1] - starts[species]))]


@hot
def _survivors(rules: Rules, members: int) -> int:
    return max(1, int(rules.of["survival"] * members + 0.5))


@hot
def _conceive(
    rules: Rules,
    rng: np.ndarray,
    parents: Genomes,
    fitness: np.ndarray,
    mother: int,
    father: int,
    children: Genomes,
    child: int,
    scratch: np.ndarray,
    born: int,
) -> None:
    genes, parameters = children.genes[child], children.parameters[child]
    if father < 0:
        clone(parents, mother, children, child)
    else:
        a, b = (mother, father) if fitness[mother] >= fitness[father] else (father, mother)
        fitter, other = parents.genes[a, : parents.counts[a]], parents.genes[b, : parents.counts[b]]
        tie, average = fitness[a] == fitness[b], uniform(rng) < rules.of["average_genes"]
        children.counts[child] = cross_genes(rules, rng, fitter, other, tie, average, genes, scratch)
        cross_parameters(rules, rng, parents.parameters[a], parents.parameters[b], average, parameters)
    if father < 0 or uniform(rng) >= rules.of["crossover_only"]:
        children.counts[child] = mutate(rules, rng, genes, children.counts[child], parameters, born)


@hot
def _differ(
    rules: Rules, rng: np.ndarray, parents: Genomes, members: np.ndarray, children: Genomes, child: int
) -> None:
    """A survivor, moved along the line from one of its species to a fitter one.

    This is the step of differential evolution (Storn and Price, 1997). It follows the valleys in which the
    species lies, where several weights must change together.
    """
    clone(parents, members[below(rng, _survivors(rules, len(members)))], children, child)
    a, b = below(rng, len(members)), below(rng, len(members) - 1)
    fitter, other = members[min(a, b + (b >= a))], members[max(a, b + (b >= a))]
    add_difference(
        children.genes[child, : children.counts[child]],
        parents.genes[fitter, : parents.counts[fitter]],
        parents.genes[other, : parents.counts[other]],
        DIFFERENCE * (0.5 + uniform(rng)),
    )
