"""Genomes as arrays.

NEAT is from Stanley and Miikkulainen, "Evolving neural networks through augmenting topologies", 2002.

A node's id is also its depth: inputs come first, then the bias, hidden neurons, and ``y``. Every gene
runs from a lower id to a higher, so no crossover or re-enabled gene can close a cycle. A new neuron's id
is a hash of the gene that it splits, so a split has the same id in every genome and generation, with no
table of innovations to keep. Genes are sorted by (target, source, plastic), which is their innovation.
"""

from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import Record, compiled, hot
from neuroevo.errors import InputError
from neuroevo.models.dpc.constants import ACTIVATIONS

FIRST_HIDDEN, OUTPUT = 2**31, 2**62
NO_PIN = -1

GENE = np.dtype(
    [
        ("source", np.int64),
        ("target", np.int64),
        ("weight", np.float64),
        ("born", np.int32),  # the generation, which tells excess genes from disjoint ones
        ("plastic", np.bool_),
        ("enabled", np.bool_),
        ("pinned", np.bool_),  # no operator changes it
        ("activation", np.uint8),  # the target's
    ],
    align=True,
)
BETA, TAU, M, THRESHOLD, PEARSON = range(5)
# A self-adaptive search adds these: the logarithms of a genome's own factors on two of its settings.
STRUCTURE_RATE, STEP_SIZE = range(5, 7)


class Genomes(NamedTuple):
    genes: np.ndarray  # [genomes, capacity]
    counts: np.ndarray  # [genomes], the genes in use
    parameters: np.ndarray  # [genomes, 5 or 7]


def blank_genomes(count: int, capacity: int, parameters: int = PEARSON + 1) -> Genomes:
    genes = np.zeros((count, capacity), GENE)
    return Genomes(genes, np.zeros(count, np.int64), np.zeros((count, parameters)))


def take(genomes: Genomes, rows: np.ndarray) -> Genomes:
    return Genomes(*(array[rows] for array in genomes))


def merge(use_new: np.ndarray, new: Genomes, old: Genomes) -> Genomes:
    """Row by row, from ``new`` where ``use_new`` and else from ``old``."""
    capacity = int(np.where(use_new, new.counts, old.counts).max())
    merged = blank_genomes(len(use_new), capacity, new.parameters.shape[1])
    for rows, genomes in ((use_new, new), (~use_new, old)):
        width = min(merged.genes.shape[1], genomes.genes.shape[1])
        merged.genes[rows, :width] = genomes.genes[rows, :width]
        merged.counts[rows], merged.parameters[rows] = genomes.counts[rows], genomes.parameters[rows]
    return merged


def to_arrays(genomes: Genomes) -> dict[str, np.ndarray]:
    """Plain arrays without the padding."""
    genes = genomes.genes[np.arange(genomes.genes.shape[1]) < genomes.counts[:, None]]
    arrays = {name: genes[name].copy() for name in GENE.names or ()}
    return arrays | {"counts": genomes.counts.copy(), "parameters": genomes.parameters.copy()}


def from_arrays(arrays: dict[str, np.ndarray]) -> Genomes:
    counts, parameters = arrays["counts"], arrays["parameters"]
    total = sum(counts.tolist())
    whole = counts.dtype.kind == "i" and counts.min() >= 0 and parameters.shape[:-1] == counts.shape
    if not whole or any(arrays[name].shape != (total,) for name in GENE.names or ()):
        raise InputError("the state is damaged: its genes do not match their counts")
    genomes = blank_genomes(len(counts), int(counts.max()), parameters.shape[-1])
    genomes.counts[:], genomes.parameters[:] = counts, parameters
    in_use = np.arange(genomes.genes.shape[1]) < genomes.counts[:, None]
    for name in GENE.names or ():
        genomes.genes[name][in_use] = arrays[name]
    return genomes


def is_sound(genomes: Genomes, ranges: np.ndarray, inputs: int) -> bool:
    """Whether the genomes that have genes keep the rules that the operators rely on."""
    values = genomes.parameters[genomes.counts > 0, :PEARSON]
    in_range = (values >= ranges[:, 0] * (1 - 1e-9)) & (values <= ranges[:, 1] * (1 + 1e-9))
    known = genomes.genes["activation"] < len(ACTIVATIONS)
    return bool(
        in_range.all()
        and known.all()
        and np.isfinite(genomes.parameters).all()
        and _well_wired(genomes, inputs)
    )


@compiled
def _well_wired(genomes: Genomes, inputs: int) -> bool:
    for row, count in enumerate(genomes.counts):
        genes, firm = genomes.genes[row], False
        for index in range(count):
            source, target = genes[index]["source"], genes[index]["target"]
            exists = 0 <= source <= inputs or first_into(genes, index, source) >= 0
            ordered = index == 0 or compare(genes[index - 1], source, target, genes[index]["plastic"]) < 0
            if not (exists and ordered and max(source, FIRST_HIDDEN) < target <= OUTPUT):
                return False
            firm |= is_firm(genes[index])
            if index + 1 == count or genes[index + 1]["target"] != target:
                if not firm or (index + 1 == count and target != OUTPUT):
                    return False
                firm = False
    return True


@hot
def compare(gene: Record, source: int, target: int, plastic: bool) -> int:
    """Negative, zero or positive as ``gene`` sorts before, with or after that innovation."""
    if gene["target"] != target:
        return gene["target"] - target
    if gene["source"] != source:
        return gene["source"] - source
    return int(gene["plastic"]) - int(plastic)


@hot
def find(genes: np.ndarray, count: int, source: int, target: int, plastic: bool) -> int:
    for index in range(count):
        if compare(genes[index], source, target, plastic) == 0:
            return index
    return -1


@hot
def first_into(genes: np.ndarray, count: int, target: int) -> int:
    for index in range(count):
        if genes[index]["target"] == target:
            return index
    return -1


@hot
def insert(genes: np.ndarray, count: int, source: int, target: int, plastic: bool, born: int) -> int:
    """Adds an enabled gene of weight 0 in its sorted place, and gives that place."""
    sibling = first_into(genes, count, target)
    activation = genes[sibling]["activation"] if sibling >= 0 else 0
    place = count
    while place and compare(genes[place - 1], source, target, plastic) > 0:
        genes[place] = genes[place - 1]
        place -= 1
    gene = genes[place]
    gene["source"], gene["target"], gene["plastic"], gene["born"] = source, target, plastic, born
    gene["weight"], gene["enabled"], gene["pinned"], gene["activation"] = 0.0, True, False, activation
    return place


@hot
def delete(genes: np.ndarray, count: int, place: int) -> None:
    for index in range(place, count - 1):
        genes[index] = genes[index + 1]


@hot
def copy_genes(source: np.ndarray, count: int, target: np.ndarray) -> int:
    for index in range(count):
        target[index] = source[index]
    return count


@hot
def is_firm(gene: Record) -> bool:
    """Every neuron keeps one such input: plastic weights start at zero and could not wake it."""
    return gene["enabled"] and not gene["plastic"]
