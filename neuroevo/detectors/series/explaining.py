"""Why a row scored as it did: what each channel should have read, and which view objected."""

from collections.abc import Sequence

import numpy as np

from neuroevo.detectors.model import Explanation
from neuroevo.detectors.series.blend import WEIGHT
from neuroevo.detectors.series.run import SeriesRun
from neuroevo.detectors.series.scaling import ABSURDITY, OFFSET, ORIGIN, SCALE

# A signal objects from this vote on, which is twice as far from its median as 95% of normal rows get.
LEAST_VOTE = 2.0
# Of the objections that are at least this share of the loudest, the plainest is given.
NEARLY = 0.5
PLAINEST_FIRST = ("too quiet", "spike", "level", "out of step", "noisy")


class Objections:
    """Puts votes into words."""

    def __init__(self, run: SeriesRun, names: Sequence[str]) -> None:
        signals = [(view, at) for view in run.model.views for at in range(len(view.signals))]
        kinds = [view.signals[at].objection for view, at in signals]
        self._order = np.argsort([(*PLAINEST_FIRST, kind).index(kind) for kind in kinds], kind="stable")
        words = [
            [view.objection(at, channel, names) for view, at in signals] for channel in range(len(names))
        ]
        self._words = np.array(words, object)[:, self._order]
        # Nothing else makes a channel too quiet, so that is given whenever it is heard.
        self._decisive = np.array(kinds)[self._order] == "too quiet"
        self._heard = run.model.blend.table[:, None, :, WEIGHT] > 0

    def of(self, votes: np.ndarray) -> np.ndarray:
        """From ``[channels, rows, signals]`` to ``[channels, rows]``. Empty where no view objects."""
        votes = (votes * self._heard)[:, :, self._order]
        loudest = votes.max(2)
        chosen = (votes >= np.where(self._decisive, LEAST_VOTE, NEARLY * loudest[:, :, None])).argmax(2)
        return np.where(loudest >= LEAST_VOTE, np.take_along_axis(self._words, chosen, 1), "")


def expectations(run: SeriesRun) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's expected value and half its band, in the last block of rows.

    The band is the narrowest that the reading lies outside of, or else the narrowest of all.
    """
    model, count = run.model, run.count
    candidates, bands = run.panel.expected[:, :, :count], model.blend.bands.T[:, :, None]
    outside = np.abs(run.levels[:, run.end - count : run.end] - candidates) > bands
    best = np.where(np.isnan(candidates), np.inf, np.where(outside, -1 / bands, bands)).argmin(0)[None]
    levels = (np.take_along_axis(candidates, best, 0)[0] + run.extras[OFFSET, :, :count]).T
    origin, scale = model.scaling.table[:, [ORIGIN, SCALE]].T
    return origin + scale * levels, scale * np.take_along_axis(bands, best, 0)[0].T


def explain(
    run: SeriesRun, rows: np.ndarray, clock: int, local_time: np.ndarray | None, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, Explanation]:
    objections, why = Objections(run, names), Explanation.blank(rows.shape)

    def read(start: int, stop: int) -> None:
        why.expected[start:stop], why.widths[start:stop] = expectations(run)
        is_absurd = run.extras[ABSURDITY, :, : run.count]
        why.reasons[start:stop] = np.where(is_absurd, "spike", objections.of(run.votes[:, : run.count])).T

    return *run.advance(rows, clock, local_time, read), why
