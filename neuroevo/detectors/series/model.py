"""What a fitted model of a series holds, which is all that its scores depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from neuroevo.detectors.alarms import pager
from neuroevo.detectors.alarms.episodes import Pager, Policy
from neuroevo.detectors.baseline import FLAGGED_PACE
from neuroevo.detectors.learning.inputs import InputLayout
from neuroevo.detectors.learning.lessons import Lessons
from neuroevo.detectors.learning.profiles import HushingPager, Recogniser
from neuroevo.detectors.protocol import MAX_CHANNELS, Explanation
from neuroevo.detectors.series import explaining, hindsight, settling
from neuroevo.detectors.series.blend import LOUDEST, Blend
from neuroevo.detectors.series.run import SeriesRun
from neuroevo.detectors.series.scaling import COARSEST, DRIFT, HOLD, Scaling
from neuroevo.detectors.stored_arrays import LONGEST_SPAN, require_array
from neuroevo.detectors.views import VIEWS, View
from neuroevo.errors import InputError, require_between, require_one_of

LESSON_ROWS = 16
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
class SeriesModel:
    kind, version, warmup = "series", 2, 0

    scaling: Scaling
    views: tuple[View, ...]
    blend: Blend
    peaks: np.ndarray = field(default_factory=lambda: np.zeros(1))  # of held-out novelty, for the pager's bar
    paging: np.ndarray = field(default_factory=pager.RULES.copy)
    loudest: float = LOUDEST
    settling_stride: int = settling.STRIDE
    settling_share: float = settling.SHARE
    settling_excess: float = settling.EXCESS
    settling_widening: float = settling.WIDENING
    flagged_pace: float = FLAGGED_PACE
    lesson_rows: int = LESSON_ROWS  # of an adapting stream, between changes of pace
    hindsight_gain: float = 1.0  # brings those scores to the scale of the threshold
    hindsight_widths: tuple[float, ...] = hindsight.WIDTHS
    lessons: Lessons | None = None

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

    @property
    def waits(self) -> dict[str, int]:
        return {view.name: view.wait for view in self.views if view.wait > 1}

    def pager(self, run: SeriesRun, threshold: float, policy: Policy) -> Pager:
        echoes = [view.first_echo for view in self.views if view.first_echo]
        plain = pager.SeriesPager(
            run, self.peaks, self.paging, policy, int(self.spans.max()), min(echoes, default=0)
        )
        if not (self.lessons and run.wants_traits):
            return plain
        known = self.lessons.false_alarms, self.lessons.incidents
        return HushingPager(plain, Recogniser(self.input_layout, *known, self.lessons.reach), run)

    def start(self, threshold: float, adapt: bool) -> SeriesRun:
        return SeriesRun(self, threshold, adapt)

    def hindsight(
        self, rows: np.ndarray, wall: np.ndarray | None, threshold: float, adapt: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        return hindsight.smoothed(self, hindsight.energies_of(self, rows, wall, threshold, adapt))

    def explain(
        self, run: SeriesRun, rows: np.ndarray, clock: int, wall: np.ndarray | None, names: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray, Explanation]:
        return explaining.explain(run, rows, clock, wall, names)

    def expectation(self, run: SeriesRun, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected, widths = explaining.expectations(run)
        return expected[-1], widths[-1]

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            "model": f"a blend of views: {', '.join(view.name for view in self.views)}",
            "channels": [f"{name}: {self._channel(at, names)}" for at, name in enumerate(names)],
        }

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {name: getattr(self, name) for name in (*NUMBERS, "kind", "hindsight_widths")}
        arrays = self.scaling.to_arrays("scaling") | self.blend.to_arrays("blend")
        arrays |= {"peaks": self.peaks, "paging": self.paging}
        for view in self.views:
            arrays |= view.to_arrays(f"views.{view.name}")
        taught, patterns = self.lessons.to_stored() if self.lessons else ({}, {})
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
        peaks, paging = arrays["peaks"].copy(), arrays["paging"].copy()
        require_array("peaks", peaks, np.float64, (len(peaks),))
        require_array("paging", paging, np.float64, pager.RULES.shape)
        scaling = Scaling.from_arrays("scaling", arrays, channels)
        lessons = Lessons.from_stored(fields, arrays, InputLayout(signals, channels))
        return cls(scaling, views, blend, peaks, paging, **numbers, hindsight_widths=widths, lessons=lessons)

    def _channel(self, channel: int, names: Sequence[str]) -> str:
        scaling = self.scaling.table[channel]
        if not scaling[COARSEST]:
            return "constant in training, so any change counts"
        phrases = [
            scaling[DRIFT] and f"drifts, so a baseline follows {scaling[DRIFT]:.0%} of its slow movement",
            scaling[HOLD] and f"often missing, so a reading is held for up to {scaling[HOLD]:,.0f} rows",
            *(view.describe(channel, names) for view in self.views),
        ]
        return "; ".join(filter(None, phrases))
