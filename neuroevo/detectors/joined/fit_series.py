"""Fitting a model to series."""

import logging
import time
import warnings

import numpy as np

from neuroevo.detectors.joined import channels as scaling
from neuroevo.detectors.joined.cross_fit import cross_fit
from neuroevo.detectors.joined.design import choose_design
from neuroevo.detectors.joined.model import Channel, Feature, Model
from neuroevo.detectors.joined.screening import suspect_rows
from neuroevo.detectors.joined.settings import Fitted, Settings
from neuroevo.detectors.joined.trial import Subject
from neuroevo.detectors.joined.views import unit_view
from neuroevo.errors import InputError

LEAST_VALUES, SHORTEST_RECORDING = 15, 20
# Longer data is thinned to a few long stretches, which bounds time and memory.
MOST_ROWS, KEPT_STRETCHES = 40_000, 4
# Scores come in runs, so a rate rests on many more rows than its reciprocal.
LEAST_EXCEEDANCES = 10
LEAST_BAR = 0.01
LARGEST_MARGIN = 3.0
PROGRESS_SECONDS = 10

log = logging.getLogger(__name__)


def fit_series(recordings: list[np.ndarray], labels: np.ndarray, settings: Settings) -> Fitted:
    """``labels`` has an entry for each row of the recordings, end to end: 1, 0 or NaN."""
    if (longest := max(map(len, recordings))) < SHORTEST_RECORDING:
        raise InputError(
            f"the recordings are too short: the longest has {longest} of the {SHORTEST_RECORDING} rows needed"
        )
    everything = np.concatenate(recordings)
    kept, age = _thinned(np.concatenate([np.arange(len(recording)) for recording in recordings]))
    rows, labels = everything[kept], labels[kept]
    labelled = labels == 1
    channels: list[Channel] = []
    readings, values, labelled_values = [], [], []
    suspects = np.zeros(len(rows), bool)
    for column in rows.T:
        holds = bool(np.isnan(column).mean() > scaling.SPARSE_SHARE)
        whole = scaling.filled(np.where(np.isfinite(column), column, np.nan), age, holds)
        own = np.where(labelled, np.nan, whole)
        if np.isnan(own).all():
            raise InputError(f"feature {len(channels)} (from 0) has no value in the rows to learn from")
        suspect = suspect_rows(own, age) & (labels != 0)
        own[suspect], suspects = np.nan, suspects | suspect
        channels.append(scaling.fit_channel(own, age, holds))
        readings.append(own)
        values.append(scaling.values_of(own, age, channels[-1]))
        labelled_values.append(scaling.values_of(whole, age, channels[-1]))

    fits, tables = [], (np.array(values), np.array(labelled_values))
    told = time.monotonic()
    for index, (channel, own) in enumerate(zip(channels, readings, strict=True)):
        if np.isfinite(values[index]).sum() >= LEAST_VALUES and not scaling.is_constant(own, channel):
            subject = Subject(index, channels, own, tables[0], age, labelled, tables[1])
            fits.append(cross_fit(subject, choose_design(subject, settings), settings))
        if time.monotonic() - told > PROGRESS_SECONDS:
            log.info("Modelled %d of %d channels", index + 1, len(channels))
            told = time.monotonic()

    contributions = np.zeros((len(channels), len(rows)))
    for fit in fits:
        contributions[fit.predictor.channel] = fit.held_out
    warmup = max((tap.lag for fit in fits for tap in fit.predictor.taps), default=0)
    normal = (age >= warmup) & ~labelled & ~suspects & np.isfinite(rows).any(1)
    if not normal.any():
        raise InputError("the recordings are too short to set a threshold on: give longer ones")
    views = [view for fit in fits for view in fit.views]
    # A last view of each channel alarms on its level alone, once that is well beyond all training.
    bar = _bar(contributions[:, normal], settings.false_alarm_rate)
    for index, (channel, own) in enumerate(zip(channels, readings, strict=True)):
        levels = np.nan_to_num((own - channel.offset) / channel.scale)
        views.append(unit_view([Feature("level", index, 0)], gain=bar / scaling.reach(levels) ** 2))
        contributions[index] += views[-1].gain * levels**2
    margin = _margin_for_few_rows(int(normal.sum()), settings.false_alarm_rate)
    model = Model(tuple(channels), tuple(fit.predictor for fit in fits), tuple(views), pooled=False)
    notes = {"rows": len(rows), "calibration_rows": int(normal.sum()), "suspect_rows": int(suspects.sum())}
    return Fitted(
        model, float(np.log1p(margin * _bar(contributions[:, normal], settings.false_alarm_rate))), notes
    )


def _thinned(age: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep, and their ages when each stretch counts as a new recording."""
    if len(age) <= MOST_ROWS:
        return np.arange(len(age)), age
    offsets = np.arange(MOST_ROWS // KEPT_STRETCHES)
    kept = np.linspace(0, len(age) - len(offsets), KEPT_STRETCHES).astype(int)[:, None] + offsets
    return kept.ravel(), np.minimum(age[kept], offsets).ravel()


def _bar(contributions: np.ndarray, rate: float) -> float:
    """Just above the quantile, so that ties stay quiet, and above 0 even if every channel is constant."""
    return 1.000001 * max(float(np.quantile(contributions.max(0), 1 - rate, method="higher")), LEAST_BAR)


def _margin_for_few_rows(rows: int, rate: float) -> float:
    """What the threshold is multiplied by. A short run has not shown its worst normal moments yet."""
    if rows * rate < LEAST_EXCEEDANCES:
        warnings.warn(
            f"{rows:,} rows are too few to support a false-alarm rate of {rate:g}, so the threshold is a "
            f"cautious guess: give {LEAST_EXCEEDANCES / rate:,.0f} rows or more, or ask for a higher rate",
            stacklevel=4,
        )
    return float(np.clip((LEAST_EXCEEDANCES / (rows * rate)) ** 2, 1, LARGEST_MARGIN))
