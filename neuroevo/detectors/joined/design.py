"""Choosing one channel's design: two searches on a cheap fitness, then kernels for a few finalists."""

from itertools import product
from typing import NamedTuple

import numpy as np

from neuroevo.detectors.joined import views
from neuroevo.detectors.joined.evolve_layout import Layout, LayoutJudge, LayoutSpace, evolve_layout
from neuroevo.detectors.joined.evolve_network import evolve_network
from neuroevo.detectors.joined.fitness import ANOMALOUS, NORMAL, RESIDUAL_BLUR, UNJUDGED, separation, smoothed
from neuroevo.detectors.joined.model import Feature, Tap
from neuroevo.detectors.joined.predictors import Correction
from neuroevo.detectors.joined.settings import Settings
from neuroevo.detectors.joined.trial import Subject, Trial, make_trial

SHAPE_KERNELS = 32
# The first of each is the fixed design's.
WINDOWS: tuple[tuple[int, ...], ...] = ((0, 1, 2, 3, 4), (0, 2, 4, 8, 16))
SMOOTHINGS, DRIFT_SMOOTHINGS = (16, 1, 4, 32), (4, 1)
WEIGHTS = (1.0, 4.0, 16.0)
# A view's typical high score, by which it is scaled.
TYPICAL = 0.75
LEAST_TYPICAL = 0.2
# Fitness lost for each step away from the fixed design.
CHANGE_PENALTY = 0.01
# What the unsmoothed history view must add, to be chosen outright.
SHARP_GAIN = 0.06


class Shape(NamedTuple):
    """The view of a channel's recent history."""

    lags: tuple[int, ...]
    smoothing: int
    weight: float  # against the residual view's 1

    def taps(self, channel: int) -> list[Tap]:
        return [Tap(channel, lag) for lag in self.lags]

    def features(self, channel: int) -> list[Feature]:
        return [Feature("value", channel, lag) for lag in self.lags]


class Design(NamedTuple):
    layout: Layout
    correction: Correction | None
    shape: Shape


def typical(scores: np.ndarray) -> float:
    return max(float(np.quantile(scores, TYPICAL)), LEAST_TYPICAL) if len(scores) else 1.0


def choose_design(subject: Subject, settings: Settings) -> Design:
    space = LayoutSpace(subject)
    windows = [lags for lags in WINDOWS if Tap(subject.index, lags[-1]) in space.taps] or [(0, 1)]
    smoothings = DRIFT_SMOOTHINGS if subject.channel.drifts else SMOOTHINGS
    shapes = [Shape(*choice) for choice in product(windows, smoothings, WEIGHTS)]
    fixed = Design(space.layout(space.start), None, shapes[0])
    if settings.parts.search == "none":
        return fixed
    random = np.random.default_rng([settings.seed, subject.index])
    trial, check = (make_trial(subject, space.taps, random) for _ in range(2))
    if not all(t.fitted > 1 and {NORMAL, ANOMALOUS} <= set(np.unique(t.roles)) for t in (trial, check)):
        return fixed
    judge = LayoutJudge(subject, space.taps)
    layout = evolve_layout(space, judge, trial, settings, random)
    network = evolve_network(layout, judge, trial, check, settings, int(random.integers(2**32)))
    correction = None if network is None else Correction(network, space.taps, judge.line(layout).error)
    residuals = judge.residuals([layout], check)[0][0]
    if correction:
        residuals = residuals + correction(check.taps, check.table) / judge.line(layout).error
    return Design(layout, correction, _best_shape(shapes, subject, layout, residuals, check, settings.seed))


def _best_shape(
    shapes: list[Shape], subject: Subject, layout: Layout, residuals: np.ndarray, trial: Trial, seed: int
) -> Shape:
    def scores(
        features: list[Feature], normal: np.ndarray, points: np.ndarray, kernels: int, blur: float
    ) -> np.ndarray:
        return views.raw_scores(views.fit_view(features, normal, kernels, blur, seed), points)

    def scaled(scores: np.ndarray) -> np.ndarray:
        # The rows after an event score high too, so the scale comes from the middle of the normal ones.
        return scores / max(float(np.median(scores[trial.roles == NORMAL])), LEAST_TYPICAL / 2)

    channel, early = subject.index, np.arange(subject.early)
    blur = views.value_blur(subject.values[channel])
    features = list(views.residual_features(channel, layout.spans))
    points = views.averaged(residuals, features)
    errors = scaled(scores(features, points[: trial.fitted], points, 1, RESIDUAL_BLUR))
    raw = {
        shape.lags: scores(
            shape.features(channel),
            subject.table(shape.taps(channel), early).T,
            trial.columns(shape.taps(channel)).T,
            SHAPE_KERNELS,
            blur,
        )
        for shape in {shape.lags: shape for shape in shapes}.values()
    }

    def fitness(shape: Shape, roles: np.ndarray) -> float:
        joined = errors + shape.weight * scaled(smoothed(raw[shape.lags], shape.smoothing))
        return separation(joined.astype(np.float32), roles)

    def changes(shape: Shape) -> int:
        return (shape.lags != fixed.lags) + (shape.smoothing != fixed.smoothing) + WEIGHTS.index(shape.weight)

    # A nearly deterministic channel needs no averaging, which shows once a slow recovery counts against it.
    fixed, strict = shapes[0], trial.roles.copy()
    strict[trial.fitted :][strict[trial.fitted :] == UNJUDGED] = NORMAL
    sharp = Shape(fixed.lags, smoothing=1, weight=WEIGHTS[-1])
    if blur == views.LEAST_BLUR and fitness(sharp, strict) > fitness(fixed, strict) + SHARP_GAIN:
        return sharp
    return max(shapes, key=lambda shape: fitness(shape, trial.roles) - CHANGE_PENALTY * changes(shape))
