"""The estimator: from normal data to alarms, with no tuning, and sharpened by labels where there are some."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted

from neuroevo._runtime.warnings import collected, warn, without_cells
from neuroevo.detectors.alarms.episodes import ANOMALY, FROZEN, KINDS, MISSING, NEW_STATE, TimedAlarm
from neuroevo.detectors.alarms.policy import policy_of
from neuroevo.detectors.alarms.thresholds import RECURRING
from neuroevo.detectors.conditions.assembly import with_channels_of, with_excuses
from neuroevo.detectors.conditions.model import ConditionedModel
from neuroevo.detectors.feedback.marks import DOUBTFUL, INCIDENT, PLANNED, with_verdicts
from neuroevo.detectors.feedback.outcome import Outcome
from neuroevo.detectors.feedback.replay import Candidate, dulled_channels, lost_faults
from neuroevo.detectors.fit_notes import FitNotes
from neuroevo.detectors.fitting import base_model_of, teach
from neuroevo.detectors.model import LEAST_ROWS, MAX_CHANNELS, Fitted, Settings
from neuroevo.detectors.private import Lineage
from neuroevo.detectors.recordings import (
    Recordings,
    as_labels,
    as_recordings,
    on_a_grid,
)
from neuroevo.detectors.series.views import VIEWS
from neuroevo.detectors.stream import fingerprint
from neuroevo.detectors.trained import TrainedDetector
from neuroevo.errors import InputError, require_one_of
from neuroevo.metrics.incidents import LEEWAY
from neuroevo.tables.grid import Times, learn_clock
from neuroevo.tables.incidents import incident_rows
from neuroevo.tables.names import quoted
from neuroevo.tables.schema import Schema

if TYPE_CHECKING:
    from neuroevo.detectors.fitting import BaseModel

# Clear alarms that fill this share of some new rows are how the plant now runs, not faults among them.
NEW_NORMAL_SHARE = 0.25
REFIT = "If the plant has changed for good, fit again on rows from since"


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

    What is known beforehand, all optional:
    ``causes``, such as ``["wind"]``, explain other channels and are not judged themselves.
    ``direction``, such as ``{"power": "low"}``, is the side that matters: "high", "low" or "both".
    ``limits``, such as ``{"bearing": (None, 90)}``, raise an alarm whatever was learnt.
    ``least_deviation``, such as ``{"power": 100}``, is the least worth telling, in the channel's units.
    ``exclude`` lists periods that are not learnt, as pairs of a first and a last time or row number.
    """

    _views = VIEWS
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
        told = without_cells(told, [*self._schema.features, *self._schema.left_out])
        self._notes = self._notes._replace(warned=[*dict.fromkeys([*told, *self._notes.warned])])

    def fit_columns(self, tables: list[Any], y: Any, schema: Schema, times: Sequence[Times | None]) -> Self:
        """``fit``, for a caller that has chosen the columns and read the times."""
        given, settings = self.prepare(tables, y, schema, times)
        policy_of(self.false_alarms, self.least_duration, given.clock)  # Refuses a budget before the work.
        base = base_model_of(self.kind, given, settings, self._views)
        return self.finish(base, teach(base, settings), given, schema)

    def update(self, rows: Any, y: Any = None) -> Self:
        """Learn from more rows, beside those that the detector has kept. Takes what ``fit`` does.

        An alarm whose rows ``y`` marks 0 was false. One left at NaN, or marked "planned", is not learnt.
        No change is kept that would lose a clear fault: ``describe()["from labels"]`` says what was.
        """
        check_is_fitted(self)
        read = [self._schema.read(table, self._clock) for table in as_recordings(rows, self.kind == "series")]
        values, times = map(list, zip(*read, strict=True))
        return self.update_columns(values, y, times)._with_own_scores(values, times)

    def update_columns(self, tables: list[Any], y: Any, times: Sequence[Times | None]) -> Self:
        """``update``, for a caller that has read the times."""
        self.check_settings()
        if trouble := self.why_it_cannot_learn():
            raise InputError(trouble)
        assert self._kept is not None
        require_one_of("kind, once fitted,", self.kind, [self._model.kind])
        recordings = [self._schema.values(table) for table in tables]
        if not all(map(len, recordings)):
            raise InputError("there are no rows to learn from")
        labels = as_labels(y, [len(recording) for recording in recordings])
        labels[self._excluded(recordings, times, is_fit=False)] = PLANNED
        parts = np.split(labels, np.cumsum([len(recording) for recording in recordings])[:-1])
        marks = [self._marks(*one, y is not None) for one in zip(recordings, times, parts, strict=True)]
        on_grid = times if self.kind == "series" else [None] * len(tables)
        new = on_a_grid(recordings, np.concatenate(marks), on_grid, self._clock)
        doubted = int((new.labels == DOUBTFUL).sum())
        told = [f"{doubted:,} rows are in alarms that have no verdict, and are not learnt"] if doubted else []
        return self._relearn(self._kept.followed_by(new, self._clock), told)

    def _marks(
        self, values: np.ndarray, times: Times | None, labels: np.ndarray, has_labels: bool
    ) -> np.ndarray:
        stream, marks = self.stream(), labels.copy()
        scored, alarms = stream.score(values, times), stream.log.take_with_open()
        if not has_labels:
            alarms = [timed for timed in alarms if self._is_fault(timed, len(values))]
            # Many such records are a new kind.
            if self.kind == "records" and len(alarms) >= RECURRING:
                alarms = []
        spans = [(timed.first, timed.first + timed.rows, self._is_clear(timed)) for timed in alarms]
        order, leeway = scored.order, LEEWAY[self.kind].late
        marks[order] = with_verdicts(labels[order], scored.flags[order], spans, leeway)
        return marks

    def _is_fault(self, timed: TimedAlarm, rows: int) -> bool:
        """Among ``rows`` said to be normal. Only what has lasted to their end may be a new normal."""
        if timed.alarm.kind in (KINDS[MISSING], KINDS[FROZEN]):
            return True
        return self._is_clear(timed) and not (timed.alarm.is_open and timed.rows > NEW_NORMAL_SHARE * rows)

    def _is_clear(self, timed: TimedAlarm) -> bool:
        """A state that training never had is there to be learnt."""
        alarm = timed.alarm
        if self.kind == "records":
            return alarm.severity == "high" and self._schema.context not in alarm.channels
        is_anomaly = (
            alarm.kind in (KINDS[ANOMALY], KINDS[NEW_STATE]) and self._schema.context not in alarm.channels
        )
        return is_anomaly and alarm.severity != "low"

    def _excluded(
        self, recordings: list[np.ndarray], times: Sequence[Times | None], is_fit: bool
    ) -> np.ndarray:
        """Which rows ``exclude`` covers. Row numbers count only the rows that ``fit`` is given."""
        is_excluded, periods = np.zeros(sum(map(len, recordings)), bool), self.known().exclude
        dated = [part for part in times if part is not None]
        joined = None
        if len(dated) == len(times):
            seconds, offsets = (np.concatenate([part[field] for part in dated]) for field in range(2))
            joined = dated[0]._replace(seconds=seconds, offsets=offsets)
        if not is_fit:
            periods = [period for period in periods if joined and joined.dated and not period[0].isdecimal()]
        for period, rows in zip(periods, incident_rows(periods, joined, len(is_excluded)), strict=True):
            is_excluded[rows] = True
            if is_fit and not len(rows):
                warn(f"the excluded period from {period[0]} lies outside the rows")
        return is_excluded

    def _relearn(self, given: Recordings, told: list[str]) -> Self:
        """Keeps no change that loses a clear fault, and says what was kept."""
        assert self._kept and self._lineage
        settings, old = self._settings(self._schema), self._model
        earlier = old if isinstance(old, ConditionedModel) and old.has_causes(settings) else None
        base = base_model_of(self.kind, given, settings, self._views, earlier)
        fitted, notes = self._finished(base, teach(base, settings), given, self._schema)
        if earlier and isinstance(model := fitted.model, ConditionedModel):
            model = replace(model, calibration=model.calibration.as_alert_as(earlier.calibration))
            fitted, dulled = fitted._replace(model=model), dulled_channels(earlier, model, self._kept)
            if dulled:
                model = with_excuses(with_channels_of(model, earlier, dulled), base.kept, fitted.threshold)
                fitted = fitted._replace(model=model)
                names = quoted([self._schema.features[at] for at in dulled])
                told.append(
                    f"what is expected of {names} stays as it was, or clear faults would be lost. {REFIT}"
                )
                warn(told[-1])
        if lost := lost_faults(
            Candidate(old, self.threshold_), Candidate(fitted.model, fitted.threshold), base.kept
        ):
            told = [
                f"nothing is learnt from the last rows, since {lost:,} of its clear faults would be lost. "
                + REFIT
            ]
            warn(told[0])
            self._notes = self._notes._replace(taught=[*dict.fromkeys([*self._notes.taught, *told])])
            return self
        notes = notes._replace(
            taught=[*notes.taught, *told, "every clear fault that was replayed is still found"]
        )
        lineage = self._lineage._replace(updates=self._lineage.updates + 1)
        return self._adopt(
            fitted.model, fitted.threshold, notes, self._schema, given.clock, base.kept, lineage
        )

    def finish(self, base: "BaseModel", outcome: Outcome, given: Recordings, schema: Schema) -> Self:
        """The end of a fit, for a caller that has run the search."""
        fitted, notes = self._finished(base, outcome, given, schema)
        lineage = Lineage(fingerprint(fitted.model, schema))
        return self._adopt(fitted.model, fitted.threshold, notes, schema, given.clock, base.kept, lineage)

    def _finished(
        self, base: "BaseModel", outcome: Outcome, given: Recordings, schema: Schema
    ) -> tuple[Fitted, FitNotes]:
        """With the evolved network, unless that loses a clear fault which the blend finds."""
        budget = policy_of(self.false_alarms, self.least_duration, given.clock).budget
        with collected() as told:
            fitted = base.finish(None)
            if outcome.network:
                taught = base.finish(outcome.network)
                outcome = outcome._replace(
                    lost=lost_faults(Candidate(*fitted[:2]), Candidate(*taught[:2]), base.kept)
                )
                fitted = taught if outcome.kept else fitted
            notes = FitNotes.of(fitted, given, schema.features, outcome)
            for warning in notes.warnings(budget):
                warn(warning)
        return fitted, notes._replace(warned=[*dict.fromkeys(told)])

    def prepare(
        self, tables: list[Any], y: Any, schema: Schema, times: Sequence[Times | None]
    ) -> tuple[Recordings, Settings]:
        """Once they are known to be enough for a fit."""
        self.check_settings()
        if (width := len(schema.features)) > (most := MAX_CHANNELS[self.kind]):
            raise InputError(f"fitting {self.kind} takes at most {most} columns, not {width}: leave some out")
        recordings = [schema.values(table) for table in tables]
        labels = as_labels(y, [len(recording) for recording in recordings])
        labels[self._excluded(recordings, times, is_fit=True)] = PLANNED
        known = np.isfinite(np.concatenate(recordings))[~(labels >= INCIDENT)]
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
        known = self.known()
        known.for_tracker(schema.features)  # Refuses a name before the work.
        causes = tuple(at for at in known.cause_places(schema.features) if at != schema.context_at)
        if len(causes) + (schema.context is not None) >= len(schema.features):
            raise InputError("every column is a cause: leave at least one to be judged")
        return Settings(rate, effort, self._seed(), str(self.device), schema.context_at, causes)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(
            np.random.default_rng().integers(2**32) if self.random_state is None else self.random_state
        )
