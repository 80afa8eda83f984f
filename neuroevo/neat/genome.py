"""Genomes as arrays.

NEAT is from Stanley and Miikkulainen, "Evolving neural networks through augmenting topologies", 2002.

A node's id is also its depth: inputs come first, then the bias, hidden neurons, and the outputs. Every gene
without a delay runs from a lower id to a higher, so no crossover or re-enabled gene can close a cycle. A new
neuron's id is a hash of the gene that it splits, so a split has the same id in every genome and generation,
with no table of innovations to keep. Genes are sorted by (target, source, kind), which is their innovation.

A delayed gene may run from any neuron. If a genome loses that neuron, the gene lies dormant.
"""

from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import Record, compiled, hot, internal
from neuroevo._runtime.threads import thread_count
from neuroevo.errors import InputError
from neuroevo.models.dpc.constants import ACTIVATIONS, CORRELATIONS, PLAIN_ACTIVATIONS

FIRST_HIDDEN, OUTPUT = 2**31, 2**62
# Output k is OUTPUT + k. The modulator, in a search that has one, is as lasting as they are.
MODULATOR = OUTPUT - 1
NO_PIN = -1
# A gene's kind is one of these, plus twice its delay.
FIXED, PLASTIC = 0, 1
DELAYED = FIXED + 2

GENE = np.dtype(
    [
        ("source", np.int64),
        ("target", np.int64),
        ("weight", np.float64),
        ("born", np.int32),  # the generation, which tells excess genes from disjoint ones
        ("plastic", np.bool_),
        ("enabled", np.bool_),
        ("pinned", np.bool_),  # no operator changes it
        ("activation", np.uint8),  # the target's, as are the logarithms below
        ("leak", np.float32),
        ("beta_scale", np.float32),
        ("tau_scale", np.float32),
        ("delay", np.uint8),
    ],
    align=True,
)
NEURON_VALUES = ("leak", "beta_scale", "tau_scale")
# A search that uses none of these leaves them out of its state.
GENERAL_FIELDS = (*NEURON_VALUES, "delay")
# The last is the rule, as its place in CORRELATIONS.
BETA, TAU, M, THRESHOLD, PEARSON = range(5)
# A self-adaptive search adds these: the logarithms of a genome's own factors on two of its settings.
STRUCTURE_RATE, STEP_SIZE = range(5, 7)
# One with the Hebbian rule has those two, and then the rule's four factors less the product rule's.
HEBB, HEBBIAN = 7, CORRELATIONS.index("hebbian")
# Fewer genomes than this are dealt with before a thread would have started.
GENOMES_PER_TASK, TASKS_PER_THREAD = 250, 4


class Genomes(NamedTuple):
    genes: np.ndarray  # [genomes, capacity]; past a genome's count, anything
    counts: np.ndarray  # [genomes], the genes in use
    parameters: np.ndarray  # [genomes, 5, 7 or 11]


class Generation(NamedTuple):
    """A run's genomes are consecutive rows."""

    number: int
    genomes: Genomes
    species: np.ndarray  # [runs, population]
    compatibility: np.ndarray  # [runs]


def shares(count: int, each: int = 1) -> list[tuple[int, int]]:
    """Ranges of ``count`` items of ``each`` genomes, for threads."""
    tasks = min(count, count * each // GENOMES_PER_TASK, TASKS_PER_THREAD * thread_count()) or 1
    return [(task * count // tasks, (task + 1) * count // tasks) for task in range(tasks)]


@internal
def of_run(genomes: Genomes, run: int, size: int) -> Genomes:
    rows = slice(run * size, (run + 1) * size)
    return Genomes(genomes.genes[rows], genomes.counts[rows], genomes.parameters[rows])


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


def to_arrays(genomes: Genomes, is_general: bool = False) -> dict[str, np.ndarray]:
    """Plain arrays without the padding."""
    genes = genomes.genes[np.arange(genomes.genes.shape[1]) < genomes.counts[:, None]]
    arrays = {
        name: genes[name].copy() for name in GENE.names or () if is_general or name not in GENERAL_FIELDS
    }
    return arrays | {"counts": genomes.counts.copy(), "parameters": genomes.parameters.copy()}


def from_arrays(arrays: dict[str, np.ndarray]) -> Genomes:
    counts, parameters = arrays["counts"], arrays["parameters"]
    total, names = sum(counts.tolist()), [name for name in GENE.names or () if name in arrays]
    whole = counts.dtype.kind == "i" and counts.min() >= 0 and parameters.shape[:-1] == counts.shape
    if not whole or any(arrays[name].shape != (total,) for name in names):
        raise InputError("the state is damaged: its genes do not match their counts")
    genomes = blank_genomes(len(counts), int(counts.max()), parameters.shape[-1])
    genomes.counts[:], genomes.parameters[:] = counts, parameters
    in_use = np.arange(genomes.genes.shape[1]) < genomes.counts[:, None]
    for name in names:
        genomes.genes[name][in_use] = arrays[name]
    return genomes


def is_sound(genomes: Genomes, ranges: np.ndarray, inputs: int, outputs: int = 1) -> bool:
    """Whether the genomes that have genes keep the rules that the operators rely on."""
    values = genomes.parameters[genomes.counts > 0, :PEARSON]
    in_range = (values >= ranges[:, 0] * (1 - 1e-9)) & (values <= ranges[:, 1] * (1 + 1e-9))
    known = genomes.genes["activation"] < len(ACTIVATIONS)
    return bool(
        in_range.all()
        and known.all()
        and np.isfinite(genomes.parameters).all()
        and all((np.abs(genomes.genes[name]) < 30).all() for name in NEURON_VALUES)
        and (genomes.genes["leak"] >= 0).all()
        and _well_wired(genomes, inputs, outputs)
    )


def is_plain(genomes: Genomes) -> bool:
    """Whether the quickest kernels know every activation."""
    return bool((genomes.genes["activation"] < len(PLAIN_ACTIVATIONS)).all())


@compiled
def _well_wired(genomes: Genomes, inputs: int, outputs: int) -> bool:
    for row, count in enumerate(genomes.counts):
        genes, firm, ends = genomes.genes[row], False, 0
        for index in range(count):
            source, target, is_delayed = (
                genes[index]["source"],
                genes[index]["target"],
                genes[index]["delay"] > 0,
            )
            is_neuron = source > FIRST_HIDDEN if is_delayed else first_into(genes, index, source) >= 0
            exists = (0 <= source <= inputs or is_neuron) and (is_delayed or source < min(target, OUTPUT))
            ordered = index == 0 or compare(genes[index - 1], source, target, kind_of(genes[index])) < 0
            if not (exists and ordered and FIRST_HIDDEN < target < OUTPUT + outputs):
                return False
            firm |= is_firm(genes[index])
            if index + 1 == count or genes[index + 1]["target"] != target:
                ends += target >= OUTPUT
                if not firm or (index + 1 == count and ends != outputs):
                    return False
                firm = False
    return True


@hot
def kind_of(gene: Record) -> int:
    return 2 * int(gene["delay"]) + int(gene["plastic"])


@hot
def compare(gene: Record, source: int, target: int, kind: int) -> int:
    """Negative, zero or positive as ``gene`` sorts before, with or after that innovation."""
    if gene["target"] != target:
        return gene["target"] - target
    if gene["source"] != source:
        return gene["source"] - source
    return kind_of(gene) - kind


@hot
def find(genes: np.ndarray, count: int, source: int, target: int, kind: int) -> int:
    for index in range(count):
        if compare(genes[index], source, target, kind) == 0:
            return index
    return -1


@hot
def first_into(genes: np.ndarray, count: int, target: int) -> int:
    for index in range(count):
        if genes[index]["target"] == target:
            return index
    return -1


@hot
def insert(genes: np.ndarray, count: int, source: int, target: int, kind: int, born: int) -> int:
    """Adds an enabled gene of weight 0 in its sorted place, and gives that place."""
    sibling, place = first_into(genes, count, target), count
    while place and compare(genes[place - 1], source, target, kind) > 0:
        genes[place] = genes[place - 1]
        place -= 1
    gene = genes[place]
    gene["source"], gene["target"], gene["plastic"], gene["delay"] = source, target, kind % 2, kind // 2
    gene["weight"], gene["enabled"], gene["pinned"], gene["born"] = 0.0, True, False, born
    gene["activation"], gene["leak"], gene["beta_scale"], gene["tau_scale"] = 0, 0.0, 0.0, 0.0
    if sibling >= 0:
        copy_neuron(genes[sibling + (sibling >= place)], gene)
    return place


@hot
def copy_neuron(sibling: Record, gene: Record) -> None:
    """Every gene into a neuron carries that neuron's values."""
    gene["activation"], gene["leak"] = sibling["activation"], sibling["leak"]
    gene["beta_scale"], gene["tau_scale"] = sibling["beta_scale"], sibling["tau_scale"]


@hot
def delete(genes: np.ndarray, count: int, place: int) -> None:
    for index in range(place, count - 1):
        genes[index] = genes[index + 1]


@hot
def clone(parents: Genomes, parent: int, children: Genomes, child: int) -> None:
    source, target = parents.genes[parent], children.genes[child]
    for index in range(parents.counts[parent]):
        target[index] = source[index]
    children.counts[child] = parents.counts[parent]
    for index in range(parents.parameters.shape[1]):
        children.parameters[child, index] = parents.parameters[parent, index]


@hot
def is_firm(gene: Record) -> bool:
    """Every neuron keeps one such input: plastic weights start at zero and could not wake it."""
    return gene["enabled"] and kind_of(gene) == FIXED
