"""Networks laid out to be stepped one at a time.

A cell's *signals* are its neurons, its delay lines as ``DPCState`` holds them, the bias, and the inputs
that it reads. A *term* is a synapse, and terms are in the order of their targets.
"""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import lean

from ..constants import PAD
from ..tensors import DPCState, Extras, Padded, Work, as_array, no_extras

# Columns of `Wiring.counts`.
NEURONS, LINKS, FEEDS, MOVES, WINDOW, RING, PEARSON, MODULATOR = range(8)
# Along the last axis of `neurons`, `terms`, `links` and `link_values`. A link is a plastic synapse.
ACTIVATION, STOP = range(2)
SIGNAL, SYNAPSE = range(2)
TERM, TARGET = range(2)
BETA, TAU, BETA_SCALE, TAU_SCALE = range(4)


class Wiring(NamedTuple):
    """Each array has a row for each network."""

    counts: np.ndarray
    neurons: np.ndarray  # [neurons, 2]: a neuron's terms end at STOP, where the next one's start
    leaks: np.ndarray
    terms: np.ndarray  # [synapses, 2]
    weights: np.ndarray  # [synapses], by term; 0 for a plastic one
    links: np.ndarray  # [plastic, 2]
    link_values: np.ndarray  # [plastic, 4]
    hebb: np.ndarray
    feeds: np.ndarray  # the column of x for each signal after the bias
    moves: np.ndarray  # [moves, (to, from)], among the signals, after each step
    bias: int  # its place among the signals
    memory: int  # how many of the first signals the state holds
    rings: int  # where in the history those begin
    outputs: int


class Cells(NamedTuple):
    x: np.ndarray
    lengths: np.ndarray
    series: np.ndarray
    weights: np.ndarray  # the state, which is changed in place
    history: np.ndarray
    steps: np.ndarray


def arrays_of(work: Work, state: DPCState) -> list[np.ndarray]:
    given = [tensor.detach().contiguous().numpy() for tensor in (work.x, work.lengths, work.series)]
    return given + [np.array(tensor.detach().numpy(), order="C") for tensor in state]


def wire(networks: Padded, extras: Extras | None, inputs: int, outputs: int) -> Wiring:
    named = networks._asdict() | (extras or no_extras(networks))._asdict()
    arrays = SimpleNamespace(**{name: as_array(tensor) for name, tensor in named.items()})
    sources, targets, delays = (
        np.concatenate([getattr(arrays, f"{kind}_{end}") for kind in ("fixed", "plastic")], 1)
        for end in ("source", "target", "delay")
    )
    (count, neurons), width, plastic = (
        arrays.activation.shape,
        targets.shape[1],
        arrays.plastic_target.shape[1],
    )
    sizes = 2 * (arrays.plastic_target != PAD).sum(1) * arrays.m
    bias = neurons + int(delays.max(initial=0)) * width
    counts = np.zeros((count, MODULATOR + 1), np.int64)
    counts[:, WINDOW:].T[:] = arrays.m, sizes.cumsum() - sizes, arrays.pearson, arrays.modulator
    into, link_values = (np.arange(count)[:, None], arrays.plastic_target), np.empty((count, plastic, 4))
    beta, tau, beta_scale, tau_scale = link_values.transpose(2, 0, 1)
    beta_scale[:], tau_scale[:] = arrays.beta_scale[into], arrays.tau_scale[into]
    beta[:], tau[:] = arrays.beta[:, None] * beta_scale, np.maximum(arrays.tau[:, None] * tau_scale, 1)
    wiring = Wiring(
        counts=counts,
        neurons=np.zeros((count, neurons, 2), np.uint32),
        leaks=arrays.leak.copy(),
        terms=np.zeros((count, width, 2), np.uint32),
        weights=np.zeros((count, width)),
        links=np.zeros((count, plastic, 2), np.uint32),
        link_values=link_values,
        hebb=arrays.hebb.copy(),
        feeds=np.zeros((count, width), np.uint32),
        moves=np.zeros((count, int(delays.sum(1).max()), 2), np.uint32),
        bias=bias,
        memory=bias if extras else 0,
        rings=int(sizes.sum()),
        outputs=outputs,
    )
    _fill(wiring, arrays.activation, sources, targets, delays, arrays.fixed_weight, inputs)
    return wiring


@lean
def _fill(
    wiring: Wiring,
    activations: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    delays: np.ndarray,
    weights: np.ndarray,
    inputs: int,
) -> None:
    """Sources, targets and delays are those of the fixed synapses, and then of the plastic ones."""
    first_line, width, fixed = activations.shape[1], targets.shape[1], weights.shape[1]
    for network in range(len(activations)):
        counts, feeds, neurons = wiring.counts[network], wiring.feeds[network], wiring.neurons[network]
        # A counting sort by target. STOP is each neuron's count, then its start, and moves on to its end.
        for target in targets[network]:
            if target != PAD:
                neurons[target, STOP] += 1
        start = 0
        for neuron, activation in enumerate(activations[network]):
            if activation != PAD:
                neurons[neuron, STOP], start = start, start + neurons[neuron, STOP]
                neurons[neuron, ACTIVATION], counts[NEURONS] = activation, neuron + 1
        for synapse, target in enumerate(targets[network]):
            if target == PAD:
                continue
            source, delay, term = sources[network, synapse], delays[network, synapse], neurons[target, STOP]
            neurons[target, STOP] += 1
            signal = source - inputs - 1 if source > inputs else wiring.bias
            if source < inputs:
                feed = 0
                while feed < counts[FEEDS] and feeds[feed] != source:
                    feed += 1
                feeds[feed], counts[FEEDS] = source, max(counts[FEEDS], feed + 1)
                signal += 1 + feed
            for age in range(delay - 1, -1, -1):
                line, move = first_line + age * width + synapse, wiring.moves[network, counts[MOVES]]
                move[0], move[1] = line, line - width if age else signal
                counts[MOVES] += 1
            wiring.terms[network, term, SIGNAL] = (
                first_line + (delay - 1) * width + synapse if delay else signal
            )
            wiring.terms[network, term, SYNAPSE] = synapse
            if synapse < fixed:
                wiring.weights[network, term] = weights[network, synapse]
            else:
                link = wiring.links[network, synapse - fixed]
                link[TERM], link[TARGET] = term, target
                counts[LINKS] += 1
