"""What a fitted model of a series holds, which is all that its scores depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from neuroevo.detectors.baseline import FLAGGED_PACE
from neuroevo.detectors.feedback.inputs import InputLayout
from neuroevo.detectors.feedback.learnt import Feedback
from neuroevo.detectors.model import MAX_CHANNELS
from neuroevo.detectors.series import settling
from neuroevo.detectors.series.blend import LOUDEST, Blend
from neuroevo.detectors.series.scaling import Scaling
from neuroevo.detectors.series.views import VIEWS, View
from neuroevo.detectors.stored_arrays import LONGEST_SPAN
from neuroevo.errors import InputError, require_between, require_one_of

PACE_ROWS = 16
# Incidents come in all lengths, so with hindsight votes count as they are and at these widths, in rows.
HINDSIGHT_WIDTHS = (4.0, 16.0, 40.0)
# The numbers beside the arrays, with their ranges.
NUMBERS = {
    "loudest": (0, 1),
    "settling_stride": (1, LONGEST_SPAN),
    "settling_share": (0, 2),
    "settling_excess": (0, 1e12),
    "settling_widening": (0, 1e12),
    "flagged_pace": (0, 1),
    "lesson_rows": (1, 1000),
    "hindsight_gain": (0, 1e12),
}


@dataclass(frozen=True, eq=False)
class SeriesParameters:
    kind, version = "series", 3

    scaling: Scaling
    views: tuple[View, ...]
    blend: Blend
    loudest: float = LOUDEST
    settling_stride: int = settling.STRIDE
    settling_share: float = settling.SHARE
    settling_excess: float = settling.EXCESS
    settling_widening: float = settling.WIDENING
    flagged_pace: float = FLAGGED_PACE
    lesson_rows: int = PACE_ROWS  # of an adapting stream, between changes of pace (a stored key)
    hindsight_gain: float = 1.0  # brings those scores to the scale of the threshold
    hindsight_widths: tuple[float, ...] = HINDSIGHT_WIDTHS
    feedback: Feedback | None = None

    @property
    def channels(self) -> int:
        return len(self.scaling.table)

    @property
    def spans(self) -> np.ndarray:
        return np.hstack([view.spans for view in self.views])

    @property
    def input_layout(self) -> InputLayout:
        return InputLayout(self.blend.table.shape[1], self.channels)

    def input_names(self, names: Sequence[str]) -> list[str]:
        signals = [f"{view.name} {at + 1}" for view in self.views for at in range(len(view.signals))]
        return self.input_layout.names(signals, names)

    @cached_property
    def blend_rules(self) -> np.ndarray:
        rules = self.settling_stride, self.settling_share, self.settling_excess, self.settling_widening
        accepting = max(settling.ACCEPTING_STRIDE, -(-self.spans.max() // settling.SAMPLES))
        return np.array([self.loudest, *rules, accepting])

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {name: getattr(self, name) for name in (*NUMBERS, "kind", "hindsight_widths")}
        arrays = self.scaling.to_arrays("scaling") | self.blend.to_arrays("blend")
        for view in self.views:
            arrays |= view.to_arrays(f"views.{view.name}")
        taught, patterns = self.feedback.to_stored() if self.feedback else ({}, {})
        return fields | taught | {"views": [view.name for view in self.views]}, arrays | patterns

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        channels, names = len(arrays["scaling.table"]), fields["views"]
        known = {view.name: view for view in VIEWS}
        require_between("the number of channels", channels, 1, MAX_CHANNELS["series"])
        for name in names:
            require_one_of("a view", name, list(known))
        views = tuple(
            known[name].from_arrays(f"views.{name}", arrays, channels) for name in dict.fromkeys(names)
        )
        blend = Blend.from_arrays("blend", arrays, channels)
        signals = sum(len(view.signals) for view in views)
        if (blend.table.shape[1], blend.bands.shape[1]) != (signals, len(views)):
            raise InputError("the blend does not fit the views")
        for name, bounds in NUMBERS.items():
            require_between(name, fields[name], *bounds)
        widths = tuple(float(width) for width in fields["hindsight_widths"])
        require_between("the number of widths", len(widths), 0, 10)
        for width in widths:
            require_between("a width", width, 1, LONGEST_SPAN)
        numbers = {name: type(getattr(cls, name))(fields[name]) for name in NUMBERS}
        scaling = Scaling.from_arrays("scaling", arrays, channels)
        feedback = Feedback.from_stored(fields, arrays, InputLayout(signals, channels))
        return cls(scaling, views, blend, **numbers, hindsight_widths=widths, feedback=feedback)
