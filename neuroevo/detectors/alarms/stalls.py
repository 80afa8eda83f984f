"""Not seeing is an alarm too: a sensor that has fallen silent, or that repeats one reading."""

import math
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import Record, hot, inlined
from neuroevo.detectors.alarms.episodes import FROZEN, MISSING
from neuroevo.detectors.alarms.gauges import NEVER
from neuroevo.detectors.alarms.thresholds import RECURRING
from neuroevo.detectors.stored_arrays import record_type
from neuroevo.metrics.ranges import runs_of

WEEK_HOURS = 168
# `since` is the clock at which each run began. Silence counts only the rows in which a reading was due.
STALL = record_type("reading", "still", "still_since", "silent", "silent_since", "is_silent")


class Stalling(NamedTuple):
    margin: float = 3.0  # times the longest run that is normal
    least_silence: int = 30  # rows
    least_stillness: int = 20
    # The longest runs in training were outages, not habits, if there were so few, in so little of the time.
    most_outages: int = RECURRING - 1
    outage_share: float = 0.25


STALLING = Stalling()


@inlined
def _hour_of_week(local_time: float, day: float) -> int:
    return int((local_time + 0.25) / day * 24 % WEEK_HOURS) % WEEK_HOURS


@hot
def _rows_due(before: float, now: float, day: float, is_due: np.ndarray) -> float:
    """In a slot that follows the one at the local time ``before``, and so stands for any between them."""
    if not abs(now / day) < 1e9:
        return 1.0
    due = 1.0 * is_due[_hour_of_week(now, day)]
    if now - before > 1.5:
        hours = (now - before - 1) * 24 / day
        for hour in range(int(min(hours, WEEK_HOURS))):
            due += is_due[(_hour_of_week(before + 1, day) + hour) % WEEK_HOURS] * day / 24
    return due


@hot
def note_reading(
    reading: float,
    now: int,
    times: tuple[float, float, float],
    is_due: np.ndarray,
    limits: Record,
    stall: Record,
) -> int:
    """MISSING, FROZEN or 0. ``times`` are the local time of the slot before and of this one, and a day."""
    if math.isnan(reading):
        if not stall.is_silent:
            stall.is_silent, stall.silent, stall.silent_since = 1, 0, now
        stall.silent += _rows_due(*times, is_due)
        if stall.silent >= limits.silent_from:
            stall.still, stall.reading = 0, np.nan
            return MISSING
    elif reading == stall.reading:
        stall.is_silent, stall.still = 0, stall.still + 1
    else:
        stall.is_silent, stall.reading, stall.still, stall.still_since = 0, reading, 1, now
    return FROZEN if stall.still >= limits.still_from else 0


def due_hours(has_reading: np.ndarray, local_time: np.ndarray, day: float) -> np.ndarray:
    """``[WEEK_HOURS]``: whether a channel reports then. It does not if it was silent then, and again."""
    is_timed = ~np.isnan(local_time)
    if day < 24 or not is_timed.any():
        return np.ones(WEEK_HOURS, bool)
    hours = np.floor((local_time[is_timed] + 0.25) / day * 24).astype(np.int64)
    reported = np.unique(hours[has_reading[is_timed]])
    # Only the days around some reading were seen: recordings may lie months apart.
    days = np.unique(np.unique(hours // 24)[:, None] + np.arange(4))
    seen = (24 * days[:, None] + np.arange(24)).ravel()
    seen = seen[(seen >= hours.min()) & (seen <= hours.max())]
    heard, passed = (np.bincount(found % WEEK_HOURS, minlength=WEEK_HOURS) for found in (reported, seen))
    daily_heard, daily_passed = (np.tile(counts.reshape(7, 24).sum(0), 7) for counts in (heard, passed))
    is_off_daily = (daily_passed >= 2) & (4 * daily_heard <= daily_passed)
    # A weekend without rows is no outage, even the only one. Day 0 of Unix time was a Thursday.
    least = np.where(np.isin(np.arange(WEEK_HOURS) // 24, (2, 3)), 1, 2)
    return ~(((passed >= least) & (4 * heard <= passed)) | (is_off_daily & (heard == 0)))


def silence_limit(is_missing: np.ndarray, local_time: np.ndarray, day: float, is_due: np.ndarray) -> float:
    counts = np.ones(len(is_missing))
    if day and (is_timed := ~np.isnan(local_time)).any():
        counts[is_timed] = is_due[
            ((local_time[is_timed] + 0.25) / day * 24 % WEEK_HOURS).astype(int) % WEEK_HOURS
        ]
    lengths = np.diff(np.append(0, np.cumsum(counts))[runs_of(is_missing)]).ravel()
    return max(STALLING.margin * _longest_habit(lengths, counts.sum()), STALLING.least_silence)


def stillness_limit(readings: np.ndarray) -> float:
    known = readings[~np.isnan(readings)]
    if not len(known) or known.min() == known.max():
        return NEVER
    lengths = np.diff(runs_of(known[1:] == known[:-1])).ravel() + 1
    return max(STALLING.margin * _longest_habit(lengths, len(known)), STALLING.least_stillness)


def _longest_habit(lengths: np.ndarray, rows: float) -> float:
    longest = np.append(np.sort(lengths)[::-1], 0)
    outages = (np.cumsum(longest[:-1][: STALLING.most_outages]) <= STALLING.outage_share * rows).sum()
    return float(longest[outages])
