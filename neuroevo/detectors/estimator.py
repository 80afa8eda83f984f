"""The estimator: from normal data to alarms, with no tuning, and sharpened by labels where there are some."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted

from neuroevo._runtime.warnings import collected, warn
from neuroevo.detectors.alarms.episodes import ANOMALY, KINDS
from neuroevo.detectors.alarms.policy import policy_of
from neuroevo.detectors.feedback.marks import with_verdicts
from neuroevo.detectors.feedback.outcome import Outcome
from neuroevo.detectors.fit_notes import FitNotes
from neuroevo.detectors.fitting import base_model_of, teach
from neuroevo.detectors.model import LEAST_ROWS, MAX_CHANNELS, Settings
from neuroevo.detectors.recordings import (
    Recordings,
    as_labels,
    as_recordings,
    on_a_grid,
)
from neuroevo.detectors.series.views import VIEWS
from neuroevo.detectors.trained import TrainedDetector
from neuroevo.errors import InputError, require_one_of
from neuroevo.metrics.incidents import LEEWAY
from neuroevo.tables.grid import Times, learn_clock
from neuroevo.tables.schema import Schema

if TYPE_CHECKING:
    from neuroevo.detectors.fitting import BaseModel


class NoveltyDetector(TrainedDetector, BaseEstimator):
    """Learns what is normal, and scores how novel later rows are. docs/detector.md is its manual.

    ``kind`` is "series" for rows in time order, or "records" for independent rows.
    ``false_alarm_rate`` is the share of normal rows that may be flagged.
    ``effort`` multiplies the number of windows that are learnt from.
    With ``adapt``, scoring follows drift, and learns from flagged rows only slowly.
    ``false_alarms`` is a budget for ``alarms``, such as "1/week" or "1/10000 rows".
    ``least_duration``, such as "5 min" or "10 rows", leaves out alarms that are briefer.
    ``device`` is where networks are evolved when there are labels: "auto", "cpu", "cuda" or "cuda:N".
    ``context`` names a column with a few states, such as idle and running, each of which has its own normal.
    """

    _views, _learns = VIEWS, True
    # Of the rows that ``fit`` or ``update`` was last given.
    decision_scores_: np.ndarray
    labels_: np.ndarray

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from an array, a DataFrame, or a list of separate recordings.

        ``y`` may mark rows as anomalous (1), normal (0) or unknown (NaN).
        """
        tables = as_recordings(X, self.kind == "series")
        schema = Schema.of(tables[0], self.context, self.kind == "series")
        values, times = map(list, zip(*map(schema.read, tables), strict=True))
        return self.fit_columns(values, y, schema, times)._with_own_scores(values, times)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """1 for each of the training rows that is flagged, and 0 for the others."""
        return self.fit(X, y).labels_

    def score_samples(self, X: Any) -> np.ndarray:
        """``decision_function`` negated: as in scikit-learn, lower is more novel."""
        return -self.decision_function(X)

    def _with_own_scores(self, values: list[np.ndarray], times: Sequence[Times | None]) -> Self:
        scored = [self.stream().score(*recording) for recording in zip(values, times, strict=True)]
        self.decision_scores_ = np.concatenate([part.scores for part in scored])
        self.labels_ = np.concatenate([part.flags for part in scored]).astype(np.int64)
        return self

    def add_warnings(self, told: Sequence[str]) -> None:
        """For reports on later data."""
        self._notes = self._notes._replace(warned=[*dict.fromkeys([*told, *self._notes.warned])])

    def fit_columns(self, tables: list[Any], y: Any, schema: Schema, times: Sequence[Times | None]) -> Self:
        """``fit``, for a caller that has chosen the columns and read the times."""
        given, settings = self.prepare(tables, y, schema, times)
        return self._learn(given, settings, schema)

    def update(self, rows: Any, y: Any = None) -> Self:
        """Learn from more rows, beside those that the detector has kept. Takes what ``fit`` does.

        An alarm whose rows ``y`` marks 0 was false, and is not raised again. One left at NaN is not learnt.
        """
        check_is_fitted(self)
        read = [self._schema.read(table, self._clock) for table in as_recordings(rows, self.kind == "series")]
        values, times = map(list, zip(*read, strict=True))
        return self.update_columns(values, y, times)._with_own_scores(values, times)

    def update_columns(self, tables: list[Any], y: Any, times: Sequence[Times | None]) -> Self:
        """``update``, for a caller that has read the times."""
        self.check_settings()
        if self._kept is None:
            raise InputError(
                "this detector is from a release that kept no rows to learn beside: fit it again"
            )
        require_one_of("kind, once fitted,", self.kind, [self._model.kind])
        recordings = [self._schema.values(table) for table in tables]
        if not all(map(len, recordings)):
            raise InputError("there are no rows to learn from")
        labels = as_labels(y, [len(recording) for recording in recordings])
        if y is not None:
            parts = np.split(labels, np.cumsum([len(recording) for recording in recordings])[:-1])
            labels = np.concatenate([*map(self._marks, recordings, times, parts)])
        new = on_a_grid(
            recordings, labels, times if self.kind == "series" else [None] * len(tables), self._clock
        )
        return self._learn(
            self._kept.followed_by(new, self._clock), self._settings(self._schema), self._schema
        )

    def _marks(self, values: np.ndarray, times: Times | None, labels: np.ndarray) -> np.ndarray:
        stream, marks = self.stream(), labels.copy()
        scored = stream.score(values, times)
        alarms = [
            (
                timed.first,
                timed.first + timed.rows,
                self.kind == "series"
                and timed.alarm.kind == KINDS[ANOMALY]
                and timed.alarm.severity != "low",
            )
            for timed in stream.log.take_with_open()
        ]
        order, leeway = scored.order, LEEWAY[self.kind].late
        marks[order] = with_verdicts(labels[order], scored.flags[order], alarms, leeway)
        return marks

    def _learn(self, given: Recordings, settings: Settings, schema: Schema) -> Self:
        policy_of(self.false_alarms, self.least_duration, given.clock)  # Refuses a budget before the work.
        base = base_model_of(self.kind, given, settings, self._views)
        return self.finish(base, teach(base, settings), given, schema)

    def finish(self, base: "BaseModel", outcome: Outcome, given: Recordings, schema: Schema) -> Self:
        """The end of a fit, for a caller that has run the search."""
        budget = policy_of(self.false_alarms, self.least_duration, given.clock).budget
        with collected() as told:
            fitted = base.finish(outcome.kept)
            notes = FitNotes.of(fitted, given, schema.features, outcome)._replace(warned=told)
            for warning in notes.warnings(budget):
                warn(warning)
        return self._adopt(fitted.model, fitted.threshold, notes, schema, given.clock, base.kept)

    def prepare(
        self, tables: list[Any], y: Any, schema: Schema, times: Sequence[Times | None]
    ) -> tuple[Recordings, Settings]:
        """Once they are known to be enough for a fit."""
        self.check_settings()
        if (width := len(schema.features)) > (most := MAX_CHANNELS[self.kind]):
            raise InputError(f"fitting {self.kind} takes at most {most} columns, not {width}: leave some out")
        recordings = [schema.values(table) for table in tables]
        labels = as_labels(y, [len(recording) for recording in recordings])
        known = np.isfinite(np.concatenate(recordings))[labels != 1]
        if (rows := int(known.any(1).sum())) < (least := LEAST_ROWS[self.kind]):
            raise InputError(
                f"fitting {self.kind} needs at least {least} normal rows, not {rows} "
                f"(n_samples={len(labels)})"
            )
        if not known.any(0).all():
            raise InputError(f"column {schema.features[known.any(0).argmin()]!r} has no value to learn from")
        times = times if self.kind == "series" else [None] * len(tables)
        return on_a_grid(recordings, labels, times, learn_clock(times)), self._settings(schema)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # It is no classifier, but that is where scikit-learn notes that labels have two values.
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def _require_fit(self) -> None:
        check_is_fitted(self)

    def _settings(self, schema: Schema) -> Settings:
        rate, effort = float(self.false_alarm_rate), float(self.effort)
        return Settings(rate, effort, self._seed(), str(self.device), schema.context_at)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(
            np.random.default_rng().integers(2**32) if self.random_state is None else self.random_state
        )
