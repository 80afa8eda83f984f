"""The estimator: from normal data to alarms, with no tuning, and sharpened by labels where there are some."""

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from neuroevo._runtime import storage
from neuroevo._runtime.device import check_device
from neuroevo.detectors.alarms.episodes import ANOMALY, KINDS, Alarm
from neuroevo.detectors.alarms.policy import Setting, check_policy, policy_of
from neuroevo.detectors.base import Detector
from neuroevo.detectors.fit_notes import FitNotes
from neuroevo.detectors.fitting import draft_of, teach
from neuroevo.detectors.learning.kept import KeptRows
from neuroevo.detectors.learning.marks import with_verdicts
from neuroevo.detectors.learning.outcome import Outcome
from neuroevo.detectors.novelty_input import as_labels, as_recordings, times_of
from neuroevo.detectors.novelty_stream import NoveltyStream
from neuroevo.detectors.protocol import LEAST_ROWS, MAX_CHANNELS, Model, Settings
from neuroevo.detectors.recordings import Recordings, on_a_grid
from neuroevo.detectors.records.model import RecordsModel
from neuroevo.detectors.series.model import SeriesModel
from neuroevo.detectors.streams import StreamOptions
from neuroevo.detectors.v1 import model as first
from neuroevo.detectors.v1.run import FirstModel
from neuroevo.detectors.views import VIEWS
from neuroevo.errors import InputError, require_one_of
from neuroevo.metrics.incidents import LEEWAY
from neuroevo.tables.columns import Columns
from neuroevo.tables.grid import Clock, Times, learn_clock

if TYPE_CHECKING:
    import pandas as pd

    from neuroevo.detectors.fitting import Draft

MAX_EFFORT = 1000


class NoveltyDetector(Detector, BaseEstimator):
    """Learns what is normal, and scores how novel later rows are. docs/detector.md is its manual.

    ``kind`` is "series" for rows in time order, or "records" for independent rows.
    ``false_alarm_rate`` is the share of normal rows that may be flagged.
    ``effort`` multiplies the number of windows that are learnt from.
    With ``adapt``, scoring follows drift, and learns from flagged rows only slowly.
    ``false_alarms`` is a budget for ``alarms``, such as "1/week" or "1/10000 rows".
    ``least_duration``, such as "5 min" or "10 rows", leaves out alarms that are briefer.
    ``device`` is where networks are evolved when there are labels: "auto", "cpu", "cuda" or "cuda:N".
    """

    _views = VIEWS

    def __init__(
        self,
        kind: str = "series",
        false_alarm_rate: float = 0.01,
        effort: float = 1.0,
        adapt: bool = False,
        random_state: int | np.random.RandomState | None = 0,
        false_alarms: Setting = None,
        least_duration: Setting = None,
        device: str = "auto",
    ) -> None:
        self.kind = kind
        self.false_alarm_rate = false_alarm_rate
        self.effort = effort
        self.adapt = adapt
        self.random_state = random_state
        self.false_alarms = false_alarms
        self.least_duration = least_duration
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from an array, a DataFrame, or a list of separate recordings.

        ``y`` may mark rows as anomalous (1), normal (0) or unknown (NaN).
        """
        tables = as_recordings(X, self.kind == "series")
        columns = Columns.choose(tables[0])
        return self.fit_columns(tables, y, columns, [times_of(table, columns) for table in tables])

    def fit_columns(self, tables: list[Any], y: Any, columns: Columns, times: Sequence[Times | None]) -> Self:
        """``fit``, for a caller that has chosen the columns and read the times."""
        given, settings = self.prepare(tables, y, columns, times)
        return self._learn(given, settings, columns)

    def update(self, rows: Any, y: Any = None) -> Self:
        """Learn from more rows, beside those that the detector has kept. Takes what ``fit`` does.

        An alarm whose rows ``y`` marks 0 was false, and is not raised again. One left at NaN is not learnt.
        """
        check_is_fitted(self)
        tables, stream = as_recordings(rows, self.kind == "series"), self.stream()
        return self.update_columns(tables, y, [stream.times_of(table) for table in tables])

    def update_columns(self, tables: list[Any], y: Any, times: Sequence[Times | None]) -> Self:
        """``update``, for a caller that has read the times."""
        self._check_settings()
        if self._kept is None:
            raise InputError(
                "this detector is from a release that kept no rows to learn beside: fit it again"
            )
        require_one_of("kind, once fitted,", self.kind, [self._model.kind])
        recordings = [self._columns.values(table) for table in tables]
        if not all(map(len, recordings)):
            raise InputError("there are no rows to learn from")
        labels = as_labels(y, [len(recording) for recording in recordings])
        if y is not None:
            parts = np.split(labels, np.cumsum([len(recording) for recording in recordings])[:-1])
            labels = np.concatenate([*map(self._marks, recordings, times, parts)])
        new = on_a_grid(
            recordings, labels, times if self.kind == "series" else [None] * len(tables), self._clock
        )
        return self._learn(self._kept.followed_by(new, self._clock), self._settings(), self._columns)

    def _marks(self, values: np.ndarray, times: Times | None, labels: np.ndarray) -> np.ndarray:
        stream, marks = self.stream(), labels.copy()
        judged = stream.judge(values, times)
        alarms = [
            (
                own.first,
                own.first + own.rows,
                self.kind == "series" and own.alarm.kind == KINDS[ANOMALY] and own.alarm.severity != "low",
            )
            for own in stream.ledger.take() + stream.ledger.still_open()
        ]
        order, leeway = judged.order, LEEWAY[self.kind].late
        marks[order] = with_verdicts(labels[order], judged.flags[order], alarms, leeway)
        return marks

    def _learn(self, given: Recordings, settings: Settings, columns: Columns) -> Self:
        policy_of(self.false_alarms, self.least_duration, given.clock)  # Refuses a budget before the work.
        draft = draft_of(self.kind, given, settings, self._views)
        return self.finish(draft, teach(draft, settings, self.device), given, columns)

    def finish(self, draft: "Draft", outcome: Outcome, given: Recordings, columns: Columns) -> Self:
        """The end of a fit, for a caller that has run the search."""
        fitted = draft.finish(outcome.kept)
        notes = FitNotes.of(fitted, given, columns.features, outcome)
        for warning in notes.warnings(policy_of(self.false_alarms, self.least_duration, given.clock).budget):
            warnings.warn(warning, stacklevel=5)
        return self._adopt(fitted.model, fitted.threshold, notes, columns, given.clock, draft.kept)

    def prepare(
        self, tables: list[Any], y: Any, columns: Columns, times: Sequence[Times | None]
    ) -> tuple[Recordings, Settings]:
        """Once they are known to be enough for a fit."""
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
        times = times if self.kind == "series" else [None] * len(tables)
        return on_a_grid(recordings, labels, times, learn_clock(times)), self._settings()

    def decision_function(self, X: Any, hindsight: bool = False) -> np.ndarray:
        """A score for each row, from an empty history. Higher is more novel.

        It never looks ahead, unless asked for ``hindsight``, which places events better in a finished file.
        """
        return self.stream().judge_table(X, hindsight=hindsight).scores

    def alarms(self, X: Any, false_alarms: Setting = None) -> list[Alarm]:
        """What a person would be paged for, in time order. ``false_alarms`` overrides the budget."""
        stream = self.row_stream(StreamOptions(false_alarms=false_alarms))
        stream.judge_table(X)
        waiting = stream.unjudged(only_now=True)
        for finding in filter(None, [stream.unlike_training(), waiting and f"a recording is {waiting}"]):
            warnings.warn(finding, stacklevel=2)
        return stream.alarms()

    def explain(self, X: Any) -> "pd.DataFrame":
        """For each row and channel: ``share``, ``expected``, ``low``, ``high`` and ``reason``, as in
        ``explain(X)["reason"]["flow"]``."""
        import pandas as pd

        judged = self.stream().judge_table(X, explain=True)
        assert judged.explanation is not None
        index, names = X.index if hasattr(X, "iloc") else None, list(self._columns.features)
        parts = judged.explanation.parts(judged.contributions)
        return pd.concat({name: pd.DataFrame(part, index, names) for name, part in parts.items()}, axis=1)

    def stream(self, adapt: bool | None = None) -> NoveltyStream:
        """A scorer for rows as they arrive. ``adapt`` overrides the detector's own setting."""
        return self.row_stream(StreamOptions(adapt))

    def row_stream(self, options: StreamOptions) -> NoveltyStream:
        check_is_fitted(self)
        own = self.adapt, self.false_alarms, self.least_duration
        adapt, budget, least = (
            mine if given is None else given for mine, given in zip(own, options, strict=False)
        )
        policy = policy_of(budget, least, self._clock)
        return NoveltyStream(self._model, self._columns, self._clock, self.threshold_, bool(adapt), policy)

    def has_budget(self) -> bool:
        return self._model.version > 1

    def input_columns(self) -> Columns:
        return self._columns

    def describe(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "kind": self.kind,
            "false-alarm rate asked for": float(self.false_alarm_rate),
            "threshold": self.threshold_,
            "warm-up rows": self.warmup_,
            "false alarms asked for": str(self.false_alarms or "the default"),
            "time between rows": self._clock.words(self._clock.step) if self._clock else "not known",
            "rows before each part judges fully": [
                f"{part}: {rows:,}" for part, rows in self._model.waits.items()
            ]
            or "none",
            "columns left out": [f"{name}: {why}" for name, why in self._columns.left_out.items()] or "none",
            **self._notes.described(),
            **self._model.describe(self._columns.features),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        self._check_settings()
        model, arrays = self._model.to_stored()
        settings: dict[str, Any] = {
            "false_alarm_rate": float(self.false_alarm_rate),
            "effort": float(self.effort),
            "adapt": bool(self.adapt),
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
        }
        paging = {"false_alarms": self.false_alarms, "least_duration": self.least_duration}
        settings |= {key: own if isinstance(own, str) else float(own) for key, own in paging.items() if own}
        fields: dict[str, Any] = {
            "settings": settings,
            "columns": self._columns.to_fields(),
            "notes": self._notes._asdict(),
        }
        fields |= {
            "threshold": float(self.threshold_),
            "model": model,
            "clock": self._clock and asdict(self._clock),
        }
        arrays |= self._kept.to_arrays() if self._kept else {}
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
        notes, clock = FitNotes.from_fields(fields["notes"]), Clock.from_fields(fields.get("clock"))
        kept = KeptRows.from_arrays(stored.arrays, model.channels)
        return detector._adopt(model, float(fields["threshold"]), notes, columns, clock, kept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _adopt(
        self,
        model: Model,
        threshold: float,
        notes: FitNotes,
        columns: Columns,
        clock: Clock | None,
        kept: KeptRows | None,
    ) -> Self:
        self._kept = kept
        self._model, self._notes, self._columns, self._clock = model, notes, columns, clock
        self.threshold_, self.warmup_, self.n_features_in_ = threshold, model.warmup, model.channels
        if columns.named:
            self.feature_names_in_ = np.array(columns.features, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _check_settings(self) -> None:
        require_one_of("kind", self.kind, list(LEAST_ROWS))
        check_policy(self.false_alarms, self.least_duration)
        check_device(self.device)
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

    def _settings(self) -> Settings:
        return Settings(float(self.false_alarm_rate), float(self.effort), self._seed())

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
