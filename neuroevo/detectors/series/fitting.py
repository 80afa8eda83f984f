"""Fitting views to series, and calibrating them on blocks that they did not see."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neuroevo.detectors.protocol import BAND_SHARE, Settings
from neuroevo.detectors.series.blend import Blend
from neuroevo.detectors.series.panel import Panel
from neuroevo.detectors.series.scaling import GRAIN, LIMIT
from neuroevo.detectors.series.seasons import season_and_cycle, season_lags
from neuroevo.detectors.series.training_rows import TrainingRows
from neuroevo.detectors.views.base import Rows, Training, View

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
        *map(partial(season_lags, wall=rows.wall, day=rows.day), levels, seasons), strict=True
    )
    training = Training(
        levels=levels,
        seasons=np.array(lags),
        cycles=cycles,
        grain=table[:, GRAIN].copy(),
        limits=table[:, LIMIT].copy(),
        windows=max(settings.scaled(WINDOWS), FEWEST_WINDOWS),
        random=np.random.default_rng(settings.seed),
        wall=rows.wall,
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
                    fitted[-1], levels[:, begin:last], rows.wall[begin:last], first - begin
                )
                misses[:, :, first:last] = np.abs(levels[:, first:last] - expected)
        if time.monotonic() - told > PROGRESS_SECONDS:
            log.info("Scored %d of %d held-out blocks", len(fitted), BLOCKS)
            told = time.monotonic()
    bands = (
        np.array([[_band(channel) for channel in view] for view in misses]).T + 2 * training.grain[:, None]
    )
    return HeldOut(rows, training, edges, fitted, raw, Blend.fit(raw, bands, fitted[0], rows.scaling, levels))


def _look(
    views: Sequence[View], levels: np.ndarray, wall: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    """Raw scores and expected levels, for a recording's rows from ``first`` on."""
    start = max(first - LEAD_IN_ROWS, 0)
    panel = Panel(views, levels.shape[1] - start)
    padded = np.ascontiguousarray(np.pad(levels, ((0, 0), (panel.reach, 0)), constant_values=np.nan))
    wall = np.append(np.full(panel.reach, np.nan), wall)
    panel.score(Rows(padded, panel.reach + start, padded.shape[1], start, 0.0, np.zeros(levels.shape), wall))
    return panel.raw[:, first - start :], panel.expected[:, :, first - start :]


def _band(misses: np.ndarray) -> float:
    """With nothing to go by, wider than any other."""
    known = misses[~np.isnan(misses)]
    return float(np.quantile(known, BAND_SHARE)) if len(known) else 1e6
