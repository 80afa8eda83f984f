"""The time loop of networks with delays, leaks, a modulator or the Hebbian rule.

What no loop feeds is still summed along time. The other neurons of a block all take one step before any takes
the next, stage by stage and eight to a vector. Each lane gathers its own sources from the rows, so networks
need not be alike. The synapses that learn then move, in lanes of their own (``learners``).
"""

from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import compiled, hot, inlined, internal

from ..constants import PAD
from .activations import activate_lanes
from .arrays import aligned_zeros
from .groups import form_groups
from .lanes import WIDTH, bits, fma, gather, like, load, scatter, where
from .layout import CHUNK, Block, Call, LoopExtras, Networks
from .learners import Learners, begin_learning, follow_sources, learn, plan_learners
from .plan import plan
from .rows import begin_chunk, end_chunk, memory_start, sum_terms

# A group's vectors in `Loops`: its neurons' rows and activations, their leaks, and then one for each link.
NEURONS, LEAKS, LINKS = 0, WIDTH, 2 * WIDTH


class Loops(NamedTuple):
    groups: np.ndarray  # by stage; `first_unit` is where a group's vectors start
    sources: np.ndarray  # what to add to a step to find a value among the rows
    weights: np.ndarray
    lines: int  # where the delay lines that the state held start among the rows, each oldest first


@compiled
def run_loops(networks: Networks, extras: LoopExtras, call: Call, cells: np.ndarray, blocks: int) -> None:
    """``cells`` are places in ``call.series``, which are cut into so many blocks."""
    for index in range(blocks):
        block_cells = cells[index * len(cells) // blocks : (index + 1) * len(cells) // blocks]
        block = plan(networks, extras, call, block_cells)
        loops = _plan_loops(networks, extras, call, block)
        learners = plan_learners(networks, extras, call, block)
        for start in range(0, block.longest, CHUNK):
            begin_chunk(call, block, start)
            sum_terms(block, block.neurons, start)
            _step(block, loops, learners, start)
            end_chunk(networks, call, block, start)
            _save(networks, call, block, loops, start)


@internal
def _plan_loops(networks: Networks, extras: LoopExtras, call: Call, block: Block) -> Loops:
    groups, members = form_groups(block.cells, block.neurons, networks.pearson, networks.m, False)
    size = 0
    for group in groups:
        group["first_unit"], size = size, size + LINKS + group["fan_in"] * WIDTH
    lines = len(block.remembered) * block.stride
    loops = Loops(groups, np.zeros(size, np.int64), aligned_zeros(size, call.weights), lines)
    _fill_lanes(networks, extras, call, block, loops, members)
    return loops


@hot
def _fill_lanes(
    networks: Networks, extras: LoopExtras, call: Call, block: Block, loops: Loops, members: np.ndarray
) -> None:
    for place in range(len(loops.groups) * WIDTH):
        head = loops.groups[place // WIDTH]["first_unit"] + place % WIDTH
        if members[place] == PAD:
            loops.sources[head + NEURONS] = block.history + block.stride
            continue
        neuron = block.neurons[members[place]]
        cell = block.cells[neuron["cell"]]
        memory = call.history[cell["slot"], memory_start(networks, cell) :]
        loops.sources[head + NEURONS], loops.weights[head + NEURONS] = neuron["row"], neuron["activation"]
        loops.weights[head + LEAKS] = extras.leak[cell["network"], neuron["place"]]
        block.rows[neuron["row"] - 1] = memory[neuron["place"]]
        for index, link in enumerate(block.links[neuron["first_link"] : neuron["stop_link"]]):
            link["weight_at"] = at = head + LINKS + index * WIDTH
            loops.weights[at] = link["weight"]
            for age in range(link["delay"]):
                held = memory[_line_place(networks, link["synapse"], age)]
                block.rows[loops.lines + link["line"] + link["delay"] - 1 - age] = held


@inlined
def _line_place(networks: Networks, synapse: int, age: int) -> int:
    """Where a cell's memory holds what a synapse's source was ``age + 1`` steps ago."""
    fixed, plastic = networks.fixed_target.shape[1], networks.plastic_target.shape[1]
    return networks.activation.shape[1] + age * (fixed + plastic) + fixed + synapse


@hot
def _step(block: Block, loops: Loops, learners: Learners, start: int) -> None:
    rows, sources, weights = block.rows, loops.sources, loops.weights
    begin_learning(learners, start)
    for t in range(min(block.longest - start, CHUNK)):
        if start + t <= block.history:
            # A delayed synapse reads the state's line until that runs out, and its source's row from then on.
            for link in block.links:
                line, row = loops.lines + link["line"] + start, link["source"] - link["delay"]
                sources[link["weight_at"]] = line if start + t < link["delay"] else row
            follow_sources(learners, sources)
        for group in loops.groups:
            head = group["first_unit"]
            total = gather(rows, sources, head + NEURONS, t)
            for at in range(head + LINKS, head + LINKS + group["fan_in"] * WIDTH, WIDTH):
                total = fma(load(weights, at), gather(rows, sources, at, t), total)
            value = activate_lanes(total, load(weights, head + NEURONS), group["activations"])
            leak = load(weights, head + LEAKS)
            if bits(like(leak, 1) < leak):
                last = gather(rows, sources, head + NEURONS, t - 1)
                value = where(like(leak, 1) < leak, last + (value - last) / leak, value)
            scatter(rows, sources, head + NEURONS, t, value)
        learn(learners, rows, weights, t)


@hot
def _save(networks: Networks, call: Call, block: Block, loops: Loops, start: int) -> None:
    """The delay lines and the weights of the cells that have ended."""
    for cell in block.cells:
        if not start < cell["length"] <= start + CHUNK:
            continue
        memory = call.history[cell["slot"], memory_start(networks, cell) :]
        for link in block.links[cell["first_link"] : cell["stop_link"]]:
            if link["synapse"] >= 0:
                call.weights[cell["network"], cell["slot"], link["synapse"]] = loops.weights[
                    link["weight_at"]
                ]
            for age in range(link["delay"]):
                step = cell["length"] - 1 - age
                at = link["source"] - start if step >= 0 else loops.lines + link["line"] + link["delay"]
                memory[_line_place(networks, link["synapse"], age)] = block.rows[at + step]
