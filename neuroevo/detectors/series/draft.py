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
from neuroevo.detectors.learning.marks import INCIDENT, is_false
from neuroevo.detectors.learning.outcome import with_network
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
from neuroevo.metrics.incidents import LEEWAY, incidents_in

MOST_PROFILED = 200


class SeriesDraft:
    def __init__(self, given: Recordings, settings: Settings, kinds: Sequence[type[View]]) -> None:
        self._given, self._rate = given, settings.false_alarm_rate
        self._held_out = held_out = hold_out(training_rows(given), settings, kinds)
        views = tuple(type(view).fit(held_out.training) for view in held_out.views[0])
        self.model = SeriesModel(held_out.rows.scaling, views, held_out.blend)
        self.kept = KeptRows.of(given, "series")
        self._edges = np.cumsum(np.append(0, held_out.rows.sources >= 0))[held_out.edges]

    @cached_property
    def examples(self) -> Examples:
        blocks = zip(self._held_out.views, pairwise(self._edges), strict=True)
        inputs = np.concatenate([self._inputs(views, *block) for views, block in blocks])
        return Examples(self.model.input_layout, inputs, self.kept.marks)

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
        if network:
            model = replace(model, lessons=with_network(self.examples, network, threshold))
        if is_false(self.kept.marks).any():
            model = replace(
                model, lessons=self._with_profiles(model.lessons or Lessons.of(model.input_layout))
            )
        learnt = int(np.isin(np.unique(given.places), rows.sources).sum())
        return Fitted(model, threshold, learnt, len(causal), rows.set_aside[given.places])

    def _with_profiles(self, lessons: Lessons) -> Lessons:
        kept, width = self.kept, lessons.false_alarms.shape[1]

        def profiles(marked: np.ndarray) -> np.ndarray:
            """Of the latest stretches, by views that have not seen them, and by those that have."""
            found = []
            for start, stop in incidents_in(marked, LEEWAY["series"])[-MOST_PROFILED:]:
                block = self._held_out.views[self._edges.searchsorted(start, "right") - 1]
                for views in (block, self.model.views):
                    run = replace(self.model, views=views, lessons=lessons).start(np.inf, False)
                    first, run.wants_traits = self._lead_in(start), True
                    run.advance(kept.rows[first:stop], 0, kept.wall[first:stop])
                    found.append([*run.traits[start - first :].max(0), stop - start])
            return np.array(found).reshape(-1, width)

        return replace(
            lessons, false_alarms=profiles(is_false(kept.marks)), incidents=profiles(kept.marks == INCIDENT)
        )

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
