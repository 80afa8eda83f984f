"""Compiling genomes to padded tensors, without the structure that cannot affect an output."""

import math
from typing import NamedTuple

import numpy as np
import torch

from neuroevo._runtime.jit import compiled, inlined, lean
from neuroevo._runtime.threads import map_in_threads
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
    shares,
)
from neuroevo.neat.settings import SearchSettings

SOURCE, TARGET, DELAY = range(3)


class Tables(NamedTuple):
    """What is being written. Only general networks have delays and neuron values."""

    activation: np.ndarray
    neuron_values: np.ndarray  # [leak, beta scale and tau scale; networks; neurons]
    modulators: np.ndarray
    fixed: np.ndarray  # [source, target and delay; networks; synapses]
    weights: np.ndarray
    plastic: np.ndarray


def express(genomes: Genomes, inputs: int, settings: SearchSettings) -> DPCPopulation:
    count, is_general = len(genomes.counts), settings.is_general
    tasks, ends = shares(count), np.empty((count, genomes.counts.max(), 2), np.int32)
    widths = map_in_threads(lambda rows: _trace(genomes, inputs, ends, *rows), tasks)
    neurons, fixed, plastic = map(max, zip(*widths, strict=True))
    tables = Tables(
        np.empty((count, neurons), np.int32),
        np.empty((3 * is_general, count, neurons)),
        np.empty(count, np.int32),
        np.empty((2 + is_general, count, fixed), np.int32),
        np.empty((count, fixed)),
        np.empty((2 + is_general, count, plastic), np.int32),
    )
    map_in_threads(lambda rows: _write(genomes, ends, tables, *rows), tasks)
    parameters = genomes.parameters.T.copy()
    arrays = (
        *(tables.activation, *tables.fixed[:DELAY], tables.weights, *tables.plastic[:DELAY]),
        *(parameters[PEARSON] == 1, parameters[BETA], parameters[TAU]),
        parameters[M].round().astype(np.int32),
        parameters[THRESHOLD] if settings.objective == "pa" else np.full(count, np.inf),
    )
    networks = Padded(*map(torch.from_numpy, arrays))
    if not is_general:
        return DPCPopulation(networks, inputs)
    hebb = np.tile(PRODUCT_RULE, (count, 1))
    if len(parameters) > HEBB:
        hebb += (parameters[HEBB:] * (parameters[PEARSON] == HEBBIAN)).T
    extras = tables.fixed[DELAY], tables.plastic[DELAY], *tables.neuron_values, hebb, tables.modulators
    return DPCPopulation(networks, inputs, Extras(*map(torch.from_numpy, extras)), settings.outputs)


@compiled
def _trace(genomes: Genomes, inputs: int, ends: np.ndarray, first: int, stop: int) -> tuple[int, int, int]:
    """Gives each gene its two ends as ``Padded`` numbers them, or the target PAD if it reaches no output.

    Returns the most neurons, fixed synapses and plastic synapses of any of those genomes.
    """
    ids, numbers = np.empty(ends.shape[1], np.int64), np.empty(ends.shape[1], np.int64)
    most_neurons, most_fixed, most_plastic = 1, 0, 0
    for genome in range(first, stop):
        genes, gene_ends = genomes.genes[genome, : genomes.counts[genome]], ends[genome]
        listed = _list_neurons(genes, ids, gene_ends)
        for neuron in range(listed):
            numbers[neuron] = ids[neuron] >= MODULATOR
        _mark_needed(genes, ids[:listed], gene_ends, numbers)
        neurons = synapses = plastic = 0
        for neuron in range(listed):
            numbers[neuron], neurons = neurons if numbers[neuron] else PAD, neurons + numbers[neuron]
        for index in range(len(genes)):
            source, is_live = genes[index]["source"], gene_ends[index, SOURCE] != PAD
            gene_ends[index, TARGET] = numbers[gene_ends[index, TARGET]] if is_live else PAD
            if is_live and source >= FIRST_HIDDEN:
                source = inputs + 1 + numbers[gene_ends[index, SOURCE]]
            gene_ends[index, SOURCE] = source
            synapses, plastic = synapses + is_live, plastic + (is_live & genes[index]["plastic"])
        most_neurons = max(most_neurons, neurons)
        most_fixed, most_plastic = max(most_fixed, synapses - plastic), max(most_plastic, plastic)
    return most_neurons, most_fixed, most_plastic


@inlined
def _list_neurons(genes: np.ndarray, ids: np.ndarray, ends: np.ndarray) -> int:
    """Each gene's target becomes a place among the ``ids``."""
    listed, last = 0, -1
    for index in range(len(genes)):
        listed, last = listed + (genes[index]["target"] != last), genes[index]["target"]
        ids[listed - 1], ends[index, SOURCE], ends[index, TARGET] = last, PAD, listed - 1
    return listed


@inlined
def _mark_needed(genes: np.ndarray, ids: np.ndarray, ends: np.ndarray, needed: np.ndarray) -> None:
    """From the outputs back. A gene that is reached gets a source: its place among the ``ids``, or else 0."""
    again = True
    while again:
        again = False
        for index in range(len(genes) - 1, -1, -1):
            source, target = genes[index]["source"], ends[index, TARGET]
            if not (genes[index]["enabled"] and needed[target]):
                continue
            place = 0
            if source >= FIRST_HIDDEN:
                while place < len(ids) and ids[place] != source:
                    place += 1
                # A delayed gene lies dormant once its source is lost.
                if place == len(ids):
                    continue
                # A neuron that comes later has been passed over already.
                again, needed[place] = again or (place > target and not needed[place]), 1
            ends[index, SOURCE] = place


@lean
def _write(genomes: Genomes, ends: np.ndarray, tables: Tables, first: int, stop: int) -> None:
    for genome in range(first, stop):
        genes, gene_ends = genomes.genes[genome, : genomes.counts[genome]], ends[genome]
        activation, weights = tables.activation[genome], tables.weights[genome]
        sources, targets = tables.fixed[SOURCE, genome], tables.fixed[TARGET, genome]
        fixed = plastic = np.uint64(0)
        _fill(activation, PAD)
        for index in range(len(genes)):
            gene, source, target = genes[index], gene_ends[index, SOURCE], gene_ends[index, TARGET]
            if target == PAD:
                continue
            activation[np.uint32(target)] = gene["activation"]
            if gene["plastic"]:
                tables.plastic[SOURCE, genome, plastic], tables.plastic[TARGET, genome, plastic] = (
                    source,
                    target,
                )
                plastic += np.uint64(1)
            else:
                sources[fixed], targets[fixed], weights[fixed] = source, target, gene["weight"]
                fixed += np.uint64(1)
        _fill(weights[fixed:], 0)
        for end in (SOURCE, TARGET):
            _fill(tables.fixed[end, genome, fixed:], PAD)
            _fill(tables.plastic[end, genome, plastic:], PAD)
        if len(tables.neuron_values):
            _write_extras(genes, gene_ends, tables, genome)


@inlined
def _write_extras(genes: np.ndarray, ends: np.ndarray, tables: Tables, genome: int) -> None:
    fixed = plastic = 0
    tables.modulators[genome] = PAD
    _fill(tables.fixed[DELAY, genome], 0)
    _fill(tables.plastic[DELAY, genome], 0)
    for at in range(len(tables.neuron_values)):
        _fill(tables.neuron_values[at, genome], 1)
    for index in range(len(genes)):
        gene, target = genes[index], ends[index, TARGET]
        if target == PAD:
            continue
        if gene["delay"] and gene["plastic"]:
            tables.plastic[DELAY, genome, plastic] = gene["delay"]
        elif gene["delay"]:
            tables.fixed[DELAY, genome, fixed] = gene["delay"]
        fixed, plastic = fixed + (not gene["plastic"]), plastic + gene["plastic"]
        if gene["target"] == MODULATOR:
            tables.modulators[genome] = target
        if gene["leak"] or gene["beta_scale"] or gene["tau_scale"]:
            for at, value in enumerate((gene["leak"], gene["beta_scale"], gene["tau_scale"])):
                tables.neuron_values[at, genome, target] = math.exp(np.float64(value))


@inlined
def _fill(row: np.ndarray, value: int) -> None:
    for at in range(len(row)):
        row[at] = value
