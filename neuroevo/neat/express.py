"""Compiling genomes to padded tensors, without the structure that cannot affect ``y``."""

import numpy as np
import torch

from neuroevo._runtime.jit import compiled, hot
from neuroevo.models import DPCPopulation
from neuroevo.models.dpc.constants import PAD
from neuroevo.models.dpc.tensors import Padded
from neuroevo.neat.genome import BETA, FIRST_HIDDEN, OUTPUT, PEARSON, TAU, THRESHOLD, Genomes, M


def express(genomes: Genomes, inputs: int, with_threshold: bool) -> DPCPopulation:
    count = len(genomes.counts)
    live = np.zeros((count, genomes.counts.max()), np.bool_)
    neurons, fixed, plastic = _mark_live(genomes, live)
    activation = np.full((count, neurons), PAD, np.int32)
    fixed_ends, plastic_ends = (np.full((2, count, size), PAD, np.int32) for size in (fixed, plastic))
    weights = np.zeros((count, fixed))
    _write(genomes, live, inputs, activation, fixed_ends, weights, plastic_ends)
    parameters = genomes.parameters.T.copy()
    arrays = (
        *(activation, *fixed_ends, weights, *plastic_ends),
        *(
            parameters[PEARSON] == 1,
            parameters[BETA],
            parameters[TAU],
            parameters[M].round().astype(np.int32),
        ),
        parameters[THRESHOLD] if with_threshold else np.full(count, np.inf),
    )
    return DPCPopulation(Padded(*map(torch.from_numpy, arrays)), inputs)


@hot
def _index_of(ids: np.ndarray, count: int, wanted: int) -> int:
    for index in range(count - 1, -1, -1):
        if ids[index] == wanted:
            return index
    return -1


@compiled
def _mark_live(genomes: Genomes, live: np.ndarray) -> tuple[int, int, int]:
    """Marks the enabled genes with a path to ``y``. Gives the most neurons, fixed and plastic synapses."""
    needed = np.empty(live.shape[1] + 1, np.int64)
    needed[0], most_neurons, most_fixed, most_plastic = OUTPUT, 1, 0, 0
    for genome in range(len(live)):
        neurons, fixed, plastic = 1, 0, 0
        for index in range(genomes.counts[genome] - 1, -1, -1):
            gene = genomes.genes[genome, index]
            if gene["enabled"] and _index_of(needed, neurons, gene["target"]) >= 0:
                live[genome, index] = True
                fixed, plastic = fixed + (not gene["plastic"]), plastic + gene["plastic"]
                if gene["source"] >= FIRST_HIDDEN and _index_of(needed, neurons, gene["source"]) < 0:
                    needed[neurons], neurons = gene["source"], neurons + 1
        most_neurons = max(most_neurons, neurons)
        most_fixed, most_plastic = max(most_fixed, fixed), max(most_plastic, plastic)
    return most_neurons, most_fixed, most_plastic


@compiled
def _write(
    genomes: Genomes,
    live: np.ndarray,
    inputs: int,
    activation: np.ndarray,
    fixed_ends: np.ndarray,
    weights: np.ndarray,
    plastic_ends: np.ndarray,
) -> None:
    ids = np.empty(activation.shape[1], np.int64)
    for genome in range(len(live)):
        neurons, fixed, plastic = 0, 0, 0
        for index in range(genomes.counts[genome]):
            if not live[genome, index]:
                continue
            gene = genomes.genes[genome, index]
            if neurons == 0 or ids[neurons - 1] != gene["target"]:
                ids[neurons], activation[genome, neurons] = gene["target"], gene["activation"]
                neurons += 1
            source = gene["source"]
            if source >= FIRST_HIDDEN:
                source = inputs + 1 + _index_of(ids, neurons, source)
            if gene["plastic"]:
                plastic_ends[0, genome, plastic], plastic_ends[1, genome, plastic] = source, neurons - 1
                plastic += 1
            else:
                fixed_ends[0, genome, fixed], fixed_ends[1, genome, fixed] = source, neurons - 1
                weights[genome, fixed] = gene["weight"]
                fixed += 1
