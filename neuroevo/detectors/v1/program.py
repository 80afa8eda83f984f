"""From a model to the tables that the engine reads."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from neuroevo.detectors.mixture import lanes
from neuroevo.detectors.v1 import engine
from neuroevo.detectors.v1.engine import Program, State
from neuroevo.detectors.v1.model import Feature, Model, Predictor, Tap
from neuroevo.models.dpc.spec import parse

Rows = list[tuple[Any, ...]]


def compile_model(model: Model) -> Program:
    wanted = [feature for view in model.views for feature in view.features]
    taps = [key for predictor in model.predictors for key in _tap_keys(model, predictor)]
    taps += [(math.inf, feature.channel, feature.span) for feature in wanted if feature.kind == "value"]
    tap_places = {key: len(model.channels) + at for at, key in enumerate(dict.fromkeys(taps))}
    networks = _Networks(bias=len(model.channels) + len(tap_places))
    outputs = {
        predictor.channel: networks.add(predictor, [tap_places[key] for key in _tap_keys(model, predictor)])
        for predictor in model.predictors
    }
    averages: Rows = []

    def source(feature: Feature) -> int:
        if feature.kind == "level":
            return feature.channel
        if feature.kind == "value":
            return tap_places[math.inf, feature.channel, feature.span]
        averages.append((1 / feature.span, outputs[feature.channel], feature.kind == "energy"))
        return networks.bias + len(networks.neurons) + len(averages)

    features = [(source(feature), feature.channel) for feature in wanted]
    numbers = [lanes(view.kernels) for view in model.views]
    views, first, start = [], 0, 0
    for view, view_numbers in zip(model.views, numbers, strict=True):
        kernels, size = view.kernels.means.shape
        views.append((view.floor, view.gain, 1 / view.smoothing, first, size, kernels, start))
        first, start = first + size, start + len(view_numbers)
    channels = [
        (c.offset, c.scale, c.step_scale, c.limit, c.rate, bool(c.drifts), bool(c.holds))
        for c in model.channels
    ]
    return Program(
        np.array(channels, engine.CHANNEL),
        np.array(list(tap_places), engine.TAP),
        np.array(networks.neurons, engine.NEURON),
        np.array(networks.synapses, engine.SYNAPSE),
        np.array(networks.plastic, engine.PLASTIC),
        np.array(averages, engine.AVERAGE),
        np.array(views, engine.VIEW),
        np.array(features, engine.FEATURE),
        np.concatenate(numbers),
    )


def blank_state(program: Program) -> State:
    channels = len(program.channels)
    return State(
        recent=np.full((int(program.taps["lag"].max(initial=0)) + 1, channels), np.nan),
        readings=np.full(channels, np.nan),
        baselines=np.zeros(channels),
        speeds=np.zeros(channels),
        # Residuals have mean 0 and energy 1.
        averages=program.averages["energy"].astype(np.float64),
        views=np.zeros(len(program.views)),
        plastic_weights=np.zeros(len(program.synapses)),
        products=np.full(len(program.plastic), np.nan),
    )


def _tap_keys(model: Model, predictor: Predictor) -> list[tuple[float, int, int]]:
    """In a series, another channel's wild reading counts as missing, so that only that channel is blamed."""

    def limit(tap: Tap) -> float:
        return (
            math.inf
            if model.pooled or tap.channel == predictor.channel
            else model.channels[tap.channel].limit
        )

    return [(limit(tap), *tap) for tap in predictor.taps]


class _Networks:
    """All predictors as one list of neurons, each after those it reads."""

    def __init__(self, bias: int) -> None:
        self.bias = bias
        self.neurons: Rows = []
        self.synapses: Rows = []
        self.plastic: Rows = []

    def add(self, predictor: Predictor, inputs: list[int]) -> int:
        """Gives the place of its ``y``."""
        network = parse(predictor.network)[0]
        first = self.bias + 1 + len(self.neurons)
        places = [*inputs, self.bias, *range(first, first + len(network["activation"]))]
        fixed, plastic = defaultdict[int, Rows](list), defaultdict[int, list[int]](list)
        for source, target, weight in zip(
            network["fixed_source"], network["fixed_target"], network["fixed_weight"], strict=True
        ):
            fixed[target].append((weight, places[source]))
        for source, target in zip(network["plastic_source"], network["plastic_target"], strict=True):
            plastic[target].append(places[source])
        for neuron, activation in enumerate(network["activation"]):
            self.synapses += fixed[neuron]
            for source in plastic[neuron]:
                ends = len(self.synapses), first + neuron, places[-1]
                self.plastic.append((network["beta"], network["tau"], *ends))
                self.synapses.append((0.0, source))
            self.neurons.append((activation, len(self.synapses)))
        return places[-1]
