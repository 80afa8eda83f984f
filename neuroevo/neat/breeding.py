"""From one generation to the next, for many runs in one call. A run's genomes are consecutive rows."""

from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import compiled, hot, internal
from neuroevo.neat.crossover import cross_genes, cross_parameters
from neuroevo.neat.genome import (
    FIXED,
    MODULATOR,
    NO_PIN,
    OUTPUT,
    PEARSON,
    PLASTIC,
    Genomes,
    copy_genes,
    find,
    insert,
)
from neuroevo.neat.mutation import mutate
from neuroevo.neat.rng import below, stream, uniform
from neuroevo.neat.settings import Rules
from neuroevo.neat.species import speciate
from neuroevo.neat.values import new_parameter, new_weight

# A species with more members than this keeps its champion.
SMALL_SPECIES = 5


class Generation(NamedTuple):
    number: int
    genomes: Genomes
    species: np.ndarray  # [runs, population]
    compatibility: np.ndarray  # [runs]


class Standing(NamedTuple):
    """How a generation did. Each array is ``[runs, population]``."""

    fitness: np.ndarray  # minus infinity for the worst
    ranking: np.ndarray  # the genomes, best first
    claims: np.ndarray  # on offspring, before sharing; never negative


@internal
def _of_run(genomes: Genomes, run: int, size: int) -> Genomes:
    rows = slice(run * size, (run + 1) * size)
    return Genomes(genomes.genes[rows], genomes.counts[rows], genomes.parameters[rows])


@compiled
def found(rules: Rules, seed: int, run_ids: np.ndarray, pins: np.ndarray, first: Generation) -> None:
    size = first.species.shape[1]
    for run in range(len(run_ids)):
        rng, genomes = stream(seed, run_ids[run], first.number), _of_run(first.genomes, run, size)
        for genome in range(size):
            genomes.counts[genome] = _start_genes(rules, rng, genomes.genes[genome], pins[run], first.number)
            for index in range(PEARSON + 1):
                genomes.parameters[genome, index] = new_parameter(rules, rng, index)
        first.compatibility[run] = speciate(
            rules, genomes, np.empty(0, np.int64), genomes, rules.of["compatibility"], first.species[run]
        )


@hot
def _start_genes(rules: Rules, rng: np.ndarray, genes: np.ndarray, pin: int, born: int) -> int:
    count = 0
    if rules.of["modulation"]:
        # The gate starts open.
        genes[insert(genes, count, rules.inputs, MODULATOR, FIXED, born)]["weight"], count = 1.0, 1
    for output in range(int(rules.of["outputs"])):
        count += _start_output(rules, rng, genes[count:], OUTPUT + output, pin, born)
    return count


@hot
def _start_output(rules: Rules, rng: np.ndarray, genes: np.ndarray, y: int, pin: int, born: int) -> int:
    """Inputs plastic to ``y``; the bias, and the pinned or else the first of those inputs, fixed to ``y``.

    With ``start_fixed``, every one of those inputs is fixed instead.
    """
    count, unseen, kind = 0, rules.inputs - (pin != NO_PIN), FIXED if rules.of["start_fixed"] else PLASTIC
    wanted = min(int(rules.of["start_inputs"]), unseen)
    while count < wanted:
        column = count if wanted == unseen else below(rng, unseen)
        column += NO_PIN != pin <= column
        if find(genes, count, column, y, kind) < 0:
            place, count = insert(genes, count, column, y, kind, born), count + 1
            genes[place]["weight"] = new_weight(rules, rng) if kind == FIXED else 0.0
    if kind == PLASTIC or pin != NO_PIN:
        gene = genes[insert(genes, count, genes[0]["source"] if pin == NO_PIN else pin, y, FIXED, born)]
        gene["weight"], gene["pinned"] = new_weight(rules, rng) if pin == NO_PIN else 1.0, pin != NO_PIN
        count += 1
    if rules.of["bias"]:
        genes[insert(genes, count, rules.inputs, y, FIXED, born)]["weight"] = new_weight(rules, rng)
    return count + int(rules.of["bias"])


@compiled
def breed(
    rules: Rules,
    seed: int,
    run_ids: np.ndarray,
    runs: np.ndarray,
    old: Generation,
    standing: Standing,
    new: Generation,
) -> None:
    size = old.species.shape[1]
    scratch = np.empty(new.genomes.genes.shape[1], np.bool_)
    for run in runs:
        rng = stream(seed, run_ids[run], new.number)
        parents, children = _of_run(old.genomes, run, size), _of_run(new.genomes, run, size)
        ranking, fitness = standing.ranking[run], standing.fitness[run]
        members, starts = _by_species(ranking, old.species[run])

        elites = min(int(rules.of["elites"]), size - 1)
        for child in range(elites):
            _clone(parents, ranking[child], children, child)
        child = elites
        shares = offspring_counts(standing.claims[run], members, starts, size - elites)
        representatives = np.empty(len(shares), np.int64)
        for species in range(len(shares)):
            own, stop = members[starts[species] : starts[species + 1]], child + shares[species]
            representatives[species] = own[below(rng, len(own))]
            is_elite = elites > 0 and fitness[own[0]] > fitness[ranking[elites]]
            if len(own) > SMALL_SPECIES and child < stop and not is_elite:
                _clone(parents, own[0], children, child)
                child += 1
            while child < stop:
                mother, father = _draw_parents(rules, rng, members, starts, species)
                _conceive(rules, rng, parents, fitness, mother, father, children, child, scratch, new.number)
                child += 1
        new.compatibility[run] = speciate(
            rules, parents, representatives, children, old.compatibility[run], new.species[run]
        )


@internal
def _by_species(ranking: np.ndarray, species: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The genomes by species, best first within each, and where each species starts."""
    members, starts, count = np.empty(len(ranking), np.int64), np.zeros(len(ranking) + 1, np.int64), 0
    while starts[count] < len(ranking):
        starts[count + 1] = starts[count]
        for genome in ranking:
            if species[genome] == count:
                members[starts[count + 1]] = genome
                starts[count + 1] += 1
        count += 1
    return members, starts[: count + 1]


@internal
def offspring_counts(claims: np.ndarray, members: np.ndarray, starts: np.ndarray, total: int) -> np.ndarray:
    """In proportion to each species' shared fitness. Rounding the running total keeps the sum exact."""
    running, counts = np.zeros(len(starts)), np.empty(len(starts) - 1, np.int64)
    for species in range(len(counts)):
        own = members[starts[species] : starts[species + 1]]
        running[species + 1] = running[species]
        for genome in own:
            running[species + 1] += claims[genome] / len(own)
    given = 0
    for species in range(len(counts)):
        share = running[species + 1] / running[-1] if running[-1] else (species + 1) / len(counts)
        counts[species] = int(total * share + 0.5) - given
        given += counts[species]
    return counts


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
    survivors = max(1, int(rules.of["survival"] * (starts[species + 1] - starts[species]) + 0.5))
    return members[starts[species] + below(rng, survivors)]


@hot
def _clone(parents: Genomes, parent: int, children: Genomes, child: int) -> None:
    children.counts[child] = copy_genes(parents.genes[parent], parents.counts[parent], children.genes[child])
    for index in range(parents.parameters.shape[1]):
        children.parameters[child, index] = parents.parameters[parent, index]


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
        _clone(parents, mother, children, child)
    else:
        a, b = (mother, father) if fitness[mother] >= fitness[father] else (father, mother)
        fitter, other = parents.genes[a, : parents.counts[a]], parents.genes[b, : parents.counts[b]]
        tie, average = fitness[a] == fitness[b], uniform(rng) < rules.of["average_genes"]
        children.counts[child] = cross_genes(rules, rng, fitter, other, tie, average, genes, scratch)
        cross_parameters(rules, rng, parents.parameters[a], parents.parameters[b], average, parameters)
    if father < 0 or uniform(rng) >= rules.of["crossover_only"]:
        children.counts[child] = mutate(rules, rng, genes, children.counts[child], parameters, born)
