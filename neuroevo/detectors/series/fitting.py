"""Fitting a model to series. Calibration and thresholds rest on blocks that the views did not see."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neuroevo.detectors.alarms.thresholds import margin_for_few_rows, quantile_bar
from neuroevo.detectors.protocol import BAND_SHARE, Fitted, Settings
from neuroevo.detectors.series import hindsight
from neuroevo.detectors.series.blend import Blend, blend_rows
from neuroevo.detectors.series.model import SeriesModel
from neuroevo.detectors.series.panel import Panel
from neuroevo.detectors.series.scaling import GRAIN, LIMIT
from neuroevo.detectors.series.seasons import season_and_cycle
from neuroevo.detectors.series.training_rows import TrainingRows, training_rows
from neuroevo.detectors.views import VIEWS
from neuroevo.detectors.views.base import Rows, Training, View

BLOCKS = 4
WINDOWS, FEWEST_WINDOWS = 4000, 400
# Rows that the views' memories are given to settle, before a block.
SETTLING_ROWS = 256
PROGRESS_SECONDS = 10

log = logging.getLogger(__name__)


class HeldOut(NamedTuple):
    """The training rows, each block as scored by views fitted to the others."""

    rows: TrainingRows
    training: Training
    edges: list[int]
    views: list[tuple[View, ...]]
    raw: np.ndarray  # [channels, time, signals]
    blend: Blend


def fit_series(
    recordings: list[np.ndarray], labels: np.ndarray, settings: Settings, kinds: Sequence[type[View]] = VIEWS
) -> Fitted:
    held_out = hold_out(training_rows(recordings, labels), settings, kinds)
    rows, rate = held_out.rows, settings.false_alarm_rate
    views = tuple(type(view).fit(held_out.training) for view in held_out.views[0])
    model, normal = SeriesModel(rows.scaling, views, held_out.blend), ~np.isnan(rows.levels).all(0)
    causal, later = (np.expm1(scores[normal]) for scores in _scores(model, held_out.raw))
    bar = quantile_bar(causal, rate)
    model = replace(model, hindsight_gain=bar / quantile_bar(later, rate))
    threshold = float(np.log1p(bar * margin_for_few_rows(len(causal), rate)))
    return Fitted(model, threshold, int((rows.sources >= 0).sum()), len(causal), rows.set_aside)


def hold_out(rows: TrainingRows, settings: Settings, kinds: Sequence[type[View]]) -> HeldOut:
    levels, table = rows.levels, rows.scaling.table
    kinds = [kind for kind in kinds if len(levels) >= kind.least_channels]
    longest = max(stop - start for start, stop in rows.recordings)
    seasons, cycles = np.array([season_and_cycle(own, longest) for own in levels]).T
    windows, random = max(settings.scaled(WINDOWS), FEWEST_WINDOWS), np.random.default_rng(settings.seed)
    training = Training(
        levels, seasons, cycles, table[:, GRAIN].copy(), table[:, LIMIT].copy(), windows, random
    )
    known = np.flatnonzero(~np.isnan(levels).all(0))
    edges = [0, *(int(part[0]) for part in np.array_split(known, BLOCKS)[1:] if len(part)), levels.shape[1]]
    signals = [signal for kind in kinds for signal in kind.signals]
    raw = np.full((*levels.shape, len(signals)), np.nan, np.float32)
    misses, fitted, told = np.full((len(kinds), *levels.shape), np.nan, np.float32), [], time.monotonic()
    for start, stop in pairwise(edges):
        rest = levels.copy()
        rest[:, start:stop] = np.nan
        fitted.append(tuple(kind.fit(training._replace(levels=rest)) for kind in kinds))
        for begin, end in rows.recordings:
            if (first := max(begin, start)) < (last := min(end, stop)):
                raw[:, first:last], expected = _look(fitted[-1], levels[:, begin:last], first - begin)
                misses[:, :, first:last] = np.abs(levels[:, first:last] - expected)
        if time.monotonic() - told > PROGRESS_SECONDS:
            log.info("Scored %d of %d held-out blocks", len(fitted), BLOCKS)
            told = time.monotonic()
    bands = np.array([[_band(own) for own in view] for view in misses]).T + 2 * training.grain[:, None]
    return HeldOut(rows, training, edges, fitted, raw, Blend.fit(raw, bands, signals, rows.scaling, levels))


def _look(views: Sequence[View], levels: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Raw scores and expected levels, for a recording's rows from ``first`` on."""
    start = max(first - SETTLING_ROWS, 0)
    panel = Panel(views, levels.shape[1] - start)
    padded = np.ascontiguousarray(np.pad(levels, ((0, 0), (panel.reach, 0)), constant_values=np.nan))
    panel.score(Rows(padded, panel.reach + start, padded.shape[1], start, 0.0, np.zeros(levels.shape)))
    return panel.raw[:, first - start :], panel.expected[:, :, first - start :]


def _band(misses: np.ndarray) -> float:
    """With nothing to go by, wider than any other."""
    known = misses[~np.isnan(misses)]
    return float(np.quantile(known, BAND_SHARE)) if len(known) else 1e6


def _scores(model: SeriesModel, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Causal, and with hindsight."""
    channels, rows, _ = raw.shape
    votes, scores, changes = np.empty_like(raw), np.empty(rows), np.zeros((rows + 1, channels))
    table, no_extras = model.blend.table, np.zeros((3, channels, rows))
    blend_rows(raw, no_extras, table, model.loudest, votes, scores, np.empty((rows, channels)))
    hindsight.spread_back(votes, no_extras, table, model.spans, 0, rows, changes)
    return scores, hindsight.smoothed(model, changes.cumsum(0)[:-1])[0]
