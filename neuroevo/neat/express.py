"""Compiling genomes to padded tensors, without the structure that cannot affect an output."""

import numpy as np
import torch

from neuroevo._runtime.jit import compiled, hot
from neuroevo.models import DPCPopulation
from neuroevo.models.dpc.constants import PAD, PRODUCT_RULE
from neuroevo.models.dpc.tensors import Extras, Padded
from neuroevo.neat.genome import (
    BETA,
    FIRST_HIDDEN,
    HEBB,
    HEBBIAN,
    MODULATOR,
    PEARSON,
    TAU,
    THRESHOLD,
    Genomes,
    M,
    first_into,
)
from neuroevo.neat.settings import SearchSettings

SOURCE, TARGET, DELAY = range(3)


def express(genomes: Genomes, inputs: int, settings: SearchSettings) -> DPCPopulation:
    count = len(genomes.counts)
    live = np.zeros((count, genomes.counts.max()), np.bool_)
    neurons, fixed, plastic = _mark_live(genomes, live)
    activation, logarithms = np.full((count, neurons), PAD, np.int32), np.zeros((3, count, neurons))
    fixed_ends, plastic_ends = (np.full((3, count, size), PAD, np.int32) for size in (fixed, plastic))
    fixed_ends[DELAY] = plastic_ends[DELAY] = 0
    weights, modulators = np.zeros((count, fixed)), np.full(count, PAD, np.int32)
    _write(genomes, live, inputs, activation, logarithms, modulators, fixed_ends, weights, plastic_ends)
    parameters = genomes.parameters.T.copy()
    arrays = (
        *(activation, *fixed_ends[:DELAY], weights, *plastic_ends[:DELAY]),
        *(
            parameters[PEARSON] == 1,
            parameters[BETA],
            parameters[TAU],
            parameters[M].round().astype(np.int32),
        ),
        parameters[THRESHOLD] if settings.objective == "pa" else np.full(count, np.inf),
    )
    networks = Padded(*map(torch.from_numpy, arrays))
    if not settings.is_general:
        return DPCPopulation(networks, inputs)
    hebb = np.tile(PRODUCT_RULE, (count, 1))
    if len(parameters) > HEBB:
        hebb += (parameters[HEBB:] * (parameters[PEARSON] == HEBBIAN)).T
    extras = fixed_ends[DELAY], plastic_ends[DELAY], *np.exp(logarithms), hebb, modulators
    return DPCPopulation(networks, inputs, Extras(*map(torch.from_numpy, extras)), settings.outputs)


@hot
def _index_of(ids: np.ndarray, count: int, wanted: int) -> int:
    for index in range(count - 1, -1, -1):
        if ids[index] == wanted:
            return index
    return -1


@compiled
def _mark_live(genomes: Genomes, live: np.ndarray) -> tuple[int, int, int]:
    """Marks enabled genes with a path to an output. Gives the most neurons, fixed and plastic synapses."""
    needed = np.empty(live.shape[1] + 1, np.int64)
    most_neurons, most_fixed, most_plastic = 1, 0, 0
    for genome in range(len(live)):
        genes, count = genomes.genes[genome], genomes.counts[genome]
        neurons, fixed, plastic, again = 0, 0, 0, True
        while again:
            again = False
            for index in range(count - 1, -1, -1):
                source, target, is_delayed = (
                    genes[index]["source"],
                    genes[index]["target"],
                    genes[index]["delay"] > 0,
                )
                is_needed = _index_of(needed, neurons, target) >= 0
                if target >= MODULATOR and not is_needed:
                    needed[neurons], neurons, is_needed = target, neurons + 1, True
                is_dormant = is_delayed and source >= FIRST_HIDDEN and first_into(genes, count, source) < 0
                if genes[index]["enabled"] and is_needed and not (live[genome, index] or is_dormant):
                    live[genome, index] = True
                    fixed, plastic = fixed + (not genes[index]["plastic"]), plastic + genes[index]["plastic"]
                    if source >= FIRST_HIDDEN and _index_of(needed, neurons, source) < 0:
                        # A neuron that comes later has been passed over already.
                        needed[neurons], neurons, again = source, neurons + 1, again or source > target
        most_neurons = max(most_neurons, neurons)
        most_fixed, most_plastic = max(most_fixed, fixed), max(most_plastic, plastic)
    return most_neurons, most_fixed, most_plastic


@compiled
def _write(
    genomes: Genomes,
    live: np.ndarray,
    inputs: int,
    activation: np.ndarray,
    logarithms: np.ndarray,
    modulators: np.ndarray,
    fixed_ends: np.ndarray,
    weights: np.ndarray,
    plastic_ends: np.ndarray,
) -> None:
    ids = np.empty(activation.shape[1], np.int64)
    for genome in range(len(live)):
        genes, neurons, fixed, plastic = genomes.genes[genome, : genomes.counts[genome]], 0, 0, 0
        for index, gene in enumerate(genes):
            if live[genome, index] and (neurons == 0 or ids[neurons - 1] != gene["target"]):
                ids[neurons], activation[genome, neurons], own = (
                    gene["target"],
                    gene["activation"],
                    logarithms[:, genome, neurons],
                )
                own[0], own[1], own[2] = gene["leak"], gene["beta_scale"], gene["tau_scale"]
                neurons += 1
        modulators[genome] = _index_of(ids, neurons, MODULATOR)
        for index, gene in enumerate(genes):
            if live[genome, index]:
                source, ends = (
                    gene["source"],
                    plastic_ends[:, genome, plastic] if gene["plastic"] else fixed_ends[:, genome, fixed],
                )
                ends[SOURCE] = (
                    source if source < FIRST_HIDDEN else inputs + 1 + _index_of(ids, neurons, source)
                )
                ends[TARGET], ends[DELAY] = _index_of(ids, neurons, gene["target"]), gene["delay"]
                if not gene["plastic"]:
                    weights[genome, fixed] = gene["weight"]
                fixed, plastic = fixed + (not gene["plastic"]), plastic + gene["plastic"]
