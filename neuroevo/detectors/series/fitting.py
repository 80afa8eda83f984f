"""Fitting views to series, and calibrating them on blocks that they did not see.

The base model is fitted without labels, and gets its thresholds once they have taught it.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import EVIDENCE, NOVELTY
from neuroevo.detectors.alarms.thresholds import margin_for_few_rows, quantile_threshold
from neuroevo.detectors.feedback.examples import Examples
from neuroevo.detectors.feedback.kept import KeptRows
from neuroevo.detectors.feedback.learnt import Feedback, Spec
from neuroevo.detectors.feedback.network import taught_scores
from neuroevo.detectors.feedback.outcome import with_network
from neuroevo.detectors.model import BAND_SHARE, Fitted, Settings
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.series import hindsight
from neuroevo.detectors.series.blend import Blend, blend_rows
from neuroevo.detectors.series.model import SeriesModel
from neuroevo.detectors.series.run import NEVER
from neuroevo.detectors.series.scaling import EXTRAS, GRAIN, LIMIT
from neuroevo.detectors.series.seasons import season_and_cycle, season_lags
from neuroevo.detectors.series.settling import SAMPLES, STRIDE, blank_rings
from neuroevo.detectors.series.training_rows import TrainingRows, training_rows
from neuroevo.detectors.series.views.base import Panel, Rows, Training, View

BLOCKS = 4
WINDOWS, FEWEST_WINDOWS = 4000, 400
# Rows that the views' memories are given to fill, before a block.
LEAD_IN_ROWS = 256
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


def hold_out(rows: TrainingRows, settings: Settings, kinds: Sequence[type[View]]) -> HeldOut:
    levels, table = rows.levels, rows.scaling.table
    longest = max(stop - start for start, stop in rows.recordings)
    seasons, cycles = np.array([season_and_cycle(channel, longest) for channel in levels]).T
    lags, calendars = zip(
        *map(partial(season_lags, local_time=rows.local_time, day=rows.day), levels, seasons), strict=True
    )
    training = Training(
        levels=levels,
        seasons=np.array(lags),
        cycles=cycles,
        grain=table[:, GRAIN].copy(),
        limits=table[:, LIMIT].copy(),
        windows=max(settings.scaled(WINDOWS), FEWEST_WINDOWS),
        random=np.random.default_rng(settings.seed),
        local_time=rows.local_time,
        calendars=np.array(calendars),
        device="cpu" if settings.device == "auto" else settings.device,
    )
    kinds = [kind for kind in kinds if kind.applies(training)]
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
                raw[:, first:last], expected = _look(
                    fitted[-1], levels[:, begin:last], rows.local_time[begin:last], first - begin
                )
                misses[:, :, first:last] = np.abs(levels[:, first:last] - expected)
        if time.monotonic() - told > PROGRESS_SECONDS:
            log.info("Scored %d of %d held-out blocks", len(fitted), BLOCKS)
            told = time.monotonic()
    bands = (
        np.array([[_band(channel) for channel in view] for view in misses]).T + 2 * training.grain[:, None]
    )
    blend = Blend.fit(raw, bands, fitted[0], rows.scaling, levels, settings.causes)
    return HeldOut(rows, training, edges, fitted, raw, blend)


def _look(
    views: Sequence[View], levels: np.ndarray, local_time: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    """Raw scores and expected levels, for a recording's rows from ``first`` on."""
    start = max(first - LEAD_IN_ROWS, 0)
    panel = Panel(views, levels.shape[1] - start)
    padded = np.ascontiguousarray(np.pad(levels, ((0, 0), (panel.reach, 0)), constant_values=np.nan))
    local_time = np.append(np.full(panel.reach, np.nan), local_time)
    panel.score(
        Rows(padded, panel.reach + start, padded.shape[1], start, 0.0, np.zeros(levels.shape), local_time)
    )
    return panel.raw[:, first - start :], panel.expected[:, :, first - start :]


def _band(misses: np.ndarray) -> float:
    """With nothing to go by, wider than any other."""
    known = misses[~np.isnan(misses)]
    return float(np.quantile(known, BAND_SHARE)) if len(known) else 1e6


class SeriesBaseModel:
    def __init__(self, given: Recordings, settings: Settings, kinds: Sequence[type[View]]) -> None:
        self._given, self._rate = given, settings.false_alarm_rate
        self._held_out = held_out = hold_out(training_rows(given), settings, kinds)
        views = tuple(type(view).fit(held_out.training) for view in held_out.views[0])
        self.model = SeriesModel(held_out.rows.scaling, views, held_out.blend)
        self.kept, self.learnt = KeptRows.of(given, "series"), held_out.rows
        self._edges = np.cumsum(np.append(0, held_out.rows.sources >= 0))[held_out.edges]

    @cached_property
    def examples(self) -> Examples:
        blocks = zip(self._held_out.views, pairwise(self._edges), strict=True)
        inputs = np.concatenate([self._inputs(views, *block) for views, block in blocks])
        return Examples(self.model.input_layout, inputs, self.kept.marks)

    def finish(self, network: Spec | None) -> Fitted:
        rows, given, model = self._held_out.rows, self._given, self.model
        feedback = with_network(self.examples, network) if network else None
        causal, later, tracked = self._held_out_novelty(feedback)
        if feedback:
            tracked = self._held_out_novelty(replace(feedback, lean=0.0))[2]
        quantile = quantile_threshold(causal, self._rate)
        model = replace(model, hindsight_gain=quantile / quantile_threshold(later, self._rate))
        threshold = float(np.log1p(quantile * margin_for_few_rows(len(causal), self._rate)))
        if network:
            model = replace(model, feedback=with_network(self.examples, network, threshold))
        learnt = int(np.isin(np.unique(given.places), rows.sources).sum())
        return Fitted(model, threshold, learnt, len(causal), rows.set_aside[given.places], tracked)

    def _held_out_novelty(self, feedback: Feedback | None) -> list[np.ndarray]:
        rows = self._held_out.rows
        changes, normal = np.zeros((2, len(rows.sources))), ~np.isnan(rows.levels).all(0)
        if feedback:
            examples = self.examples
            blend = np.expm1(examples.inputs[:, 0].astype(float))
            change = np.expm1(taught_scores(feedback, examples.inputs)) - blend
            both = np.maximum(change, 0), np.maximum(-change, 0) / np.maximum(blend, 1e-12)
            changes[:, rows.sources >= 0] = both * examples.is_quiet
        return [part[normal] for part in _novelty(self.model, self._held_out.raw, *changes)]

    def _lead_in(self, row: int) -> int:
        """Where a stream must start to have settled by a kept row."""
        begin = self.kept.starts[self.kept.starts.searchsorted(row, "right") - 1]
        return max(row - SAMPLES * STRIDE - max(view.wait for view in self.model.views), begin)

    def _inputs(self, views: tuple[View, ...], start: int, stop: int) -> np.ndarray:
        """Of some kept rows."""
        kept, layout = self.kept, self.model.input_layout
        model, found = replace(self.model, views=views), []
        for begin, end in pairwise([*kept.starts, len(kept.rows)]):
            if (first := max(begin, start)) < (last := min(end, stop)):
                lead = self._lead_in(first)
                found.append(
                    inputs_of(model, kept.rows[lead:last], kept.local_time[lead:last])[first - lead :]
                )
        return np.concatenate([np.empty((0, layout.width), np.float32), *found])


def inputs_of(model: SeriesModel, rows: np.ndarray, local_time: np.ndarray) -> np.ndarray:
    """What a network would read of one recording."""
    model = replace(model, feedback=Feedback.of(model.input_layout))
    run, inputs = model.start(np.inf, False), np.empty((len(rows), model.input_layout.width), np.float32)

    def note(start: int, stop: int) -> None:
        assert run.network is not None
        inputs[start:stop] = run.network.inputs[: stop - start]

    run.advance(rows, 0, local_time, note)
    return inputs


def held_out_novelty(held_out: HeldOut) -> np.ndarray:
    """``[rows, channels]``, as the tracker takes it."""
    model = SeriesModel(held_out.rows.scaling, held_out.views[0], held_out.blend)
    unchanged = np.zeros(held_out.raw.shape[1])
    return _novelty(model, held_out.raw, unchanged, unchanged)[2][~np.isnan(held_out.rows.levels).all(0)]


def _novelty(
    model: SeriesModel, raw: np.ndarray, added: np.ndarray, faded: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Causal, with hindsight, and each channel's as the tracker takes it, after a network's changes."""
    channels, rows, signals = raw.shape
    votes, scores, changes = np.empty_like(raw), np.empty(rows), np.zeros((rows + 1, channels))
    table, no_extras, parts = (
        model.blend.table,
        np.zeros((EXTRAS, channels, rows)),
        np.empty((rows, channels)),
    )
    evidence, rings = np.empty((rows, channels, EVIDENCE)), blank_rings(channels, signals)
    blend_rows(
        raw, no_extras, table, model.blend_rules, rings, 0, NEVER, 0, rows, votes, scores, parts, evidence
    )
    hindsight.spread_back(votes, no_extras, table, model.spans, 0, rows, changes)
    energies = changes.cumsum(0)[:-1] * (1 - faded[:, None]) + added[:, None]
    causal, later = np.expm1(scores) * (1 - faded) + added, np.expm1(hindsight.smoothed(model, energies)[0])
    shares = (parts + 1e-12) / (parts + 1e-12).sum(1, keepdims=True)
    return (
        causal,
        later,
        np.maximum(evidence[:, :, NOVELTY] - faded[:, None] * parts, 0) + added[:, None] * shares,
    )
