"""The first generation: minimal networks, or mutated copies of a given one."""

import math

import numpy as np

from neuroevo._runtime.jit import compiled, hot
from neuroevo.errors import InputError
from neuroevo.models import DPCNetwork
from neuroevo.models.dpc.constants import ACTIVATIONS, CORRELATIONS, PRODUCT_RULE
from neuroevo.models.dpc.spec import is_general
from neuroevo.models.dpc.spec_checks import PER_NEURON, output_names
from neuroevo.neat.genome import (
    DELAYED,
    FIRST_HIDDEN,
    FIXED,
    GENE,
    HEBB,
    MODULATOR,
    NO_PIN,
    OUTPUT,
    PEARSON,
    PLASTIC,
    THRESHOLD,
    Genomes,
    blank_genomes,
    clone,
    find,
    insert,
    is_sound,
    of_run,
)
from neuroevo.neat.rng import below, signed, stream
from neuroevo.neat.settings import Rules, SearchSettings
from neuroevo.neat.values import mutate_parameters, mutate_weights, new_gain, new_parameter, new_weight


def as_genome(network: DPCNetwork, settings: SearchSettings, rules: Rules, width: int) -> Genomes:
    """``width`` is the search's number of parameters."""
    spec = network.to_dict()
    for name, has, wanted in (
        ("inputs", network.inputs, rules.inputs),
        ("outputs", network.outputs, settings.outputs),
    ):
        if has != wanted:
            raise InputError(f"start has {has} {name} and the search has {wanted}")
    if (is_general(spec) and not settings.is_general) or ("hebb" in spec and width <= HEBB):
        raise InputError(
            "start has parts that this search cannot grow: set recurrent, leaky or whichever made them"
        )
    if not settings.plastic and any("plastic" in synapse for synapse in spec["synapses"]):
        raise InputError(
            "plastic=False does not suit a search that starts from a network with plastic synapses"
        )
    if settings.modulation and "modulator" not in spec:
        # No mutation makes a gate, so the start gets one that is open.
        gate = {"from": "bias", "to": "gate", "weight": 1.0}
        spec |= {
            "modulator": "gate",
            "neurons": spec["neurons"] | {"gate": "linear"},
            "synapses": [*spec["synapses"], gate],
        }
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
    for name, (low, high) in zip(("beta", "tau", "m"), rules.ranges, strict=False):
        if not low <= spec[name] <= high:
            raise InputError(
                f"start has {name} {spec[name]:g}, and the search's {name}_range is [{low:g}, {high:g}]"
            )
    if not (len(genes) and is_sound(genome, rules.ranges, rules.inputs, settings.outputs or 1)):
        raise InputError("start needs a fixed synapse into every neuron")
    return genome


@compiled
def found(rules: Rules, seed: int, run_ids: np.ndarray, pins: np.ndarray, first: Genomes) -> None:
    size = len(first.counts) // len(run_ids)
    for run in range(len(run_ids)):
        rng, genomes = stream(seed, run_ids[run], 0, 0), of_run(first, run, size)
        for genome in range(size):
            genomes.counts[genome] = _start_genes(rules, rng, genomes.genes[genome], pins[run])
            for index in range(PEARSON + 1):
                genomes.parameters[genome, index] = new_parameter(rules, rng, index)


@hot
def _start_genes(rules: Rules, rng: np.ndarray, genes: np.ndarray, pin: int) -> int:
    count = 0
    if rules.of["modulation"]:
        # The gate starts open.
        genes[insert(genes, count, rules.inputs, MODULATOR, FIXED, 0)]["weight"], count = 1.0, 1
    for output in range(int(rules.of["outputs"])):
        count += _start_output(rules, rng, genes[count:], OUTPUT + output, pin)
    return count


@hot
def _start_output(rules: Rules, rng: np.ndarray, genes: np.ndarray, y: int, pin: int) -> int:
    """Inputs plastic to ``y``; the bias, and the pinned or else the first of those inputs, fixed to ``y``.

    With ``start_fixed``, every one of those inputs is fixed instead. A recurrent ``y`` also reads itself.
    """
    count, unseen, kind = 0, rules.inputs - (pin != NO_PIN), FIXED if rules.of["start_fixed"] else PLASTIC
    wanted, gain = min(int(rules.of["start_inputs"]), unseen), new_gain(rules, rng)
    while count < wanted:
        column = count if wanted == unseen else below(rng, unseen)
        column += NO_PIN != pin <= column
        if find(genes, count, column, y, kind) < 0:
            place, count = insert(genes, count, column, y, kind, 0), count + 1
            genes[place]["weight"] = gain * new_weight(rules, rng) if kind == FIXED else 0.0
    if kind == PLASTIC or pin != NO_PIN:
        gene = genes[insert(genes, count, genes[0]["source"] if pin == NO_PIN else pin, y, FIXED, 0)]
        gene["weight"], gene["pinned"] = new_weight(rules, rng) if pin == NO_PIN else 1.0, pin != NO_PIN
        count += 1
    if rules.of["recurrent"]:
        genes[insert(genes, count, y, y, DELAYED, 0)]["weight"], count = signed(rng), count + 1
    if rules.of["bias"]:
        genes[insert(genes, count, rules.inputs, y, FIXED, 0)]["weight"] = new_weight(rules, rng)
    return count + int(rules.of["bias"])


@compiled
def found_from(rules: Rules, seed: int, run_ids: np.ndarray, start: Genomes, first: Genomes) -> None:
    """Each copy has a weight mutation, and a parameter mutation if the search has those."""
    size = len(first.counts) // len(run_ids)
    for run in range(len(run_ids)):
        rng, genomes = stream(seed, run_ids[run], 0, 0), of_run(first, run, size)
        for genome in range(size):
            clone(start, 0, genomes, genome)
            mutate_weights(rules, rng, genomes.genes[genome], genomes.counts[genome], 1.0)
            if rules.of["parameter_mutation"]:
                mutate_parameters(rules, rng, genomes.parameters[genome], 1.0)
            genomes.parameters[genome, THRESHOLD] = new_parameter(rules, rng, THRESHOLD)
