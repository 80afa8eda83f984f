"""Structural mutation. Each operator takes a genome's genes and their count, and gives the new count."""

import numpy as np

from neuroevo._runtime.jit import hot
from neuroevo.neat.genome import (
    DELAYED,
    FIRST_HIDDEN,
    FIXED,
    MODULATOR,
    OUTPUT,
    delete,
    find,
    first_into,
    insert,
    is_firm,
    kind_of,
)
from neuroevo.neat.rng import below, hashed, signed, uniform
from neuroevo.neat.settings import Rules
from neuroevo.neat.values import (
    mutate_factors,
    mutate_neuron,
    mutate_parameters,
    mutate_weights,
    new_gain,
    new_weight,
    step_size,
)

# The most genes that one mutation adds.
GROWTH = 4
# Random picks, before an operator decides that the genome has no place for it.
TRIES = 20
EVERY_NEURON = 2**63 - 1
# Below 1 a loop forgets, and above it a saturating neuron holds its state. Each gets half of the draws.
STRONGEST_LOOP = 2.0


@hot
def mutate(
    rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, parameters: np.ndarray, born: int
) -> int:
    """One change of structure or else, as in the original NEAT, changes of value."""
    of, (rate, scale) = rules.of, mutate_factors(rules, rng, parameters)
    growth = rate * _room_to_grow(rules, count)
    if uniform(rng) < growth * of["add_node"]:
        return add_node(rules, rng, genes, count, born)
    if uniform(rng) < growth * of["add_connection"]:
        return add_connection(rules, rng, genes, count, born)
    if uniform(rng) < growth * of["add_branch"]:
        return add_branch(rules, rng, genes, count, born)
    if uniform(rng) < rate * of["remove_connection"]:
        return remove_connection(rng, genes, count)
    if uniform(rng) < rate * of["move_connection"]:
        return move_connection(rules, rng, genes, count, born)
    if uniform(rng) < rate * of["change_activation"]:
        _draw_activation(rules, rng, genes, count, genes[below(rng, count)]["target"])
        return count
    if uniform(rng) < of["weight_mutation"]:
        mutate_weights(rules, rng, genes, count, scale)
    if uniform(rng) < of["parameter_mutation"]:
        mutate_parameters(rules, rng, parameters, scale)
        if rules.of["leaky"] or rules.of["neuron_plasticity"]:
            mutate_neuron(rules, rng, genes, count, scale)
    return count


@hot
def _room_to_grow(rules: Rules, count: int) -> float:
    """The factor on the chances of growing. As it falls, removals catch up with growth that gains nothing."""
    of = rules.of
    free = of["free_genes"] + (of["start_inputs"] + 1) * of["outputs"]
    return min(free / count, 1.0) ** 2 if of["free_genes"] else 1.0


@hot
def add_node(rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, born: int) -> int:
    """Disables ``a → b`` for a fixed ``a → h`` of weight 1, and an ``h → b`` of the old kind and weight."""
    for _ in range(TRIES):
        old = genes[below(rng, count)]
        source, target, kind, weight = old["source"], old["target"], kind_of(old), old["weight"]
        neuron = _new_neuron(genes, count, source, target, kind)
        if old["enabled"] and not (old["pinned"] or old["delay"]) and neuron:
            old["enabled"] = False
            genes[insert(genes, count, source, neuron, FIXED, born)]["weight"] = 1.0
            genes[insert(genes, count + 1, neuron, target, kind, born)]["weight"] = weight
            _draw_activation(rules, rng, genes, count + 2, neuron)
            return count + 2
    return count


@hot
def add_branch(rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, born: int) -> int:
    """Adds a neuron with random inputs and a weak output, leaving what works in place."""
    target = genes[below(rng, count)]["target"]
    source = _draw_source(rules, rng, genes, count, min(target, OUTPUT))
    neuron = _new_neuron(genes, count, source, target, FIXED) if source >= 0 else 0
    if not neuron:
        return count
    genes[insert(genes, count, neuron, target, FIXED, born)]["weight"] = step_size(rules, rng) * signed(rng)
    count += 1
    gain = new_gain(rules, rng)
    remembers = rules.of["recurrent"] and uniform(rng) < rules.of["delay_share"]
    if remembers:
        # A neuron that holds a value needs a loop from the start: without one it would not last to get it.
        genes[insert(genes, count, neuron, neuron, DELAYED, born)]["weight"] = STRONGEST_LOOP * uniform(rng)
        count += 1
    for _ in range(GROWTH - 1 - (1 if remembers else 0)):
        if source >= 0 and find(genes, count, source, neuron, FIXED) < 0:
            genes[insert(genes, count, source, neuron, FIXED, born)]["weight"] = gain * new_weight(rules, rng)
            count += 1
        source = _draw_source(rules, rng, genes, count, neuron)
    _draw_activation(rules, rng, genes, count, neuron)
    return count


@hot
def add_connection(rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, born: int) -> int:
    """Adds a gene, or enables one that is there."""
    plastic, delay = uniform(rng) < rules.of["plastic_share"], 0
    if rules.of["recurrent"] and uniform(rng) < rules.of["delay_share"]:
        delay = 1 + below(rng, int(rules.of["max_delay"]))
    kind = 2 * delay + plastic
    for _ in range(TRIES):
        target = _nth_neuron(genes, count, below(rng, _neurons_before(genes, count, EVERY_NEURON)))
        source = _draw_source(rules, rng, genes, count, EVERY_NEURON if delay else min(target, OUTPUT))
        place = find(genes, count, source, target, kind)
        if place >= 0 and not genes[place]["enabled"]:
            genes[place]["enabled"] = True
            return count
        if place < 0 and source >= 0:
            weight = new_weight(rules, rng) * 10 ** (-rules.of["step_decades"] * uniform(rng))
            genes[insert(genes, count, source, target, kind, born)]["weight"] = 0.0 if plastic else weight
            return count + 1
    return count


@hot
def remove_connection(rng: np.ndarray, genes: np.ndarray, count: int) -> int:
    """Removes a gene, and the neurons that then lead nowhere."""
    for _ in range(TRIES):
        place = below(rng, count)
        spared = False
        for index in range(count):
            spared |= (
                index != place and genes[index]["target"] == genes[place]["target"] and is_firm(genes[index])
            )
        if spared and not genes[place]["pinned"]:
            delete(genes, count, place)
            return _drop_dead_ends(genes, count - 1)
    return count


@hot
def move_connection(rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, born: int) -> int:
    """Makes a gene read another input: half the time the next column, which is the next lag."""
    for _ in range(TRIES):
        place = below(rng, count)
        old = genes[place]
        target, kind, weight = old["target"], kind_of(old), old["weight"]
        source = old["source"] + 2 * below(rng, 2) - 1 if below(rng, 2) else below(rng, rules.inputs)
        movable = old["source"] < rules.inputs and old["enabled"] and not old["pinned"]
        free = 0 <= source < rules.inputs and find(genes, count, source, target, kind) < 0
        if movable and free and not _is_pinned(genes, count, source):
            old_source = old["source"]
            genes[insert(genes, count, source, target, kind, born)]["weight"] = weight
            delete(genes, count + 1, find(genes, count + 1, old_source, target, kind))
            break
    return count


@hot
def _new_neuron(genes: np.ndarray, count: int, source: int, target: int, kind: int) -> int:
    """An id between the two that the genome does not have, or 0 if some sixty splits have used the gap up."""
    low = max(source, FIRST_HIDDEN)
    quarter = (min(target, OUTPUT) - low) // 4
    for attempt in range(count if quarter else 0):
        offset = int(np.int64(hashed(source, target, 2 * attempt + kind) % np.uint64(2 * quarter)))
        if first_into(genes, count, low + quarter + offset) < 0:
            return low + quarter + offset
    return 0


@hot
def _neurons_before(genes: np.ndarray, count: int, target: int) -> int:
    neurons = 0
    for index in range(count):
        is_first = index == 0 or genes[index]["target"] != genes[index - 1]["target"]
        neurons += is_first and genes[index]["target"] < target
    return neurons


@hot
def _nth_neuron(genes: np.ndarray, count: int, nth: int) -> int:
    for index in range(count - 1):
        if nth == 0:
            return genes[index]["target"]
        nth -= genes[index + 1]["target"] != genes[index]["target"]
    return genes[count - 1]["target"]


@hot
def _draw_source(rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, target: int) -> int:
    """A node below ``target``, or -1. A wide table counts as a few inputs, or it would dominate."""
    inputs, bias = int(rules.of["start_inputs"]), int(rules.of["bias"])
    pick = below(rng, inputs + bias + _neurons_before(genes, count, target))
    if pick >= inputs + bias:
        return _nth_neuron(genes, count, pick - inputs - bias)
    source = below(rng, rules.inputs) if pick < inputs else rules.inputs
    return -1 if _is_pinned(genes, count, source) else source


@hot
def _is_pinned(genes: np.ndarray, count: int, source: int) -> bool:
    """The predicted column feeds nothing else: a network could otherwise cancel it with itself."""
    place = find(genes, count, source, OUTPUT, FIXED)
    return place >= 0 and genes[place]["pinned"]


@hot
def _draw_activation(rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, neuron: int) -> None:
    activation = rules.activations[below(rng, len(rules.activations))]
    for index in range(count):
        if genes[index]["target"] == neuron < MODULATOR:
            genes[index]["activation"] = activation


@hot
def _drop_dead_ends(genes: np.ndarray, count: int) -> int:
    neuron, leads_on = -1, True
    for place in range(count - 1, -1, -1):
        if genes[place]["target"] != neuron:
            neuron = genes[place]["target"]
            leads_on = neuron >= MODULATOR or _is_read(genes, count, neuron)
        if not leads_on:
            delete(genes, count, place)
            count -= 1
    return count


@hot
def _is_read(genes: np.ndarray, count: int, neuron: int) -> bool:
    index = count - 1
    while index >= 0 and (genes[index]["source"] != neuron or genes[index]["target"] == neuron):
        index -= 1
    return index >= 0
