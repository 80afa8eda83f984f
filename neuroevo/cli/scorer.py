"""One way for the commands to score rows, whichever command saved the detector."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from neuroevo.detectors.alarms.tracking import AlarmTracker
from neuroevo.detectors.base import Detector
from neuroevo.detectors.loading import load
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns

if TYPE_CHECKING:
    from neuroevo.detectors.novelty import NoveltyDetector

UNNAMED_MODELS = {
    "series": "a DPC network from neuroevo evolve",
    "records": "a kernel network from neuroevo train",
}


class Scorer:
    """A detector from ``fit``, with the history of the rows that it has scored."""

    names_channels = True

    def __init__(self, detector: Any, adapt: bool | None = None) -> None:
        self.detector, self.columns, self._stream = detector, detector._columns, detector.stream(adapt)

    @property
    def rows_seen(self) -> int:
        return self._stream.rows_seen

    def extend(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's score, whether it is flagged, and each channel's contribution."""
        warming_up = max(0, self.detector.warmup_ - self.rows_seen)
        scores, contributions = self._stream.extend(values)
        flags = scores >= self.detector.threshold_
        flags[:warming_up] = False
        return scores, flags, contributions

    def tracker(self) -> AlarmTracker:
        return AlarmTracker(cast("NoveltyDetector", self.detector))

    def save(self, state: Path) -> None:
        self._stream.save(state)

    def restore(self, state: Path) -> None:
        self._stream.restore(state)


def open_scorer(path: Path, adapt: bool | None = None, state: Path | None = None) -> Scorer:
    if not path.exists():
        raise InputError(f"there is no detector file {path}")
    detector = load(path)
    if hasattr(detector, "_columns"):
        scorer = Scorer(detector, adapt)
        if state and state.exists():
            scorer.restore(state)
        return scorer
    if state or adapt is not None:
        raise InputError(
            f"{'--state' if state else '--adapt'} needs a detector from `neuroevo fit`: "
            f"{path} is from evolve or train, and neither saves its history nor changes how it adapts"
        )
    scorer = Scorer(_Unnamed(detector))
    scorer.names_channels = False
    return scorer


class _Unnamed:
    """A detector from ``evolve`` or ``train`` in the shape of one from ``fit``, and its own stream."""

    def __init__(self, detector: Detector) -> None:
        self.kind, self._columns = detector.kind, Columns.choose(np.empty((0, detector.n_features_in_)))
        self.threshold_, self.warmup_, self.rows_seen = detector.threshold_, detector.warmup_, 0
        # Records have no history, so their streams have no need of `extend`.
        self._score = getattr(detector.stream(), "extend", detector.decision_function)

    def stream(self, _: bool | None) -> "_Unnamed":
        return self

    def extend(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        complete, scores = np.isfinite(values).all(1), np.full(len(values), np.nan)
        if complete.any():
            scores[complete] = self._score(values[complete])
        if not complete.all():
            warnings.warn("this detector gives no score to a row with a missing value", stacklevel=2)
        self.rows_seen += len(values)
        return scores, np.zeros_like(values)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "model": UNNAMED_MODELS[self.kind], "warm-up rows": self.warmup_}
