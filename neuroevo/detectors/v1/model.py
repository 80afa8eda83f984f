"""What a version 1 file holds. Each part checks itself, so that compiled code can index by it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.detectors.model import MAX_CHANNELS
from neuroevo.errors import InputError, require_between, require_one_of
from neuroevo.models.dpc.spec import is_general, parse

OFFSET_NEURON = "offset"
MAX_LAG = 10_000
FEATURE_KINDS = ("value", "level", "residual", "energy")
KERNEL_ARRAYS = ("means", "whitening", "log_weights")


@dataclass(frozen=True)
class Channel:
    """How a raw reading becomes a *level* and a *value*.

    The level is the standardised reading less a baseline, which moves by ``rate`` of the level a row:
    always if the channel ``drifts``, and otherwise only in an adapting stream. The value is the level or,
    if the channel drifts, the step from the last reading. It is compressed beyond ``limit``.
    """

    offset: float
    scale: float
    step_scale: float
    limit: float
    rate: float
    drifts: bool
    holds: bool  # sampled less often than the rows come, so that the last reading stands for a missing one

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, asdict(self).values())):
            raise InputError("a channel's scaling must be finite")
        if min(self.scale, self.step_scale, self.limit) <= 0:
            raise InputError("a channel's scales and limit must be above 0")
        require_between("a channel's rate", self.rate, 0, 1)


class Tap(NamedTuple):
    """A channel's value ``lag`` rows ago."""

    channel: int
    lag: int


@dataclass(frozen=True)
class Predictor:
    """A DPC network whose inputs are ``taps``, and whose ``y`` is the error in predicting the first."""

    taps: tuple[Tap, ...]
    network: dict[str, Any]

    def __post_init__(self) -> None:
        parse(self.network)
        if is_general(self.network):
            raise InputError("a predictor of version 1 is feed-forward, with one output")
        if [self.network[key] for key in ("inputs", "correlation", "m")] != [len(self.taps), "product", 2]:
            raise InputError("a predictor needs one tap for each input, and the product rule with m = 2")

    @property
    def channel(self) -> int:
        return self.taps[0].channel


class Feature(NamedTuple):
    """``span`` is the lag of a value, or the time scale over which a residual or its energy is averaged."""

    kind: str
    channel: int
    span: int


@dataclass(frozen=True)
class View:
    """Kernels on a few features. It scores ``gain × (novelty − floor)``, averaged over ``smoothing`` rows."""

    features: tuple[Feature, ...]
    kernels: KernelDetector
    floor: float
    gain: float = 1.0
    smoothing: int = 1

    def __post_init__(self) -> None:
        if len(self.features) != self.kernels.means.shape[1]:
            raise InputError("a view needs one feature for each of its kernels' dimensions")
        if not (math.isfinite(self.floor) and 0 <= self.gain < math.inf):
            raise InputError("a view needs a finite floor, and a finite gain of at least 0")
        _require_whole("a view's smoothing", self.smoothing, 1, MAX_LAG)


@dataclass(frozen=True)
class Model:
    """A channel's contribution is the sum of its views, and a row scores ``log(1 + the largest)``.

    If ``pooled``, the row takes the sum of all views, and the first, on every level, shares it out.
    """

    channels: tuple[Channel, ...]
    predictors: tuple[Predictor, ...]
    views: tuple[View, ...]
    pooled: bool

    def __post_init__(self) -> None:
        if not self.channels or not self.views:
            raise InputError("a model needs channels and views")
        require_between("the number of channels", len(self.channels), 1, MAX_CHANNELS[self.kind])
        last = len(self.channels) - 1
        if self.pooled and self.views[0].features != tuple(Feature("level", at, 0) for at in range(last + 1)):
            raise InputError("the first view of a model of records must be on every channel's level")
        for tap in (tap for predictor in self.predictors for tap in predictor.taps):
            _require_whole("a tap's channel", tap.channel, 0, last)
            _require_whole("a tap's lag", tap.lag, 0, MAX_LAG)
        predicted = {predictor.channel for predictor in self.predictors}
        if len(predicted) < len(self.predictors):
            raise InputError("a channel has two predictors")
        for feature in (feature for view in self.views for feature in view.features):
            require_one_of("a feature's kind", feature.kind, FEATURE_KINDS)
            averaged = feature.kind in ("residual", "energy")
            _require_whole("a feature's channel", feature.channel, 0, last)
            _require_whole("a feature's span", feature.span, int(averaged), MAX_LAG)
            if averaged and feature.channel not in predicted:
                raise InputError(f"channel {feature.channel} has a residual feature and no predictor")

    @property
    def kind(self) -> str:
        return "records" if self.pooled else "series"

    @property
    def longest_lag(self) -> int:
        lags = [tap.lag for predictor in self.predictors for tap in predictor.taps]
        lags += [feature.span for view in self.views for feature in view.features if feature.kind == "value"]
        return max(lags, default=0)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {
            "channels": [asdict(channel) for channel in self.channels],
            "predictors": [vars(predictor) for predictor in self.predictors],
            "views": [{key: v for key, v in vars(view).items() if key != "kernels"} for view in self.views],
            "pooled": self.pooled,
        }
        arrays = {
            f"views.{index}.{name}": getattr(view.kernels, name)
            for index, view in enumerate(self.views)
            for name in KERNEL_ARRAYS
        }
        return fields, arrays

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        def view(index: int, entry: Mapping[str, Any]) -> View:
            means, whitening, log_weights = (arrays[f"views.{index}.{name}"] for name in KERNEL_ARRAYS)
            kernels = KernelDetector(means, whitening, log_weights, threshold=0.0)
            features = tuple(Feature(*feature) for feature in entry["features"])
            return View(features, kernels, entry["floor"], entry["gain"], entry["smoothing"])

        return cls(
            tuple(Channel(**entry) for entry in fields["channels"]),
            tuple(
                Predictor(tuple(Tap(*tap) for tap in entry["taps"]), dict(entry["network"]))
                for entry in fields["predictors"]
            ),
            tuple(view(index, entry) for index, entry in enumerate(fields["views"])),
            bool(fields["pooled"]),
        )


def _require_whole(name: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, int):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    require_between(name, value, low, high)
