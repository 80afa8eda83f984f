"""General networks laid out for stepping.

A cell's *signals* are its neurons, its delay lines as ``DPCState`` holds them, the bias, and the inputs
that it reads. A *term* is a synapse, and terms are in the order of their targets.
"""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import compiled

from ..constants import PAD
from ..tensors import DPCState, Extras, Padded, Work, no_extras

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
    own = SimpleNamespace(
        **{name: tensor.detach().cpu().numpy() for name, tensor in networks._asdict().items()}
    )
    more = [tensor.detach().cpu().numpy() for tensor in extras or no_extras(networks)]
    ends = [own.fixed_source, own.plastic_source], [own.fixed_target, own.plastic_target], more[:2]
    synapses = np.stack([np.concatenate(pair, 1) for pair in ends], 2).astype(np.int64)
    (count, neurons), width, plastic = own.activation.shape, synapses.shape[1], own.plastic_target.shape[1]
    leaks, beta_scales, tau_scales, hebb = (np.array(array, np.float64, order="C") for array in more[2:6])
    delays, sizes = synapses[:, :, 2], 2 * own.m.astype(np.int64) * (own.plastic_target != PAD).sum(1)
    bias, targets = neurons + int(delays.max(initial=0)) * width, np.maximum(own.plastic_target, 0)
    counts = np.zeros((count, MODULATOR + 1), np.int64)
    counts[:, WINDOW:].T[:] = own.m, sizes.cumsum() - sizes, own.pearson, more[6]
    scales = [np.take_along_axis(array, targets, 1) for array in (beta_scales, tau_scales)]
    beta, tau = own.beta[:, None] * scales[0], np.maximum(own.tau[:, None] * scales[1], 1)
    wiring = Wiring(
        counts=counts,
        neurons=np.zeros((count, neurons, 2), np.uint32),
        leaks=leaks,
        terms=np.zeros((count, width, 2), np.uint32),
        weights=np.zeros((count, width)),
        links=np.zeros((count, plastic, 2), np.uint32),
        link_values=np.ascontiguousarray(np.stack([beta, tau, *scales], 2)),
        hebb=hebb,
        feeds=np.zeros((count, width), np.uint32),
        moves=np.zeros((count, int(delays.sum(1).max()), 2), np.uint32),
        bias=bias,
        memory=bias if extras else 0,
        rings=int(sizes.sum()),
        outputs=outputs,
    )
    activations, weights = (
        np.array(own.activation, np.int64, order="C"),
        np.array(own.fixed_weight, float, order="C"),
    )
    _fill(wiring, activations, np.ascontiguousarray(synapses), weights, inputs)
    return wiring


@compiled
def _fill(
    wiring: Wiring, activations: np.ndarray, synapses: np.ndarray, weights: np.ndarray, inputs: int
) -> None:
    """``synapses`` is ``[networks, fixed + plastic, (source, target, delay)]``."""
    first_line, width, fixed = activations.shape[1], synapses.shape[1], weights.shape[1]
    for network in range(len(activations)):
        counts, feeds, term = wiring.counts[network], wiring.feeds[network], 0
        for neuron in range(first_line):
            if activations[network, neuron] == PAD:
                break
            for synapse in range(width):
                source, target, delay = synapses[network, synapse]
                if target != neuron:
                    continue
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
                    link[TERM], link[TARGET] = term, neuron
                    counts[LINKS] += 1
                term += 1
            wiring.neurons[network, neuron, ACTIVATION] = activations[network, neuron]
            wiring.neurons[network, neuron, STOP] = term
            counts[NEURONS] += 1
