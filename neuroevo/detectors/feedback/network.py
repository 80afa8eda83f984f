"""Feedback at work on one recording.

Alarms go by the network or the blend, whichever is higher, so that learning one kind of fault hides no other.
The blend fades only within its normal range. Above that, only a record is lowered: one that is like a known
false alarm, and not more like a known incident. A series' false alarms are left to its tracker, and its
scores, which only rank and flag, lean towards the network.
"""

import math

import numpy as np

from neuroevo._runtime.jit import compiled, hot, lean
from neuroevo.detectors.alarms.episodes import NOVELTY
from neuroevo.detectors.feedback.inputs import gather
from neuroevo.detectors.feedback.learnt import ACTIVATION, SOURCE, TARGET, Feedback
from neuroevo.detectors.feedback.patterns import nearest, write_pattern
from neuroevo.models.dpc.activation import activate

# Past this, a network's score grows as its logarithm, so that its novelty stays finite and in order.
KNEE = 20.0
# What is left of a suppressed row's excess, which keeps such rows in order too.
SUPPRESSED = 1e-3


@hot
def _answer(terms: np.ndarray, weights: np.ndarray, values: np.ndarray) -> float:
    """``values`` has the inputs and the bias, and takes the neurons."""
    total = y = 0.0
    for at in range(len(terms)):
        total += weights[at] * values[terms[at, SOURCE]]
        if at + 1 == len(terms) or terms[at + 1, TARGET] != terms[at, TARGET]:
            values[terms[at, TARGET]] = y = activate(total, terms[at, ACTIVATION])
            total = 0.0
    if math.isnan(y):
        return 0.0
    return KNEE + math.log1p(min(y - KNEE, 1e100)) if y > KNEE else y


@hot
def _faded(blend: float, sure: float) -> float:
    novelty = math.expm1(blend)
    return blend if novelty >= sure else math.log1p(novelty * novelty / sure)


@hot
def _leaning(score: float, y: float, share: float) -> float:
    return score - share * (score - max(y, 0.0))


@hot
def _credit(
    terms: np.ndarray, weights: np.ndarray, values: np.ndarray, y: float, first: int, credit: np.ndarray
) -> None:
    """Adds how far ``y`` falls without each channel's own inputs, which begin at ``first``."""
    channels = len(credit)
    for channel in range(channels):
        novelty, level, is_read = first + channel, first + channels + channel, False
        for at in range(len(terms)):
            is_read |= terms[at, SOURCE] == novelty or terms[at, SOURCE] == level
        if is_read:
            held = values[novelty], values[level]
            values[novelty] = values[level] = 0.0
            credit[channel] = max(y - _answer(terms, weights, values), 0.0)
            values[novelty], values[level] = held


@lean
def _revise(
    inputs: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    false: np.ndarray,
    real: np.ndarray,
    rules: np.ndarray,
    values: np.ndarray,
    work: np.ndarray,
    kept: np.ndarray,
    scores: np.ndarray,
    contributions: np.ndarray,
    evidence: np.ndarray,
) -> None:
    calm, near, far, signals = rules[0], rules[1], rules[2], int(rules[3])
    channels = contributions.shape[1]
    pattern, credit = work[channels:], work[:channels]
    for row in range(len(scores)):
        for at in range(inputs.shape[1]):
            values[at] = inputs[row, at]
        blend, y = scores[row], _answer(terms, weights, values)
        score, novelty, kept[row] = max(_faded(blend, rules[4]), y), math.expm1(blend), 1.0
        if score > calm and len(false):
            write_pattern(inputs[row], channels, pattern)
            distance = nearest(pattern, false)
            if distance < far and distance < nearest(pattern, real):
                score = calm + (score - calm) * max((distance - near) / (far - near), SUPPRESSED)
        scores[row] = _leaning(score, y, rules[5])
        if scores[row] < blend:
            kept[row], share = math.expm1(scores[row]) / novelty, math.expm1(score) / novelty
            for channel in range(channels):
                # What has settled is no longer in the blend, and must not fade with it.
                left = evidence[row, channel, NOVELTY] - (1 - share) * contributions[row, channel]
                evidence[row, channel, NOVELTY] = max(left, 0.0)
                contributions[row, channel] *= kept[row]
        elif score > blend:
            credit[:] = 0.0
            if score > calm:
                _credit(terms, weights, values, y, 1 + signals, credit)
            named = 0.0
            for channel in range(channels):
                named += credit[channel]
            # What no channel's own inputs explain is shared as the blend's novelty was.
            rest, added = max(y - named, 0.0), math.expm1(score) - novelty
            for channel in range(channels):
                share = contributions[row, channel] / novelty if novelty > 0 else 1 / channels
                part = added * (credit[channel] + rest * share) / (named + rest)
                contributions[row, channel] += part
                evidence[row, channel, NOVELTY] += part


class NetworkRun:
    """``shares [channels, signals]`` weigh each signal's votes. A call takes at most ``room`` rows."""

    def __init__(self, feedback: Feedback, shares: np.ndarray, room: int) -> None:
        layout, (terms, weights) = feedback.layout, feedback.terms
        self.memory, self.inputs = np.zeros(layout.memory), np.empty((room, layout.width))
        # The share of the blend's novelty that each of the last rows kept.
        self.kept = np.empty(room)
        self._shares, self._leaks = shares, np.array(feedback.leaks)
        rules = np.array([feedback.calm, *feedback.reach[:2], layout.signals, feedback.sure, feedback.lean])
        false, real = feedback.false_alarms, feedback.incidents
        work = np.ones(layout.width + 1 + len(terms)), np.empty(layout.channels + layout.width)
        self._tables = self.inputs, terms, weights, false, real, rules, *work, self.kept

    def revise(
        self,
        votes: np.ndarray,
        levels: np.ndarray,
        first: int,
        scores: np.ndarray,
        contributions: np.ndarray,
        evidence: np.ndarray,
    ) -> None:
        """Changes the last three."""
        gather(
            scores, contributions, votes, self._shares, levels, first, self._leaks, self.memory, self.inputs
        )
        _revise(*self._tables, scores, contributions, evidence)


@lean
def _answers(
    inputs: np.ndarray, terms: np.ndarray, weights: np.ndarray, values: np.ndarray, y: np.ndarray
) -> None:
    for row in range(len(inputs)):
        for at in range(inputs.shape[1]):
            values[at] = inputs[row, at]
        y[row] = _answer(terms, weights, values)


def taught_scores(feedback: Feedback, inputs: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
    """Before any false alarm is suppressed. ``y`` stands in for the network's own answers."""
    y = answers(feedback, inputs) if y is None else y
    return _higher(inputs[:, 0].astype(float), y, feedback.sure, feedback.lean)


@compiled
def _higher(blend: np.ndarray, y: np.ndarray, sure: float, share: float) -> np.ndarray:
    return np.array([_leaning(max(_faded(blend[at], sure), y[at]), y[at], share) for at in range(len(y))])


def answers(feedback: Feedback, inputs: np.ndarray) -> np.ndarray:
    """The network's own scores. They are 0 without one."""
    (terms, weights), y = feedback.terms, np.empty(len(inputs))
    _answers(inputs, terms, weights, np.ones(inputs.shape[1] + 1 + len(terms)), y)
    return y
