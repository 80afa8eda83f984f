"""Finding what is unusual in data that has no known-normal part. No row is scored by a model that saw it."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import Alarm
from neuroevo.detectors.alarms.merging import MergingPager
from neuroevo.detectors.alarms.thresholds import quantile_bar
from neuroevo.detectors.context import Context, ContextModel
from neuroevo.detectors.novelty import NoveltyDetector
from neuroevo.detectors.novelty_input import refuse_other_shapes, times_of
from neuroevo.detectors.protocol import Explanation, Model, Settings
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.series import hindsight
from neuroevo.detectors.series.fitting import LEAD_IN_ROWS, hold_out
from neuroevo.detectors.series.model import SeriesModel
from neuroevo.detectors.series.training_rows import training_rows
from neuroevo.detectors.streams import Advanced, RowStream
from neuroevo.detectors.views import VIEWS
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns
from neuroevo.tables.frames import as_pandas
from neuroevo.tables.grid import Grid, Times

# Beside the share of rows that was asked for, any with this many times the median novelty is flagged.
STANDS_OUT = 5.0
# A long fault is unusual to its end.
NEVER_SETTLE = 2.0


class Scan(NamedTuple):
    """``alarms`` are the stretches whose ``scores`` reach the ``threshold``, the most unusual first."""

    scores: np.ndarray
    threshold: float
    alarms: list[Alarm]


class Fold(NamedTuple):
    """A model, the rows that it is shown, and which of those it scores, having not been fitted to them."""

    model: Model
    shown: np.ndarray
    held_out: slice


def scan(X: Any, **settings: Any) -> Scan:
    """Rank what is unusual in one table. ``settings`` are those of ``NoveltyDetector``."""
    X, detector = as_pandas(X), NoveltyDetector(**settings)
    columns = Columns.choose(X, context=detector.context)
    times = times_of(X, columns)
    if detector.kind == "series":
        refuse_other_shapes(X, columns, times)
    stream = Scanned(detector, X, columns, times)
    scores = stream.judge(columns.values(X), times).scores
    return Scan(scores, stream.threshold, sorted(stream.alarms(), key=lambda alarm: -alarm.score))


class Scanned(RowStream):
    """Gives back a table's scores when it is shown that table. The detector lends only its settings."""

    explains = True

    def __init__(self, detector: NoveltyDetector, table: Any, columns: Columns, times: Times | None) -> None:
        if detector.adapt or detector.false_alarms or detector.least_duration:
            raise InputError("adapt, a budget or a least duration does not apply to scan, which only ranks")
        given, settings = detector.prepare([table], None, columns, [times])
        is_series, channels = detector.kind == "series", len(columns.features)
        context = None if settings.context is None else Context.fit(given, settings.context, is_series)
        measured = context.measured(given, is_series) if context else given
        self._scores, self._contributions, folds = (_series if is_series else _records)(measured, settings)
        self._folds = (
            [fold._replace(model=ContextModel(context, fold.model)) for fold in folds] if context else folds
        )
        self._given, self.clock = given, given.clock
        novelty = np.expm1(self._scores[given.places])
        bar = min(quantile_bar(novelty, settings.false_alarm_rate), STANDS_OUT * quantile_bar(novelty, 0.5))
        self.threshold = float(np.log1p(bar))
        pager = MergingPager(detector.kind, channels, self.threshold)
        super().__init__(
            columns, self.threshold, 0, pager, Grid(given.clock, channels) if is_series else None
        )

    def _advance(self, rows: np.ndarray, wall: np.ndarray | None, explain: bool) -> Advanced:
        piece = slice(self._clock, self._clock + len(rows))
        why = Explanation(*(part[piece] for part in self._explanation)) if explain else None
        return self._scores[piece], self._contributions[piece], why

    @cached_property
    def _explanation(self) -> Explanation:
        (rows,), wall = self._given.tables, self._given.wall
        whole = Explanation.blank(rows.shape)
        for model, shown, held_out in self._folds:
            told = model.explain(model.start(0.0, False), rows[shown], 0, wall[shown], self._columns.features)
            for everything, part in zip(whole, told[2], strict=True):
                everything[shown[held_out]] = part[held_out]
        return whole


def _series(given: Recordings, settings: Settings) -> tuple[np.ndarray, np.ndarray, list[Fold]]:
    (rows,), training, folds = given.tables, training_rows(given), []
    held_out, energies = hold_out(training, settings, VIEWS), np.empty(rows.shape)
    edges = [0, *training.sources[held_out.edges[1:-1]], len(rows)]
    for views, (start, stop) in zip(held_out.views, pairwise(edges), strict=True):
        model = SeriesModel(training.scaling, views, held_out.blend, settling_share=NEVER_SETTLE)
        margin = max(view.reach for view in views) + LEAD_IN_ROWS
        shown = np.arange(max(start - margin, 0), min(stop + margin, len(rows)))
        folds.append(Fold(model, shown, unseen := slice(start - shown[0], stop - shown[0])))
        energies[start:stop] = hindsight.energies_of(model, rows[shown], given.wall[shown], 0.0, False)[
            unseen
        ]
    return *hindsight.smoothed(model, energies), folds


def _records(given: Recordings, settings: Settings) -> tuple[np.ndarray, np.ndarray, list[Fold]]:
    from neuroevo.detectors.records.fitting import FOLDS, cross_fit

    (rows,) = given.tables
    found, turns = cross_fit(rows, given.labels, settings), np.zeros(len(rows), int)
    turns[found.used] = np.arange(len(found.used)) % FOLDS
    folds = [Fold(model, np.flatnonzero(turns == at), slice(None)) for at, model in enumerate(found.models)]
    scores, contributions = np.empty(len(rows)), np.empty(rows.shape)
    for model, shown, _ in folds:
        scores[shown], contributions[shown] = model.hindsight(rows[shown], None, 0.0, False)
    return scores, contributions, folds
