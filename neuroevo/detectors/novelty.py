"""The estimator: from normal data to alarms, with no labels and no tuning."""

import math
import os
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from neuroevo._runtime import storage
from neuroevo.detectors.alarms.tracking import Alarm, AlarmTracker
from neuroevo.detectors.base import Detector
from neuroevo.detectors.joined.description import describe_model
from neuroevo.detectors.joined.model import MAX_CHANNELS, Model
from neuroevo.detectors.joined.scorer import Scorer
from neuroevo.detectors.joined.settings import LEAST_ROWS, Fitted, Parts, Settings
from neuroevo.detectors.novelty_input import as_labels, as_recordings
from neuroevo.detectors.novelty_stream import NoveltyStream
from neuroevo.errors import InputError, require_one_of
from neuroevo.tables.columns import Columns

NOTES = {
    "rows": "rows learnt from",
    "labelled_rows": "rows labelled anomalous",
    "suspect_rows": "rows set aside as anomalous",
    "calibration_rows": "held-out scores behind the threshold",
}
PIECE_ROWS = 16_384
MAX_EFFORT = 1000


class NoveltyDetector(Detector, BaseEstimator):
    """Learns what is normal, and scores how novel later rows are. docs/detector.md is its manual.

    ``kind`` is "series" for rows in time order, or "records" for independent rows.
    ``false_alarm_rate`` is the share of normal rows that may be flagged.
    ``effort`` multiplies the number of candidates that are tried.
    With ``adapt``, scoring follows drift, and learns from every row that is not flagged.
    """

    _parts = Parts()

    def __init__(
        self,
        kind: str = "series",
        false_alarm_rate: float = 0.01,
        effort: float = 1.0,
        adapt: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.kind = kind
        self.false_alarm_rate = false_alarm_rate
        self.effort = effort
        self.adapt = adapt
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from an array, a DataFrame, or a list of separate recordings.

        ``y`` may mark rows as anomalous (1), normal (0) or unknown (NaN).
        """
        tables = as_recordings(X, self.kind == "series")
        return self._fit(tables, y, Columns.choose(tables[0]))

    def _fit(self, tables: list[Any], y: Any, columns: Columns) -> Self:
        self._check_settings()
        if (width := len(columns.features)) > (most := MAX_CHANNELS[self.kind]):
            raise InputError(f"fitting {self.kind} takes at most {most} columns, not {width}: leave some out")
        recordings = [columns.values(table) for table in tables]
        labels = as_labels(y, [len(recording) for recording in recordings])
        known = np.isfinite(np.concatenate(recordings))[labels != 1]
        if (rows := int(known.any(1).sum())) < (least := LEAST_ROWS[self.kind]):
            raise InputError(f"fitting {self.kind} needs at least {least} normal rows, not {rows}")
        if not known.any(0).all():
            raise InputError(f"column {columns.features[known.any(0).argmin()]!r} has no value to learn from")
        # Here, because only fitting needs torch.
        from neuroevo.detectors.joined import fit_records, fit_series

        settings = Settings(float(self.false_alarm_rate), float(self.effort), self._seed(), self._parts)
        if self.kind == "series":
            fitted = fit_series.fit_series(recordings, labels, settings)
        else:
            fitted = fit_records.fit_records(np.concatenate(recordings), labels, settings)
        fitted.notes["labelled_rows"] = int((labels == 1).sum())
        return self._adopt(fitted, columns)

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row, from an empty history. Higher is more novel. Never looks ahead."""
        return np.concatenate([scores for scores, _ in self._in_pieces(X)])

    def alarms(self, X: Any) -> list[Alarm]:
        """The flagged rows, merged into alarms that name the channels responsible."""
        check_is_fitted(self)
        tracker = AlarmTracker(self)
        return [alarm for piece in self._in_pieces(X) for alarm in tracker.extend(*piece)] + tracker.close()

    def stream(self, adapt: bool | None = None) -> NoveltyStream:
        """A scorer for rows as they arrive. ``adapt`` overrides the detector's own setting."""
        check_is_fitted(self)
        return NoveltyStream(
            self._scorer, self._columns, self.threshold_, self.adapt if adapt is None else adapt
        )

    def describe(self) -> dict[str, Any]:
        """What was learnt, as labels with text, numbers or lists of text."""
        check_is_fitted(self)
        return {
            "kind": self.kind,
            "false-alarm rate asked for": float(self.false_alarm_rate),
            "threshold": self.threshold_,
            "warm-up rows": self.warmup_,
            "columns left out": [f"{name}: {why}" for name, why in self._columns.left_out.items()] or "none",
            **{label: self._notes[key] for key, label in NOTES.items()},
            **describe_model(self._scorer.model, self._columns.features),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        self._check_settings()
        model, arrays = self._scorer.model.to_stored()
        settings = {
            "false_alarm_rate": float(self.false_alarm_rate),
            "effort": float(self.effort),
            "adapt": bool(self.adapt),
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
        }
        fields = {"settings": settings, "columns": self._columns.to_fields(), "notes": self._notes}
        storage.write(path, "novelty", fields | {"threshold": float(self.threshold_), "model": model}, arrays)

    @classmethod
    def _from_stored(cls, stored: storage.Stored) -> Self:
        fields = stored.fields
        model, columns = (
            Model.from_stored(fields["model"], stored.arrays),
            Columns.from_fields(fields["columns"]),
        )
        if len(columns.features) != len(model.channels):
            raise InputError(f"it names {len(columns.features)} features and models {len(model.channels)}")
        if not math.isfinite(fields["threshold"]):
            raise InputError("the threshold must be finite")
        detector = cls(model.kind, **fields["settings"])
        detector._check_settings()
        notes = {key: int(fields["notes"][key]) for key in NOTES}
        return detector._adopt(Fitted(model, float(fields["threshold"]), notes), columns)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _adopt(self, fitted: Fitted, columns: Columns) -> Self:
        self._scorer, self._notes = Scorer(fitted.model), fitted.notes
        self._columns, self.threshold_ = columns, fitted.threshold
        # A drifting channel's first value is a step, which takes two readings.
        self.warmup_ = fitted.model.longest_lag + any(channel.drifts for channel in fitted.model.channels)
        self.n_features_in_ = len(columns.features)
        if columns.named:
            self.feature_names_in_ = np.array(columns.features, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _in_pieces(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        stream, values = self.stream(), self._columns.values(X)
        return map(stream.extend, np.split(values, range(PIECE_ROWS, len(values), PIECE_ROWS)))

    def _check_settings(self) -> None:
        require_one_of("kind", self.kind, list(LEAST_ROWS))
        require_one_of("adapt", self.adapt, (False, True))
        if not (isinstance(self.false_alarm_rate, Real) and 0 < float(self.false_alarm_rate) < 1):
            raise InputError(f"false_alarm_rate must be above 0 and below 1, not {self.false_alarm_rate!r}")
        if not (isinstance(self.effort, Real) and 0 < float(self.effort) <= MAX_EFFORT):
            raise InputError(f"effort must be above 0 and at most {MAX_EFFORT}, not {self.effort!r}")
        seed = self.random_state
        if not (
            isinstance(seed, np.random.RandomState | None)
            or (isinstance(seed, Integral) and 0 <= int(seed) < 2**32)
        ):
            raise InputError(f"random_state must be None or a whole number from 0 to 2**32 - 1, not {seed!r}")

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(
            np.random.default_rng().integers(2**32) if self.random_state is None else self.random_state
        )
