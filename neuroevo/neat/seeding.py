"""A first generation made of mutated copies of a given network."""

import math

import numpy as np

from neuroevo._runtime.jit import compiled
from neuroevo.errors import InputError
from neuroevo.models import DPCNetwork
from neuroevo.models.dpc.constants import ACTIVATIONS, CORRELATIONS, PRODUCT_RULE
from neuroevo.models.dpc.spec import is_general
from neuroevo.models.dpc.spec_checks import PER_NEURON, output_names
from neuroevo.neat.breeding import Generation
from neuroevo.neat.genome import (
    FIRST_HIDDEN,
    GENE,
    HEBB,
    MODULATOR,
    OUTPUT,
    PEARSON,
    THRESHOLD,
    Genomes,
    blank_genomes,
    is_sound,
)
from neuroevo.neat.rng import stream
from neuroevo.neat.settings import Rules, SearchSettings
from neuroevo.neat.species import speciate
from neuroevo.neat.values import mutate_parameters, mutate_weights, new_parameter


def as_genome(network: DPCNetwork, settings: SearchSettings, rules: Rules, width: int) -> Genomes:
    """``width`` is the search's number of parameters."""
    spec = network.to_dict()
    for name, own, wanted in (
        ("inputs", network.inputs, rules.inputs),
        ("outputs", network.outputs, settings.outputs),
    ):
        if own != wanted:
            raise InputError(f"start has {own} {name} and the search has {wanted}")
    if (is_general(spec) and not settings.is_general) or ("hebb" in spec and width <= HEBB):
        raise InputError(
            "start has parts that this search cannot grow: set recurrent, leaky or whichever made them"
        )
    gap = (OUTPUT - FIRST_HIDDEN) // (len(spec["neurons"]) + 1)
    ids = {name: FIRST_HIDDEN + gap * place for place, name in enumerate(spec["neurons"], start=1)}
    ids |= {name: OUTPUT + place for place, name in enumerate(output_names(network.outputs))} | {
        "bias": rules.inputs
    }
    ids |= {spec["modulator"]: MODULATOR} if "modulator" in spec else {}
    genes = np.zeros(len(spec["synapses"]), GENE)
    for gene, synapse in zip(genes, spec["synapses"], strict=True):
        source, target = synapse["from"], synapse["to"]
        gene["source"], gene["target"] = ids[source] if source in ids else int(source[1:]), ids[target]
        gene["weight"], gene["plastic"], gene["enabled"] = (
            synapse.get("weight", 0),
            "plastic" in synapse,
            True,
        )
        gene["activation"], gene["delay"] = (
            ACTIVATIONS.index(spec["neurons"].get(target, "linear")),
            synapse.get("delay", 0),
        )
        for key, field in PER_NEURON.items():
            gene[field] = math.log(max(spec.get(key, {}).get(target, 1), 1e-12))
    genome = blank_genomes(1, len(genes), width)
    genome.genes[0], genome.counts[0] = (
        np.sort(genes, order=["target", "source", "delay", "plastic"]),
        len(genes),
    )
    threshold, rule = (
        np.clip(spec.get("threshold", 0), *rules.ranges[THRESHOLD]),
        CORRELATIONS.index(spec["correlation"]),
    )
    genome.parameters[0, : PEARSON + 1] = spec["beta"], spec["tau"], spec["m"], threshold, rule
    if "hebb" in spec:
        genome.parameters[0, HEBB:] = np.subtract(spec["hebb"], PRODUCT_RULE)
    if not (len(genes) and is_sound(genome, rules.ranges, rules.inputs, settings.outputs or 1)):
        raise InputError(
            "start needs a fixed synapse into every neuron, and beta, tau and m within the search's ranges"
        )
    return genome


@compiled
def found_from(rules: Rules, seed: int, run_ids: np.ndarray, start: Genomes, first: Generation) -> None:
    """Each copy has a weight mutation, and a parameter mutation if the search has those."""
    size, count = first.species.shape[1], start.counts[0]
    for run in range(len(run_ids)):
        rng, rows = stream(seed, run_ids[run], first.number), slice(run * size, (run + 1) * size)
        own = Genomes(first.genomes.genes[rows], first.genomes.counts[rows], first.genomes.parameters[rows])
        for genome in range(size):
            own.counts[genome] = count
            for index in range(count):
                own.genes[genome, index] = start.genes[0, index]
            for index in range(own.parameters.shape[1]):
                own.parameters[genome, index] = start.parameters[0, index]
            mutate_weights(rules, rng, own.genes[genome], count, 1.0)
            if rules.of["parameter_mutation"]:
                mutate_parameters(rules, rng, own.parameters[genome], 1.0)
            own.parameters[genome, THRESHOLD] = new_parameter(rules, rng, THRESHOLD)
        first.compatibility[run] = speciate(
            rules, own, np.empty(0, np.int64), own, rules.of["compatibility"], first.species[run]
        )
