"""Whether an evolved network is kept, and the lessons that a detector is left with."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from neuroevo.detectors.learning.examples import Examples
from neuroevo.detectors.learning.lessons import Lessons, Spec
from neuroevo.detectors.learning.marks import FALSE_ALARM, INCIDENT
from neuroevo.detectors.learning.patterns import patterns_of, thinned
from neuroevo.detectors.learning.pupil import taught_scores
from neuroevo.metrics.ranges import average_precisions

# A network's scores of normal rows have the blend's median, and are no higher at these quantiles. So the bar
# for alarms stays where it was.
TAILS = (0.99, 0.999)
# A false alarm is lowered to this share of the threshold.
CALM = 0.9


class Outcome(NamedTuple):
    """The two are average precisions, of each fold by networks whose searches did not see it."""

    network: Spec | None = None
    incidents: int = 0
    blend: float = 0.0
    evolved: float = 0.0

    @classmethod
    def of(cls, examples: Examples, network: Spec, held_out: np.ndarray) -> Self:
        is_incident, blend = examples.marks == INCIDENT, examples.inputs[:, 0]
        scores = np.array([blend, taught_scores(with_network(examples, network), examples.inputs, held_out)])
        before, after = average_precisions(scores, is_incident, 1.0 * (is_incident | examples.is_normal))
        return cls(network, len(examples.incidents), float(before), float(after))

    @property
    def kept(self) -> Spec | None:
        return self.network if self.evolved > self.blend else None

    def words(self) -> str:
        if self.network is None:
            return "the blend stays: evolution needs two incidents, one to learn from and one to be judged on"
        figures = (
            f"on {self.incidents:,} incidents, each held out in turn, average precision is {self.blend:.3f} "
            f"for the blend and {self.evolved:.3f} with evolution"
        )
        return f"{'an evolved network is kept' if self.kept else 'the blend stays'}: {figures}"


def score_scale(y: np.ndarray, blend: np.ndarray) -> tuple[float, float]:
    """A gain and an offset for ``y``. Both are of quiet rows."""
    (middle, *highs), (blend_middle, *blend_highs) = (np.quantile(own, [0.5, *TAILS]) for own in (y, blend))
    gain = min(
        max(own - blend_middle, 0.01) / max(high - middle, 0.01)
        for own, high in zip(blend_highs, highs, strict=True)
    )
    return float(gain), float(blend_middle - gain * middle)


def with_network(examples: Examples, network: Spec | None) -> Lessons:
    sure = np.expm1(np.quantile(examples.inputs[examples.is_quiet, 0], TAILS[-1])) if network else 0
    return Lessons.of(examples.layout, network, float(sure))


def lessons_from(examples: Examples, network: Spec | None, threshold: float) -> Lessons | None:
    calm = CALM * threshold
    lessons = replace(with_network(examples, network), calm=calm)
    if not (examples.marks == FALSE_ALARM).any():
        return lessons if network else None
    both = [own for own in (examples.inputs, examples.seen_again) if own is not None]
    loud = [taught_scores(lessons, own) > calm for own in both]

    def patterns(mark: float) -> np.ndarray:
        rows = [own[_with_tails(examples, mark, is_loud)] for own, is_loud in zip(both, loud, strict=True)]
        return thinned(patterns_of(np.concatenate(rows, dtype=float), *examples.layout))

    return replace(lessons, false_patterns=patterns(FALSE_ALARM), real_patterns=patterns(INCIDENT))


def _with_tails(examples: Examples, mark: float, is_loud: np.ndarray) -> np.ndarray:
    """The loud rows with the mark, and in a series the rest of their runs: windows outlast a cause."""
    found = is_loud & (examples.marks == mark)
    if not examples.layout.signals:
        return found
    is_free = is_loud & (examples.marks != -mark)
    runs = np.cumsum(~is_free)
    return is_free & np.isin(runs, runs[found])
