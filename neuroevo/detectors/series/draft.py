"""A model of series before labels have taught it, and its thresholds afterwards."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from neuroevo.detectors.alarms.bar import stretch_peaks
from neuroevo.detectors.alarms.episodes import EVIDENCE, PROMPT
from neuroevo.detectors.alarms.pager import BLIP
from neuroevo.detectors.alarms.thresholds import margin_for_few_rows, quantile_bar
from neuroevo.detectors.learning.examples import Examples
from neuroevo.detectors.learning.kept import KeptRows
from neuroevo.detectors.learning.lessons import Lessons, Spec
from neuroevo.detectors.learning.marks import FALSE_ALARM
from neuroevo.detectors.learning.outcome import lessons_from, with_network
from neuroevo.detectors.learning.pupil import taught_scores
from neuroevo.detectors.protocol import Fitted, Settings
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.series import hindsight
from neuroevo.detectors.series.blend import blend_rows
from neuroevo.detectors.series.fitting import hold_out
from neuroevo.detectors.series.model import SeriesModel
from neuroevo.detectors.series.run import NEVER
from neuroevo.detectors.series.scaling import EXTRAS
from neuroevo.detectors.series.settling import SAMPLES, STRIDE, blank_rings
from neuroevo.detectors.series.training_rows import training_rows
from neuroevo.detectors.views import View


class SeriesDraft:
    def __init__(self, given: Recordings, settings: Settings, kinds: Sequence[type[View]]) -> None:
        self._given, self._rate = given, settings.false_alarm_rate
        self._held_out = held_out = hold_out(training_rows(given), settings, kinds)
        views = tuple(type(view).fit(held_out.training) for view in held_out.views[0])
        self.model = SeriesModel(held_out.rows.scaling, views, held_out.blend)
        self.kept = KeptRows.of(given, "series")

    @cached_property
    def examples(self) -> Examples:
        held_out, marks = self._held_out, self.kept.marks
        edges = np.cumsum(np.append(0, held_out.rows.sources >= 0))[held_out.edges]
        blocks = zip(held_out.views, pairwise(edges), strict=True)
        inputs = np.concatenate([self._inputs(views, *own) for views, own in blocks])
        again = self._inputs(self.model.views, 0, len(marks)) if (marks == FALSE_ALARM).any() else None
        return Examples(self.model.input_layout, inputs, marks, again)

    def finish(self, network: Spec | None) -> Fitted:
        rows, given, model = self._held_out.rows, self._given, self.model
        changes, normal = np.zeros((2, len(rows.sources))), ~np.isnan(rows.levels).all(0)
        if network:
            examples = self.examples
            blend = np.expm1(examples.inputs[:, 0].astype(float))
            change = np.expm1(taught_scores(with_network(examples, network), examples.inputs)) - blend
            both = np.maximum(change, 0), np.maximum(-change, 0) / np.maximum(blend, 1e-12)
            changes[:, rows.sources >= 0] = both * examples.is_quiet
        causal, later, paged = (novelty[normal] for novelty in _novelty(model, self._held_out.raw, *changes))
        bar = quantile_bar(causal, self._rate)
        model = replace(
            model, hindsight_gain=bar / quantile_bar(later, self._rate), peaks=stretch_peaks(paged)
        )
        threshold = float(np.log1p(bar * margin_for_few_rows(len(causal), self._rate)))
        if network or (self.kept.marks == FALSE_ALARM).any():
            # Whatever rate of flags was asked for, a false alarm must fall well below the pager's bar.
            calm = min(threshold, float(np.log1p(quantile_bar(causal, 0.01))))
            model = replace(model, lessons=lessons_from(self.examples, network, calm))
        learnt = int(np.isin(np.unique(given.places), rows.sources).sum())
        return Fitted(model, threshold, learnt, len(causal), rows.set_aside[given.places])

    def _inputs(self, views: tuple[View, ...], start: int, stop: int) -> np.ndarray:
        """Of some kept rows, as a stream has them that has had time to settle."""
        kept, layout = self.kept, self.model.input_layout
        model, found = replace(self.model, views=views), []
        for begin, end in pairwise([*kept.starts, len(kept.rows)]):
            if (first := max(begin, start)) < (last := min(end, stop)):
                lead = max(first - SAMPLES * STRIDE - max(view.wait for view in views), begin)
                found.append(inputs_of(model, kept.rows[lead:last], kept.wall[lead:last])[first - lead :])
        return np.concatenate([np.empty((0, layout.width), np.float32), *found])


def inputs_of(model: SeriesModel, rows: np.ndarray, wall: np.ndarray) -> np.ndarray:
    """What a network would read of one recording."""
    model = replace(model, lessons=Lessons.of(model.input_layout))
    run, inputs = model.start(np.inf, False), np.empty((len(rows), model.input_layout.width), np.float32)

    def note(start: int, stop: int) -> None:
        assert run.pupil is not None
        inputs[start:stop] = run.pupil.inputs[: stop - start]

    run.advance(rows, 0, wall, note)
    return inputs


def _novelty(
    model: SeriesModel, raw: np.ndarray, added: np.ndarray, faded: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Causal, with hindsight, and as the pager takes it, after a network's changes."""
    channels, rows, signals = raw.shape
    votes, scores, changes = np.empty_like(raw), np.empty(rows), np.zeros((rows + 1, channels))
    table, no_extras = model.blend.table, np.zeros((EXTRAS, channels, rows))
    evidence, rings = np.empty((rows, channels, EVIDENCE)), blank_rings(channels, signals)
    outputs = votes, scores, np.empty((rows, channels)), evidence
    blend_rows(raw, no_extras, table, model.blend_rules, rings, 0, NEVER, 0, rows, *outputs)
    hindsight.spread_back(votes, no_extras, table, model.spans, 0, rows, changes)
    energies = changes.cumsum(0)[:-1] * (1 - faded[:, None]) + added[:, None]
    causal, later = np.expm1(scores) * (1 - faded) + added, np.expm1(hindsight.smoothed(model, energies)[0])
    return causal, later, causal - model.paging[BLIP] * evidence[:, :, PROMPT].sum(1) * (1 - faded)
