"""The conditions at work on one recording: their one definition, for batches and streams."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import Record, hot, of_fixed_types
from neuroevo.detectors.alarms.episodes import ROUNDED
from neuroevo.detectors.conditions.clocks import (
    AGE,
    AGE_ROWS,
    CLOCKS,
    CYCLES,
    PHASES,
    write_calendar,
    write_phase,
)
from neuroevo.detectors.conditions.inputs import FULL_DOUBT, LAST_READING, LONGEST_DELAY, MEASURED, as_input
from neuroevo.detectors.conditions.parameters import FEATURES, PREDICTORS, Conditions
from neuroevo.detectors.conditions.terms import TERMS
from neuroevo.detectors.conditions.trees import forest_sum
from neuroevo.detectors.stored_arrays import as_records, as_table, record_type

# What is known of a reading by each predictor. The last two are in the reading's own units.
DEVIATION, EXPECTED, SPREAD = PARTS = range(3)
FURTHEST = 1e12

INPUT = record_type("value", "doubt")
# How the plant stood when a person accepted it: the mean error and its variance, in levels.
# `expected` is the level that the predictor gave for the last row, before any offset.
ACCEPTED = record_type("rows_left", "rows", "offset", "variance", "rows_back", "expected")


class Accepting(NamedTuple):
    rows: int = 128  # that show what is normal now
    apart: float = 2.0  # spreads: a smaller change needs no accepting, and would only blur the band
    band: float = 3.0  # spreads, within which a reading is back at the old normal
    rows_back: int = 200  # there, after which the accepted state is forgotten, so that its return is an alarm


ACCEPTING = Accepting()


class Memory(NamedTuple):
    last: np.ndarray  # [channels]
    recent: np.ndarray  # [channels, delays], a ring of inputs
    filters: np.ndarray  # [channels, predictors, terms]
    cycles: np.ndarray
    accepted: np.ndarray  # [channels, predictors]


@hot
def _gather(terms: np.ndarray, filters: np.ndarray, recent: np.ndarray, now: int, row: np.ndarray) -> float:
    """Moves each term's filter on, writes it into the ``row`` of conditions, and gives the doubt."""
    doubt = 0.0
    for at in range(len(terms)):
        term, state = terms[at], filters[at]
        then = recent[int(term.source), (now - int(term.delay)) % (LONGEST_DELAY + 1)]
        state.value += term.rate * (then.value - state.value)
        state.doubt += term.rate * (then.doubt - state.doubt)
        row[CLOCKS + at] = max(state.value, term.knot)
        doubt += term.sway * state.doubt
    return doubt


@hot
def _predict(
    predictor: Record,
    weights: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    leaves: np.ndarray,
    row: np.ndarray,
) -> tuple[float, float]:
    """The expected level and its spread."""
    first, more = int(predictor.level_trees), int(predictor.spread_trees)
    expected = predictor.bias + forest_sum(features, cuts, leaves, first, row)
    for at in range(CLOCKS + int(predictor.terms)):
        expected += weights[at] * row[at]
    row[CLOCKS + int(predictor.terms)] = expected
    size = predictor.log_spread + forest_sum(features[first:], cuts[first:], leaves[first:], more, row)
    return expected, max(math.exp(size), predictor.least_spread)


@hot
def _as_accepted(error: float, spread: float, state: Record) -> tuple[float, float]:
    """The offset and the spread of the normal that suits an error best: training's, or an accepted one."""
    if state.rows_left > 0 and not math.isnan(error):
        state.rows, state.rows_left, change = state.rows + 1, state.rows_left - 1, error - state.offset
        state.offset += change / state.rows
        state.variance += (change * (error - state.offset) - state.variance) / state.rows
        if state.rows_left <= 0 and state.offset**2 + state.variance < (ACCEPTING.apart * spread) ** 2:
            state.rows = 0
    elif not math.isnan(error):
        state.rows_back = state.rows_back + 1 if abs(error) < ACCEPTING.band * spread else state.rows_back / 2
        if state.rows_back >= ACCEPTING.rows_back:
            state.rows = 0
    wider = max(math.sqrt(abs(state.variance)), spread)
    if state.rows > 0 and not abs(error) / spread < abs(error - state.offset) / wider:
        return state.offset, wider
    return 0.0, spread


@of_fixed_types
def _expect(
    rows: np.ndarray,
    evidence: np.ndarray,
    clock: int,
    local_time: np.ndarray,
    day: float,
    fitted: tuple[np.ndarray, ...],
    memory: Memory,
    row: np.ndarray,
    found: np.ndarray,
) -> None:
    channels, predictors, terms, weights, features, cuts, leaves = fitted
    for at in range(len(rows)):
        now = clock + at
        for source in range(len(channels)):
            channel, newest = channels[source], memory.recent[source, now % (LONGEST_DELAY + 1)]
            level = (rows[at, source] - channel.centre) / channel.scale
            newest.value, newest.doubt = as_input(level, channel, memory.last[source])
            newest.doubt += evidence[at, source, ROUNDED] / 2 if channel.sort == MEASURED else 0.0
        has_calendar = write_calendar(local_time[at] if len(local_time) else np.nan, day, row)
        row[AGE] = now / AGE_ROWS
        for target in range(len(channels)):
            channel = channels[target]
            level = min(max((rows[at, target] - channel.centre) / channel.scale, -FURTHEST), FURTHEST)
            tame = level if abs(level) <= channel.wild else np.nan
            has_cycle = write_phase(tame, now, channel.period, channel.swing, memory.cycles[target], row)
            for which in range(predictors.shape[1]):
                place, predictor, parts = (target, which), predictors[target, which], found[at, target, which]
                if not predictor.is_fitted:
                    parts[DEVIATION] = parts[EXPECTED] = parts[SPREAD] = np.nan
                    continue
                doubt = _gather(
                    terms[place][: int(predictor.terms)], memory.filters[place], memory.recent, now, row
                )
                doubt += 0.0 if has_calendar else predictor.calendar_doubt
                doubt += 0.0 if has_cycle else predictor.cycle_doubt
                doubt += predictor.trend_doubt * row[AGE]
                doubt += evidence[at, target, ROUNDED] / 2 if channel.sort == MEASURED else 0.0
                expected, spread = _predict(
                    predictor, weights[place], features[place], cuts[place], leaves[place], row
                )
                spread = math.sqrt(spread * spread + doubt * doubt)
                memory.accepted[place].expected = expected
                if memory.accepted[place].rows or memory.accepted[place].rows_left:
                    offset, spread = _as_accepted(level - expected, spread, memory.accepted[place])
                    expected += offset
                parts[DEVIATION] = (level - expected) / spread
                parts[EXPECTED], parts[SPREAD] = (
                    channel.centre + channel.scale * expected,
                    channel.scale * spread,
                )


NO_TIME = np.empty(0)


class ConditionsRun:
    def __init__(self, conditions: Conditions, day: float) -> None:
        """``day`` is in rows, or 0."""
        count, self._day, self._row = len(conditions.channels), float(day), np.zeros(FEATURES + 1)
        self._shape = count, len(PREDICTORS), len(PARTS)
        forests = conditions.features, conditions.cuts, conditions.leaves
        self._fitted = *conditions.records, conditions.weights, *forests
        self._memory = memory = Memory(
            np.zeros(count, LAST_READING),
            np.zeros((count, LONGEST_DELAY + 1), INPUT),
            np.zeros((count, len(PREDICTORS), TERMS), INPUT),
            np.zeros((count, PHASES + CYCLES)),
            np.zeros((count, len(PREDICTORS)), ACCEPTED),
        )
        memory.last["level"], memory.recent["doubt"], memory.filters["doubt"] = np.nan, FULL_DOUBT, FULL_DOUBT
        # A trend may have got anywhere before a recording begins, so its first rows show where.
        memory.accepted["rows_left"] = ACCEPTING.rows * (conditions.weights[:, :, AGE] != 0)

    def advance(
        self, rows: np.ndarray, evidence: np.ndarray, clock: int, local_time: np.ndarray
    ) -> np.ndarray:
        """``[rows, channels, predictors, PARTS]``. ``local_time`` is NO_TIME for rows without one.

        ``evidence`` is the views'. Every array must be C-ordered float64.
        """
        found = np.empty((len(rows), *self._shape))
        _expect(rows, evidence, clock, local_time, self._day, self._fitted, self._memory, self._row, found)
        return found

    def accept(self) -> None:
        self._memory.accepted[...] = ACCEPTING.rows, 0, 0, 0, 0, 0

    def state(self) -> dict[str, np.ndarray]:
        named = self._memory._asdict().items()
        return {f"conditions.{name}": as_table(part) if part.dtype.names else part for name, part in named}


def with_levels_of(
    saved: Mapping[str, np.ndarray], replayed: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A level that was accepted, or that a trend had reached, stays where it was under the earlier model.

    A trend would otherwise start from the replayed rows, and so from any fault among them.
    """
    key = "conditions.accepted"
    old, new = (as_records(state[key].copy(), ACCEPTED) for state in (saved, replayed))
    is_known = (old["expected"] != 0) & (new["expected"] != 0)
    had_level = (old["rows"] > 0) | (old["rows_left"] > 0)
    old["offset"] = old["offset"] * (old["rows"] > 0) + (old["expected"] - new["expected"]) * is_known
    old["rows"] = np.where(is_known & ~had_level, new["rows"], old["rows"])
    return {key: as_table(np.where(is_known | had_level, old, new))}
