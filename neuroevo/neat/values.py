"""Drawing and mutating a genome's numbers: its weights, and beta, tau, m and the threshold."""

import math

import numpy as np

from neuroevo._runtime.jit import hot
from neuroevo.neat.genome import HEBB, PEARSON, STEP_SIZE, STRUCTURE_RATE, copy_neuron
from neuroevo.neat.rng import below, signed, uniform
from neuroevo.neat.settings import Rules

# A genome's own factors stay within a tenth and ten.
WIDEST_FACTOR = math.log(10)
# A neuron's own values move this many times as far as a weight, on a log scale, up to a hundredfold.
NEURON_STEPS, WIDEST_NEURON = 3.0, math.log(100)


@hot
def new_weight(rules: Rules, rng: np.ndarray) -> float:
    return rules.of["weight_range"] * signed(rng)


@hot
def new_gain(rules: Rules, rng: np.ndarray) -> float:
    """A factor on all the weights into a new neuron, drawn on a log scale."""
    return 10 ** (rules.of["weight_decades"] * uniform(rng)) if rules.of["weight_decades"] else 1.0


@hot
def step_size(rules: Rules, rng: np.ndarray) -> float:
    """The weight step, or a fraction of it drawn on a log scale."""
    return rules.of["weight_step"] * 10 ** (-rules.of["step_decades"] * uniform(rng))


@hot
def new_parameter(rules: Rules, rng: np.ndarray, index: int) -> float:
    if index == PEARSON:
        return rules.correlations[below(rng, len(rules.correlations))]
    low, high, share = rules.ranges[index, 0], rules.ranges[index, 1], uniform(rng)
    return low * (high / low) ** share if rules.of["log_parameters"] else low + (high - low) * share


@hot
def mutate_factors(rules: Rules, rng: np.ndarray, parameters: np.ndarray) -> tuple[float, float]:
    """A child's factors on the structural chances and on the weight step. They spread if it does well."""
    if not rules.of["self_adaptation"]:
        return 1.0, 1.0
    for index in (STRUCTURE_RATE, STEP_SIZE):
        moved = parameters[index] + rules.of["self_adaptation"] * signed(rng)
        parameters[index] = min(max(moved, -WIDEST_FACTOR), WIDEST_FACTOR)
    return math.exp(parameters[STRUCTURE_RATE]), math.exp(parameters[STEP_SIZE])


@hot
def mutate_weights(rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, scale: float) -> None:
    # One weight always moves, so that a small share still changes the genome.
    step, sure = scale * step_size(rules, rng), below(rng, count)
    for index in range(count):
        gene = genes[index]
        if gene["plastic"] or gene["pinned"] or (index != sure and uniform(rng) >= rules.of["mutated_share"]):
            continue
        if uniform(rng) < rules.of["replace_value"]:
            gene["weight"] = new_weight(rules, rng)
        else:
            # Where weights may be of several sizes, a large one takes large steps.
            size = max(abs(gene["weight"]), 1.0) if rules.of["weight_decades"] else 1.0
            gene["weight"] += size * step * signed(rng)


@hot
def mutate_parameters(rules: Rules, rng: np.ndarray, parameters: np.ndarray, scale: float) -> None:
    for index in range(PEARSON + 1):
        if uniform(rng) < rules.of["replace_value"]:
            parameters[index] = new_parameter(rules, rng, index)
        elif index != PEARSON:
            value, change = parameters[index], scale * rules.of["weight_step"] * signed(rng)
            value = value * math.exp(change) if rules.of["log_parameters"] else value + change
            parameters[index] = min(max(value, rules.ranges[index, 0]), rules.ranges[index, 1])
    for index in range(HEBB, len(parameters)):
        parameters[index] += scale * step_size(rules, rng) * signed(rng)


@hot
def mutate_neuron(rules: Rules, rng: np.ndarray, genes: np.ndarray, count: int, scale: float) -> None:
    gene, step = genes[below(rng, count)], NEURON_STEPS * scale * rules.of["weight_step"]
    if rules.of["leaky"]:
        gene["leak"] = min(max(gene["leak"] + step * signed(rng), 0), WIDEST_NEURON)
    if rules.of["neuron_plasticity"]:
        gene["beta_scale"] = min(max(gene["beta_scale"] + step * signed(rng), -WIDEST_NEURON), WIDEST_NEURON)
        gene["tau_scale"] = min(max(gene["tau_scale"] + step * signed(rng), -WIDEST_NEURON), WIDEST_NEURON)
    for index in range(count):
        if genes[index]["target"] == gene["target"]:
            copy_neuron(gene, genes[index])
