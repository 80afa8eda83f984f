"""The distance between genomes, and sorting a generation into species.

Lining two genomes up is slow, and most pairs are far apart. So each genome has a small *sketch*, from which
a lower bound on its distance to any other follows in a few instructions. The species are the same as without.
"""

import math

import numpy as np

from neuroevo._runtime.jit import Record, compiled, hot, inlined, internal
from neuroevo._runtime.threads import map_in_threads
from neuroevo.neat.genome import PEARSON, Generation, Genomes, compare, kind_of, of_run, shares
from neuroevo.neat.settings import Rules

# Past this many times the target count, a misfit joins the nearest species, so that time stays linear.
SPECIES_LIMIT = 4
MISFIT = -1
WORDS = 8
SKETCH = np.dtype(
    [
        ("marks", np.uint64, (WORDS,)),  # each gene sets one bit
        ("values", np.float64, (PEARSON,)),  # beta, tau, m and the threshold, on the scale of the distance
        ("newest", np.int64),  # the generation of its youngest gene
    ]
)
_BYTES = np.uint64(0x0101010101010101)


@hot
def sketch(rules: Rules, genomes: Genomes, row: int, out: Record) -> None:
    genes, marks, newest = genomes.genes[row], out["marks"], 0
    for word in range(WORDS):
        marks[word] = 0
    for index in range(genomes.counts[row]):
        gene = genes[index]
        key = np.uint64(3 * gene["target"] + 1021 * gene["source"] + kind_of(gene))
        bit = key * np.uint64(0x9E3779B97F4A7C15) // np.uint64(2**58 // WORDS)
        marks[bit >> np.uint64(6)] |= np.uint64(1) << (bit & np.uint64(63))
        newest = max(newest, gene["born"])
    out["newest"] = newest
    for index in range(PEARSON):
        value = genomes.parameters[row, index]
        out["values"][index] = math.log(value) if rules.of["log_parameters"] else value


@inlined
def _ones(word: np.uint64) -> np.uint64:
    """The compiler knows this for the processor's own count of bits."""
    word -= word >> np.uint64(1) & _BYTES * np.uint64(0x55)
    word = (word & _BYTES * np.uint64(0x33)) + (word >> np.uint64(2) & _BYTES * np.uint64(0x33))
    return ((word + (word >> np.uint64(4))) & _BYTES * np.uint64(0x0F)) * _BYTES >> np.uint64(56)


@inlined
def _distance(
    rules: Rules, left: np.ndarray, ours: Record, right: np.ndarray, theirs: Record, reach: float
) -> float:
    """Or infinity, where the sketches show that it is beyond ``reach``."""
    total, unmatched = 0.0, np.uint64(0)
    for index in range(PEARSON):
        total += rules.distances[index] * abs(ours["values"][index] - theirs["values"][index])
    for word in range(WORDS):
        unmatched += _ones(ours["marks"][word] ^ theirs["marks"][word])
    if total + np.int64(unmatched) * min(rules.of["excess_distance"], rules.of["disjoint_distance"]) > reach:
        return math.inf
    return total + _gene_distance(rules.of, left, ours["newest"], right, theirs["newest"])


@hot
def _gene_distance(
    of: Record, left: np.ndarray, newest_left: int, right: np.ndarray, newest_right: int
) -> float:
    """Genes that only one has are excess if newer than all of the other's, and otherwise disjoint."""
    i = j = weights = unmatched = excess = 0
    difference = 0.0
    while i < len(left) or j < len(right):
        if i < len(left) and j < len(right):
            order = compare(left[i], right[j]["source"], right[j]["target"], kind_of(right[j]))
        else:
            order = -1 if i < len(left) else 1
        if order < 0:
            excess, unmatched, i = excess + (left[i]["born"] > newest_right), unmatched + 1, i + 1
        elif order > 0:
            excess, unmatched, j = excess + (right[j]["born"] > newest_left), unmatched + 1, j + 1
        else:
            if not left[i]["plastic"]:
                difference, weights = difference + abs(left[i]["weight"] - right[j]["weight"]), weights + 1
            i, j = i + 1, j + 1
    structure = excess * of["excess_distance"] + (unmatched - excess) * of["disjoint_distance"]
    return structure + of["weight_distance"] * difference / max(weights, 1)


@hot
def _closest(
    rules: Rules,
    genes: np.ndarray,
    sketch: Record,
    others: Genomes,
    sketches: np.ndarray,
    rows: np.ndarray,
    limit: float,
    reach: float,
) -> tuple[int, float]:
    """The first of ``rows`` within ``limit``, or else the nearest within ``reach``, and its distance."""
    nearest, gap = MISFIT, math.inf
    for place, row in enumerate(rows):
        theirs = others.genes[row, : others.counts[row]]
        apart = _distance(rules, genes, sketch, theirs, sketches[place], min(reach, gap))
        if apart < gap and apart <= reach:
            nearest, gap = place, apart
            if gap <= limit:
                break
    return nearest, gap


@compiled
def join_species(
    rules: Rules,
    old: Generation,
    representatives: np.ndarray,
    new: Generation,
    sketches: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Puts those rows of ``new`` in the first of their run's old species that is near enough, if any is."""
    size, known = new.species.shape[1], np.empty(representatives.shape[1], SKETCH)
    for run in range(first // size, -(-stop // size)):
        elders, limit = of_run(old.genomes, run, size), old.compatibility[run]
        rows = _sketched(rules, elders, representatives[run], known)
        for row in range(max(first, run * size), min(stop, (run + 1) * size)):
            sketch(rules, new.genomes, row, sketches[row])
            genes = new.genomes.genes[row, : new.genomes.counts[row]]
            found, _ = _closest(rules, genes, sketches[row], elders, known, rows, limit, limit)
            new.species[run, row - run * size] = found


@internal
def _sketched(rules: Rules, elders: Genomes, representatives: np.ndarray, known: np.ndarray) -> np.ndarray:
    count = 0
    while count < len(representatives) and representatives[count] != MISFIT:
        sketch(rules, elders, representatives[count], known[count])
        count += 1
    return representatives[:count]


@compiled
def found_species(
    rules: Rules, old: Generation, representatives: np.ndarray, new: Generation, sketches: np.ndarray
) -> None:
    """Lets the misfits found new species, and numbers each run's from 0 without gaps.

    A run's compatibility threshold then moves towards the target count.
    """
    size, target = new.species.shape[1], int(rules.of["species"])
    room = max(min(SPECIES_LIMIT * target, size + representatives.shape[1]), representatives.shape[1])
    known, founders, numbers = np.empty(room, SKETCH), np.empty(room, np.int64), np.empty(room, np.int64)
    for run, species in enumerate(new.species):
        elders, young = of_run(old.genomes, run, size), of_run(new.genomes, run, size)
        rows, limit = _sketched(rules, elders, representatives[run], known), old.compatibility[run]
        inherited = count = len(rows)
        for genome in range(size):
            if species[genome] != MISFIT:
                continue
            genes, sketch = young.genes[genome, : young.counts[genome]], sketches[run * size + genome]
            reach = limit if count < SPECIES_LIMIT * target else math.inf
            found, gap = _closest(
                rules, genes, sketch, young, known[inherited:], founders[inherited:count], limit, reach
            )
            species[genome] = inherited + found
            if gap > limit and reach == limit:
                species[genome], founders[count], known[count], count = count, genome, sketch, count + 1
            elif gap > limit:
                found, _ = _closest(rules, genes, sketch, elders, known, rows, limit, gap)
                species[genome] = max(species[genome], 0) if found == MISFIT else found
        alive = _close_gaps(species, numbers[:count])
        new.compatibility[run] = min(max(limit * (alive / target) ** 0.125, 1e-3), 1e15)


@hot
def _close_gaps(species: np.ndarray, numbers: np.ndarray) -> int:
    alive = 0
    for number in range(len(numbers)):
        numbers[number] = 0
    for number in species:
        numbers[number] = 1
    for number in range(len(numbers)):
        numbers[number], alive = alive, alive + numbers[number]
    for genome in range(len(species)):
        species[genome] = numbers[species[genome]]
    return alive


def speciate(rules: Rules, old: Generation, representatives: np.ndarray, new: Generation) -> None:
    """``representatives`` is ``[runs, species]``: a member of each species of ``old``, and then MISFIT."""
    sketches = np.empty(new.species.size, SKETCH)
    map_in_threads(
        lambda rows: join_species(rules, old, representatives, new, sketches, *rows), shares(len(sketches))
    )
    found_species(rules, old, representatives, new, sketches)
