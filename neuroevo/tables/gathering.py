"""Gathering readings that came one at a time into rows: by their own times, or else on a grid."""

from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.grid import CLOSE, DAY, MOST_FILLED, OTHER_STEP, Clock, Times, phase_of
from neuroevo.tables.table import MAX_CELLS, MAX_ROWS, TOO_MUCH

ROUND_STEPS = np.concatenate(
    [
        np.outer([0.001, 0.01, 0.1], [1, 2, 5]).ravel(),
        np.outer([1, 60], [1, 2, 3, 5, 10, 15, 20, 30]).ravel(),
        3600 * np.array([1, 2, 3, 4, 6, 12]),
        DAY * np.array([1, 7]),
    ]
)
ROUNDING = 0.03
# The years 1 and 9999, which databases write for never, in Unix time.
EARLIEST, LATEST = -62_135_500_000, 253_402_200_000
# Sensors keep one pace if they fill this share of the cells.
FULL = 0.9


class Rows(NamedTuple):
    """Where the readings go. Without a ``grid``, each row keeps the time of its first reading."""

    places: np.ndarray  # each reading's row
    firsts: np.ndarray  # for each row, a reading in it, or else the next
    grid: Clock | None = None
    seconds: np.ndarray = np.empty(0)


def rows_for(times: Times, sensors: Mapping[str, np.ndarray], clock: Clock | None) -> Rows:
    """``sensors`` has the places of each one's readings among ``times``. ``clock`` is a detector's."""
    seconds, moments = times.seconds, np.unique(times.seconds)
    counts = [len(np.unique(seconds[own])) for own in sensors.values()]
    busiest = np.unique(seconds[list(sensors.values())[int(np.argmax(counts))]])
    if clock is None or clock.dated != times.dated:
        clock = _own_clock(busiest, times.dated)
    is_full = len(sensors) > 1 and sum(counts) >= FULL * len(sensors) * len(moments)
    if clock is None or is_full:
        return _by_time(seconds, sensors)
    slots = slot_of(seconds, clock)
    used = np.unique(slots)
    if len(used) == len(moments) and (len(used) < 2 or np.median(np.diff(moments)) < OTHER_STEP * clock.step):
        return _by_time(seconds, sensors)
    # An empty slot gets a row, in which sensors that report on change still hold their readings.
    lengths = np.append(np.where(np.diff(used) <= MOST_FILLED, np.diff(used), 1), 1).astype(np.int64)
    require_room(int(lengths.sum()), len(sensors))
    every = np.repeat(used - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
    order = np.argsort(seconds, kind="stable")
    firsts = order[slots[order].searchsorted(every)]
    return Rows(every.searchsorted(slots), firsts, clock, clock.phase + clock.step * every)


def require_room(rows: int, sensors: int) -> None:
    if rows > (most := min(MAX_ROWS, MAX_CELLS // sensors)):
        raise InputError(
            f"these make {rows:,} rows of {sensors:,} sensors; the limit is {most:,}: {TOO_MUCH}"
        )


def slot_of(seconds: Any, clock: Clock) -> Any:
    return np.floor((seconds - clock.phase) / clock.step + 0.5)


def slot_text(seconds: float, offset: float, dated: bool) -> str:
    if not dated:
        return f"{seconds:.12g}"
    local = datetime(1970, 1, 1) + timedelta(seconds=round(min(max(seconds + offset, EARLIEST), LATEST), 4))
    return str(local.replace(tzinfo=timezone(timedelta(seconds=offset))) if offset else local)


def _by_time(seconds: np.ndarray, sensors: Mapping[str, np.ndarray]) -> Rows:
    """A sensor's second reading at one time, as when clocks go back, starts another row."""
    turns = np.zeros(len(seconds), np.int64)
    for own in sensors.values():
        turns[own] = np.maximum(turns[own], pd.Series(own).groupby(seconds[own]).cumcount())
    keys = np.unique(seconds, return_inverse=True)[1] * (turns.max() + 1) + turns
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    require_room(len(firsts), len(sensors))
    return Rows(places, firsts)


def _own_clock(moments: np.ndarray, dated: bool) -> Clock | None:
    """At the pace of the busiest sensor, or at a round one that is near."""
    if len(moments) < 2:
        return None
    steps = np.diff(moments)
    usual = np.quantile(steps, 0.5, method="lower")
    near = steps[np.abs(steps / usual - 1) < CLOSE]
    step = float(near.mean())
    rounded = float(ROUND_STEPS[np.abs(np.log(ROUND_STEPS / step)).argmin()] if dated else f"{step:.1g}")
    is_regular = len(near) > len(steps) / 2 and abs(rounded / step - 1) > ROUNDING
    step = float(f"{step:.4g}") if is_regular else rounded
    return Clock(step, dated, "", phase_of(moments, step))
