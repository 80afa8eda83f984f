"""Finding what is unusual in data that has no known-normal part. No row is scored by a model that saw it."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from neuroevo.detectors.alarms.thresholds import quantile_bar
from neuroevo.detectors.alarms.tracking import Alarm, AlarmTracker
from neuroevo.detectors.novelty import NoveltyDetector
from neuroevo.detectors.protocol import Settings
from neuroevo.detectors.series import hindsight
from neuroevo.detectors.series.fitting import SETTLING_ROWS, hold_out
from neuroevo.detectors.series.model import SeriesModel
from neuroevo.detectors.series.training_rows import training_rows
from neuroevo.detectors.streams import Scored
from neuroevo.detectors.views import VIEWS
from neuroevo.tables.columns import Columns


class Scan(NamedTuple):
    """``alarms`` are the stretches whose ``scores`` reach the ``threshold``, the most unusual first."""

    scores: np.ndarray
    threshold: float
    alarms: list[Alarm]


def scan(X: Any, **settings: Any) -> Scan:
    """Rank what is unusual in one table. ``settings`` are those of ``NoveltyDetector``."""
    detector, columns = NoveltyDetector(**settings), Columns.choose(X)
    scored, threshold = scan_columns(detector, X, columns)
    tracker = AlarmTracker(detector.kind, columns.features)
    alarms = tracker.extend(scored) + tracker.close()
    return Scan(scored.scores, threshold, sorted(alarms, key=lambda alarm: -alarm.score))


def scan_columns(detector: NoveltyDetector, table: Any, columns: Columns) -> tuple[Scored, float]:
    """With the settings of a detector that need not be fitted. Gives the threshold too."""
    (rows,), labels, settings = detector.prepare([table], None, columns)
    look = _series if detector.kind == "series" else _records
    scores, contributions = look(np.ascontiguousarray(rows), labels, settings)
    threshold = float(np.log1p(quantile_bar(np.expm1(scores), settings.false_alarm_rate)))
    return Scored(scores, scores >= threshold, contributions), threshold


def _series(rows: np.ndarray, labels: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    training = training_rows([rows], labels)
    held_out, energies = hold_out(training, settings, VIEWS), np.empty(rows.shape)
    edges = [0, *training.sources[held_out.edges[1:-1]], len(rows)]
    for views, (start, stop) in zip(held_out.views, pairwise(edges), strict=True):
        model = SeriesModel(training.scaling, views, held_out.blend)
        margin = max(view.reach for view in views) + SETTLING_ROWS
        first = max(start - margin, 0)
        own = hindsight.energies_of(model, rows[first : stop + margin], 0.0, False)
        energies[start:stop] = own[start - first : stop - first]
    return hindsight.smoothed(model, energies)


def _records(rows: np.ndarray, labels: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    from neuroevo.detectors.records.fitting import FOLDS, cross_fit

    found, folds = cross_fit(rows, labels, settings), np.zeros(len(rows), int)
    folds[found.used] = np.arange(len(found.used)) % FOLDS
    scores, contributions = np.empty(len(rows)), np.empty(rows.shape)
    for fold, model in enumerate(found.models):
        scores[folds == fold], contributions[folds == fold] = model.hindsight(rows[folds == fold], 0.0, False)
    return scores, contributions
