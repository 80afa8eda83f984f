"""The estimator: from normal data to alarms, with no labels and no tuning."""

import math
import os
import warnings
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from neuroevo._runtime import storage
from neuroevo.detectors.alarms.tracking import Alarm, AlarmTracker
from neuroevo.detectors.base import Detector
from neuroevo.detectors.fit_notes import FitNotes
from neuroevo.detectors.novelty_input import as_labels, as_recordings
from neuroevo.detectors.novelty_stream import NoveltyStream
from neuroevo.detectors.protocol import LEAST_ROWS, MAX_CHANNELS, Model, Settings
from neuroevo.detectors.records.model import RecordsModel
from neuroevo.detectors.series.fitting import fit_series
from neuroevo.detectors.series.model import SeriesModel
from neuroevo.detectors.v1 import model as first
from neuroevo.detectors.v1.run import FirstModel
from neuroevo.detectors.views import VIEWS
from neuroevo.errors import InputError, require_one_of
from neuroevo.tables.columns import Columns

if TYPE_CHECKING:
    import pandas as pd

PIECE_ROWS = 16_384
MAX_EFFORT = 1000


class NoveltyDetector(Detector, BaseEstimator):
    """Learns what is normal, and scores how novel later rows are. docs/detector.md is its manual.

    ``kind`` is "series" for rows in time order, or "records" for independent rows.
    ``false_alarm_rate`` is the share of normal rows that may be flagged.
    ``effort`` multiplies the number of windows that are learnt from.
    With ``adapt``, scoring follows drift, and learns from flagged rows only slowly.
    """

    _views = VIEWS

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
        return self.fit_columns(tables, y, Columns.choose(tables[0]))

    def fit_columns(self, tables: list[Any], y: Any, columns: Columns) -> Self:
        """``fit``, for a caller that has chosen the columns."""
        recordings, labels, settings = self.prepare(tables, y, columns)
        if self.kind == "series":
            fitted = fit_series(recordings, labels, settings, self._views)
        else:
            # Here, because nothing else needs torch.
            from neuroevo.detectors.records.fitting import fit_records

            fitted = fit_records(np.concatenate(recordings), labels, settings)
        notes = FitNotes.of(fitted, recordings, labels, columns.features)
        if notes.set_aside:
            warnings.warn(notes.warning(), stacklevel=3)
        return self._adopt(fitted.model, fitted.threshold, notes, columns)

    def prepare(
        self, tables: list[Any], y: Any, columns: Columns
    ) -> tuple[list[np.ndarray], np.ndarray, Settings]:
        """Recordings, labels and settings, once they are known to be enough for a fit."""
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
        return recordings, labels, Settings(float(self.false_alarm_rate), float(self.effort), self._seed())

    def decision_function(self, X: Any, hindsight: bool = False) -> np.ndarray:
        """A score for each row, from an empty history. Higher is more novel.

        It never looks ahead, unless asked for ``hindsight``, which places events better in a finished file.
        """
        stream = self.stream()
        if hindsight:
            return stream.judge_whole(self._columns.values(X)).scores
        return np.concatenate([stream.extend(piece)[0] for piece in self._pieces(X)])

    def alarms(self, X: Any) -> list[Alarm]:
        """The flagged rows, merged into alarms that name the channels responsible."""
        stream = self.stream()
        tracker = AlarmTracker(self.kind, self._columns.features)
        return [
            alarm for piece in self._pieces(X) for alarm in tracker.extend(stream.judge(piece))
        ] + tracker.close()

    def explain(self, X: Any) -> "pd.DataFrame":
        """For each row and channel: ``share``, ``expected``, ``low``, ``high`` and ``reason``, as in
        ``explain(X)["reason"]["flow"]``."""
        import pandas as pd

        scored, explanation = self.stream().judge_and_explain(self._columns.values(X))
        index, names = X.index if hasattr(X, "iloc") else None, list(self._columns.features)
        parts = explanation.parts(scored.contributions)
        return pd.concat({name: pd.DataFrame(part, index, names) for name, part in parts.items()}, axis=1)

    def stream(self, adapt: bool | None = None) -> NoveltyStream:
        """A scorer for rows as they arrive. ``adapt`` overrides the detector's own setting."""
        check_is_fitted(self)
        return NoveltyStream(
            self._model, self._columns, self.threshold_, self.adapt if adapt is None else adapt
        )

    def row_stream(self, adapt: bool | None = None, keeps_state: bool = False) -> NoveltyStream:
        return self.stream(adapt)

    def input_columns(self) -> Columns:
        return self._columns

    def describe(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "kind": self.kind,
            "false-alarm rate asked for": float(self.false_alarm_rate),
            "threshold": self.threshold_,
            "warm-up rows": self.warmup_,
            "columns left out": [f"{name}: {why}" for name, why in self._columns.left_out.items()] or "none",
            **self._notes.described(),
            **self._model.describe(self._columns.features),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        self._check_settings()
        model, arrays = self._model.to_stored()
        settings = {
            "false_alarm_rate": float(self.false_alarm_rate),
            "effort": float(self.effort),
            "adapt": bool(self.adapt),
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
        }
        fields: dict[str, Any] = {
            "settings": settings,
            "columns": self._columns.to_fields(),
            "notes": self._notes._asdict(),
        }
        fields |= {"threshold": float(self.threshold_), "model": model}
        storage.write(path, "novelty", fields, arrays, self._model.version)

    @classmethod
    def _from_stored(cls, stored: storage.Stored) -> Self:
        fields = stored.fields
        model, columns = _read_model(stored), Columns.from_fields(fields["columns"])
        if len(columns.features) != model.channels:
            raise InputError(f"it names {len(columns.features)} features and models {model.channels}")
        if not math.isfinite(fields["threshold"]):
            raise InputError("the threshold must be finite")
        detector = cls(model.kind, **fields["settings"])
        detector._check_settings()
        return detector._adopt(
            model, float(fields["threshold"]), FitNotes.from_fields(fields["notes"]), columns
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _adopt(self, model: Model, threshold: float, notes: FitNotes, columns: Columns) -> Self:
        self._model, self._notes, self._columns = model, notes, columns
        self.threshold_, self.warmup_, self.n_features_in_ = threshold, model.warmup, model.channels
        if columns.named:
            self.feature_names_in_ = np.array(columns.features, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _pieces(self, X: Any) -> list[np.ndarray]:
        values = self._columns.values(X)
        return np.split(values, range(PIECE_ROWS, len(values), PIECE_ROWS))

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


def _read_model(stored: storage.Stored) -> Model:
    fields = stored.fields["model"]
    if stored.version == 1:
        return FirstModel(first.Model.from_stored(fields, stored.arrays))
    require_one_of("kind", fields["kind"], list(LEAST_ROWS))
    return (SeriesModel if fields["kind"] == "series" else RecordsModel).from_stored(fields, stored.arrays)
