"""Fitting a channel's design to all rows, and scoring each stretch with a fit that left it out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuroevo.detectors.joined import views
from neuroevo.detectors.joined.design import SHAPE_KERNELS, Design, typical
from neuroevo.detectors.joined.fitness import RESIDUAL_BLUR, smoothed
from neuroevo.detectors.joined.model import Feature, Predictor, View
from neuroevo.detectors.joined.predictors import make_predictor, stable_rate
from neuroevo.detectors.joined.ridge import Line, Moments
from neuroevo.detectors.joined.settings import Settings
from neuroevo.detectors.joined.trial import Subject

FOLDS = 4
# Each channel is scaled by this quantile of its own scores, so that a restless one deafens no other.
HIGH = 0.99
# A channel that has been seen to drift is likely to change in other ways too.
DRIFT_WEIGHT = 0.25


class ChannelFit(NamedTuple):
    predictor: Predictor
    views: list[View]
    held_out: np.ndarray  # [time], the channel's contribution under fits that did not see that row


def stretches(known: np.ndarray) -> np.ndarray:
    """For each row, which of ``FOLDS`` stretches with equally many known rows it lies in."""
    return np.minimum(np.cumsum(known) * FOLDS // (known.sum() + 1), FOLDS - 1)


def cross_fit(subject: Subject, design: Design, settings: Settings) -> ChannelFit:
    channel, (layout, correction, shape) = subject.index, design
    taps = list(dict.fromkeys(layout.taps + (correction.taps if correction else [])))
    table = subject.table(taps)
    if correction:
        table[0] += correction(taps, table)
    table = table[: len(layout.taps)]
    complete, window = np.isfinite(table).all(0), subject.table(shape.taps(channel)).T

    blur = views.value_blur(subject.values[channel])

    def fit(rows: np.ndarray) -> tuple[Line, list[tuple[View, np.ndarray]]]:
        """The predictor's line, and each view with its features on every row."""
        line = Moments(table[:, rows & complete]).line(0, range(1, len(table)))
        residuals = line.errors(table[0], table[1:]) / line.error
        if not settings.parts.kernels:
            energies = [Feature("energy", channel, span) for span in layout.spans[2:]]
            return line, [(views.unit_view(energies), views.averaged(residuals, energies))]
        features = views.residual_features(channel, layout.spans)
        points = views.averaged(residuals, features)
        errors = views.fit_view(features, points[rows], 1, RESIDUAL_BLUR, settings.seed)
        history = views.fit_view(shape.features(channel), window[rows], SHAPE_KERNELS, blur, settings.seed)
        return line, [
            (errors, points),
            (replace(history, gain=shape.weight, smoothing=shape.smoothing), window),
        ]

    known = np.isfinite(subject.readings)
    line, final = fit(known)
    folds, raw = stretches(known), np.empty((len(final), len(known)))
    for fold in range(FOLDS):
        for scores, (view, points) in zip(raw, fit(folds != fold)[1], strict=True):
            scores[folds == fold] = views.raw_scores(view, points[folds == fold])

    gains, held_out = [], np.zeros(len(known))
    for scores, (view, _) in zip(raw, final, strict=True):
        averages = smoothed(scores, view.smoothing)
        gains.append(view.gain / typical(averages[np.isfinite(scores)]))
        held_out += gains[-1] * averages
    weight = DRIFT_WEIGHT if subject.channel.drifts else 1.0
    weight /= max(float(np.quantile(held_out[known], HIGH)), sum(view.gain for view, _ in final))
    scaled = [replace(view, gain=weight * gain) for gain, (view, _) in zip(gains, final, strict=True)]
    rate = stable_rate([subject.channels[tap.channel].limit for tap in layout.taps[1:]])
    predictor = make_predictor(layout.taps, line, correction, rate if settings.parts.plasticity else 0)
    return ChannelFit(predictor, scaled, weight * held_out)
