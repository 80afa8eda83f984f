"""Scores the rows of a version 1 model. Those files do not store the constants below, so none may change.

NaN means unknown. It spreads from a missing value to the predictions and views that need that value,
and whatever it reaches sits the row out.
"""

import math
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import compiled, hot, inlined
from neuroevo.detectors.mixture import novelty_of, share_blame
from neuroevo.models.dpc.constants import ABS, GAUSSIAN, RELU, SQUARE, STEP

LEVEL_LIMIT = 1e12
# A reading this many times beyond its limit alarms by its level, and otherwise counts as missing.
ABSURD = 100.0
# Bounds what one wild reading does to a baseline.
BASELINE_PULL_LIMIT = 8.0
# A baseline that may not learn loses its speed over this many rows.
COASTING_ROWS = 512
RESIDUAL_LIMIT = 12.0
# What is left of a view's score after each row that it sits out.
FADE = 0.9


def _record(floats: str, integers: str) -> np.dtype:
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "u8") for name in integers.split()])


CHANNEL = _record("offset scale step_scale limit rate", "drifts holds")
TAP = _record("limit", "channel lag")
NEURON = _record("", "activation stop")  # its synapses end at `stop`, where the next neuron's start
SYNAPSE = _record("weight", "source")
PLASTIC = _record("beta tau", "synapse target output")
AVERAGE = _record("rate", "source energy")
VIEW = _record("floor gain rate", "first size kernels numbers")
FEATURE = _record("", "source channel")


class Program(NamedTuple):
    """A model as tables. A source is a place among the signals: levels, taps, the bias, neurons, averages."""

    channels: np.ndarray
    taps: np.ndarray
    neurons: np.ndarray
    synapses: np.ndarray
    plastic: np.ndarray
    averages: np.ndarray
    views: np.ndarray
    features: np.ndarray
    numbers: np.ndarray  # each view's `lanes`


class State(NamedTuple):
    recent: np.ndarray  # [longest lag + 1, channels], values; row t lies in slot t % len(recent)
    readings: np.ndarray  # [channels], the last row
    baselines: np.ndarray  # [channels]
    speeds: np.ndarray  # [channels], of the baselines
    averages: np.ndarray
    views: np.ndarray
    plastic_weights: np.ndarray  # [synapses], 0 for a fixed one
    products: np.ndarray  # [plastic], source times target on the last row that taught


@inlined
def compress(value: float, limit: float) -> float:
    """Logarithmic beyond the limit: order is kept, and a wild reading is soon forgotten."""
    excess = abs(value) - limit
    return math.copysign(limit + math.log1p(excess), value) if excess > 0 else value


@inlined
def _clip(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value


@hot
def _read(program: Program, state: State, row: np.ndarray, slot: int, signals: np.ndarray) -> None:
    channels = len(program.channels)
    for index in range(channels):
        channel, reading = program.channels[index], row[index]
        if channel["holds"] and math.isnan(reading):
            reading = state.readings[index]
        level = (reading - channel["offset"]) / channel["scale"] - state.baselines[index]
        signals[index] = level = _clip(level, LEVEL_LIMIT)
        if abs(level) > ABSURD * channel["limit"]:
            reading = level = np.nan
        value = (reading - state.readings[index]) / channel["step_scale"] if channel["drifts"] else level
        state.readings[index] = reading
        state.recent[slot, index] = compress(_clip(value, LEVEL_LIMIT), channel["limit"])
    for index in range(len(program.taps)):
        tap = program.taps[index]
        value = state.recent[slot - np.int64(tap["lag"]), tap["channel"]]
        signals[channels + index] = np.nan if abs(value) > tap["limit"] else value


@inlined
def _activate(total: float, activation: np.int64) -> float:
    if activation == STEP:
        return 1.0 if total > 0 else total - total
    if activation == RELU:
        return 0.0 if total < 0 else total
    if activation == ABS:
        return abs(total)
    if activation == SQUARE:
        return total * total
    return math.exp(-total * total) if activation == GAUSSIAN else total


@hot
def _predict(program: Program, state: State, signals: np.ndarray) -> None:
    first, start = len(program.channels) + len(program.taps) + 1, np.uint64(0)
    for index in range(len(program.neurons)):
        neuron, total = program.neurons[index], 0.0
        for at in range(start, neuron["stop"]):
            synapse = program.synapses[at]
            total += (synapse["weight"] + state.plastic_weights[at]) * signals[synapse["source"]]
        signals[first + index], start = _activate(total, np.int64(neuron["activation"])), neuron["stop"]
    first += len(program.neurons)
    for index in range(len(program.averages)):
        average = program.averages[index]
        value = compress(_clip(signals[average["source"]], LEVEL_LIMIT), RESIDUAL_LIMIT)
        if not math.isnan(value):
            value = value * value if average["energy"] else value
            state.averages[index] += average["rate"] * (value - state.averages[index])
            value = math.sqrt(state.averages[index]) if average["energy"] else state.averages[index]
        signals[first + index] = value


@hot
def _score_views(
    program: Program, state: State, signals: np.ndarray, pooled: bool, work: np.ndarray, out: np.ndarray
) -> float:
    """Writes each channel's contribution, and gives the row's novelty."""
    total = 0.0
    for index in range(len(program.views)):
        view = program.views[index]
        size, kernels = np.int64(view["size"]), np.int64(view["kernels"])
        features, numbers = program.features[view["first"] :], program.numbers[view["numbers"] :]
        point, known = work[0, :size], True
        for at in range(size):
            point[at] = signals[features[at]["source"]]
            known &= not math.isnan(point[at])
        if known:
            novelty, best = novelty_of(numbers, point, work[1, :kernels], work[2, :kernels])
            score = view["gain"] * max(novelty - view["floor"], 0.0)
            state.views[index] = (1 - view["rate"]) * state.views[index] + view["rate"] * score
            if pooled and index == 0:
                share_blame(numbers, kernels, best, point, out)
        else:
            state.views[index] *= FADE
        if pooled:
            total += state.views[index]
        else:
            out[features[0]["channel"]] += state.views[index]
            total = max(total, out[features[0]["channel"]])
    for index in range(len(out) if pooled else 0):
        out[index] *= total
    return total


@hot
def _learn(program: Program, state: State, signals: np.ndarray) -> None:
    """The DPC rule, with the product correlation over a window of 2."""
    for index in range(len(program.plastic)):
        plastic = program.plastic[index]
        if not math.isfinite(signals[plastic["output"]]):
            continue
        synapse, last = plastic["synapse"], state.products[index]
        product = signals[program.synapses[synapse]["source"]] * signals[plastic["target"]]
        correlation = product if math.isnan(last) else (product + last) / 2
        weight = state.plastic_weights[synapse]
        state.plastic_weights[synapse] = weight + (-weight - plastic["beta"] * correlation) / plastic["tau"]
        state.products[index] = product


@hot
def _move_baselines(program: Program, state: State, signals: np.ndarray, learning: bool) -> None:
    """Holt's smoothing, which does not lag a steady drift. Drift goes on during an alarm, so it coasts."""
    for index in range(len(program.channels)):
        channel, known = program.channels[index], not math.isnan(state.readings[index])
        pull = channel["rate"] * _clip(signals[index], BASELINE_PULL_LIMIT) if known else 0.0
        if channel["drifts"]:
            state.baselines[index] += pull
        elif learning and known:
            state.baselines[index] += state.speeds[index] + pull
            state.speeds[index] += pull * channel["rate"] / 2
        else:
            state.baselines[index] += state.speeds[index]
            state.speeds[index] *= 1 - 1 / COASTING_ROWS


@compiled
def run(
    tables: tuple[np.ndarray, ...],
    memory: tuple[np.ndarray, ...],
    rows: np.ndarray,
    rows_seen: int,
    pooled: bool,
    learn_below: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores ``[rows]`` and contributions ``[rows, channels]``. Rows that score under ``learn_below`` teach.

    ``tables`` and ``memory`` are a ``Program`` and a ``State`` as plain tuples, which are quicker to pass.
    """
    program, state = Program(*tables), State(*memory)
    channels, widest = len(program.channels), np.int64(1)
    for view in program.views:
        widest = np.maximum(widest, np.int64(np.maximum(view["size"], view["kernels"])))
    signals = np.ones(channels + len(program.taps) + 1 + len(program.neurons) + len(program.averages))
    work = np.empty((3, widest))
    scores, contributions = np.empty(len(rows)), np.zeros((len(rows), channels))
    for time in range(len(rows)):
        _read(program, state, rows[time], (rows_seen + time) % len(state.recent), signals)
        _predict(program, state, signals)
        scores[time] = math.log1p(_score_views(program, state, signals, pooled, work, contributions[time]))
        learning = scores[time] < learn_below
        if learning:
            _learn(program, state, signals)
        _move_baselines(program, state, signals, learning)
    return scores, contributions
