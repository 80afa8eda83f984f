"""A model of records before labels have taught it, and its threshold afterwards."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from neuroevo.detectors.alarms.thresholds import conformal_threshold
from neuroevo.detectors.learning.examples import Examples
from neuroevo.detectors.learning.kept import KeptRows, records_to_keep
from neuroevo.detectors.learning.lessons import MOST_KNOWN, Lessons, Spec
from neuroevo.detectors.learning.marks import FALSE_ALARM, INCIDENT, is_telling
from neuroevo.detectors.learning.outcome import with_network
from neuroevo.detectors.learning.patterns import patterns_of
from neuroevo.detectors.learning.pupil import taught_scores
from neuroevo.detectors.protocol import BAND_SHARE, Fitted, Settings
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.records.fitting import FOLDS, cross_fit, fit_model
from neuroevo.detectors.records.model import BAND, ORIGIN, SCALE, RecordsModel
from neuroevo.detectors.ridge import LEAST_ERROR


class RecordsDraft:
    def __init__(self, given: Recordings, settings: Settings) -> None:
        self._rows, self._marks, self._settings = np.concatenate(given.tables), given.labels, settings
        self._found = found = cross_fit(self._rows, self._marks, settings)
        points, table = found.points, found.models[0].table.copy()
        misses = [
            model.expected(points[at::FOLDS])[0] - points[at::FOLDS] for at, model in enumerate(found.models)
        ]
        table[BAND] = np.quantile(np.abs(np.concatenate(misses)), BAND_SHARE, axis=0) + LEAST_ERROR
        self.model = fit_model(found.predicts, table, points, settings.seed)
        self.kept = KeptRows.of(given, "records")

    @cached_property
    def examples(self) -> Examples:
        found, random = self._found, np.random.default_rng(self._settings.seed)
        folds = np.arange(len(self._rows)) % FOLDS
        folds[found.used] = np.arange(len(found.used)) % FOLDS
        kept = records_to_keep(self._marks, self.model.channels)
        chosen = random.permutation(np.union1d(found.used, kept[is_telling(self._marks[kept])]))
        rows, marks, layout = self._rows[chosen], self._marks[chosen], self.model.input_layout
        inputs = np.empty((len(rows), layout.width), np.float32)
        for fold, model in enumerate(found.models):
            inputs[folds[chosen] == fold] = _read(model, rows[folds[chosen] == fold])
        return Examples(layout, inputs, marks)

    def finish(self, network: Spec | None) -> Fitted:
        found, rows, model, scores = self._found, self._rows, self.model, self._found.scores
        if network:
            normal = self.examples.inputs[self.examples.is_normal]
            scores = taught_scores(with_network(self.examples, network), normal)
        threshold = conformal_threshold(scores, self._settings.false_alarm_rate)
        if network or (self._marks == FALSE_ALARM).any():
            model = replace(model, lessons=self._lessons(network, threshold))
        set_aside = np.zeros(rows.shape, bool)
        away = np.nan_to_num(np.abs(rows[found.set_aside] - model.table[ORIGIN]) / model.table[SCALE])
        set_aside[found.set_aside, away.argmax(1)] = self._marks[found.set_aside] != FALSE_ALARM
        used, model = len(found.used), replace(model, held_out=np.sort(scores))
        return Fitted(model, threshold, used + len(found.set_aside), used, set_aside)

    def _lessons(self, network: Spec | None, threshold: float) -> Lessons:
        examples, kept = self.examples, self.kept
        lessons = with_network(examples, network, threshold)

        def patterns(mark: float) -> np.ndarray:
            """As a model that has not seen a record scores it, and as one that has."""
            both = examples.inputs[examples.marks == mark], _read(self.model, kept.rows[kept.marks == mark])
            return patterns_of(
                np.concatenate([inputs[-MOST_KNOWN // 2 :] for inputs in both], dtype=float),
                self.model.channels,
            )

        return replace(lessons, false_alarms=patterns(FALSE_ALARM), incidents=patterns(INCIDENT))


def _read(model: RecordsModel, rows: np.ndarray) -> np.ndarray:
    inputs = np.empty((len(rows), model.input_layout.width), np.float32)
    replace(model, lessons=Lessons.of(model.input_layout)).start(np.inf, False).advance(rows, 0, None, inputs)
    return inputs
