"""The conditions that time sets: the calendar, and where a channel is in a cycle of its own.

The cycle's phase is read from the channel itself, a whole cycle at a time, so an offset does not move it.
"""

import math

import numpy as np

from neuroevo._runtime.jit import compiled, hot, inlined

# A row of conditions begins with these. Waves are the sines and cosines of the day and of the cycle.
TIME_OF_DAY, WEEKDAY, DAY_OF_MONTH, PHASE, AGE = range(5)
HARMONICS = 3
DAY_WAVES, CYCLE_WAVES, CLOCKS = 5, 5 + 2 * HARMONICS, 5 + 4 * HARMONICS
# The age, which a trend is a line in, counts a recording's rows in this unit.
AGE_ROWS = 1000.0
OF_CALENDAR = (TIME_OF_DAY, WEEKDAY, DAY_OF_MONTH, *range(DAY_WAVES, CYCLE_WAVES))
OF_CYCLE = (PHASE, *range(CYCLE_WAVES, CLOCKS))
# The phase is the middle one of so many cycles'. A fault's two edges spoil two of them.
CYCLES = 5
# The phase is lost if a cycle lacks this share of its readings.
MOST_MISSED = 0.3
# A cycle tells no phase if it has a gap of this share of it, or only this share of its usual swing.
LONGEST_GAP, LEAST_SWING = 0.05, 0.3
# A cycle keeps time if training has so many, and their phases stray by about a twentieth of one at most.
LEAST_CYCLES, LEAST_AGREEMENT = 8, 0.95
# A cycle's memory: its rows so far, those missed, the present gap and the longest, the last level, two sums,
# the phase, and the latest phases.
FILLED, MISSED, GAP, WIDEST, LAST, COSINES, SINES, OFFSET, KNOWN, PHASES = range(10)


@inlined
def _write_waves(turns: float, waves: np.ndarray) -> None:
    sine, cosine = math.sin(2 * math.pi * turns), math.cos(2 * math.pi * turns)
    waves[0], waves[1] = sine, cosine
    for at in range(2, 2 * HARMONICS, 2):
        waves[at] = waves[at - 2] * cosine + waves[at - 1] * sine
        waves[at + 1] = waves[at - 1] * cosine - waves[at - 2] * sine


@inlined
def _day_of_month(days: int) -> int:
    """From days since 1970, by Hinnant's civil calendar."""
    day = (days + 719_468) % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    return day - (153 * ((5 * day + 2) // 153) + 2) // 5 + 1


@hot
def write_calendar(local_time: float, day: float, row: np.ndarray) -> bool:
    """``local_time`` and the length of a ``day`` are in rows. False if the time is not known."""
    # The quarter keeps a time that falls on the edge of a day from flickering between two.
    days = (local_time + 0.25) / day
    if not abs(days) < 1e9:
        for at in OF_CALENDAR:
            row[at] = 0.0
        return False
    whole = math.floor(days)
    row[TIME_OF_DAY], row[WEEKDAY] = days - whole, (whole + 3) % 7
    # A month's last day is one condition, however long the month.
    row[DAY_OF_MONTH] = 31 if _day_of_month(whole + 1) == 1 else _day_of_month(whole)
    _write_waves(days - whole, row[DAY_WAVES:])
    return True


@inlined
def _apart(first: float, second: float) -> float:
    return abs((first - second + 0.5) % 1 - 0.5)


@hot
def _end_cycle(memory: np.ndarray) -> None:
    phases, least = memory[PHASES:], np.inf
    for age in range(CYCLES - 1, 0, -1):
        phases[age] = phases[age - 1]
    phases[0] = math.atan2(memory[SINES], memory[COSINES]) / (2 * math.pi)
    memory[KNOWN] = min(max(memory[KNOWN], 0.0) + 1, CYCLES)
    for phase in phases[: int(memory[KNOWN])]:
        total = 0.0
        for other in phases[: int(memory[KNOWN])]:
            total += _apart(phase, other)
        if total < least - 1e-9:
            least, memory[OFFSET] = total, phase


@hot
def write_phase(
    level: float, now: float, period: float, swing: float, memory: np.ndarray, row: np.ndarray
) -> bool:
    """``now`` and ``period`` are in rows. False until a whole cycle has been seen."""
    for at in OF_CYCLE:
        row[at] = 0.0
    if not period:
        return False
    turns = now / period % 1
    memory[GAP] = memory[GAP] + 1 if math.isnan(level) else 0
    if math.isnan(level):
        level = memory[LAST]
        memory[MISSED], memory[WIDEST] = memory[MISSED] + 1, max(memory[WIDEST], memory[GAP])
    # A cycle ends part way through a row, which is shared with the next.
    share, memory[LAST] = min(period - memory[FILLED], 1.0), level
    cosine, sine = level * math.cos(2 * math.pi * turns), level * math.sin(2 * math.pi * turns)
    memory[COSINES] += share * cosine
    memory[SINES] += share * sine
    memory[FILLED] += 1
    if memory[FILLED] >= period:
        has_swing = 2 * math.hypot(memory[COSINES], memory[SINES]) > LEAST_SWING * swing * period
        if memory[MISSED] > MOST_MISSED * period:
            memory[KNOWN] = 0
        elif has_swing and memory[WIDEST] <= 1 + LONGEST_GAP * period:
            _end_cycle(memory)
        memory[FILLED], memory[MISSED], memory[WIDEST] = 1 - share, 0, 0
        memory[COSINES], memory[SINES] = (1 - share) * cosine, (1 - share) * sine
    if memory[KNOWN] > 0:
        row[PHASE] = (turns - memory[OFFSET]) % 1
        _write_waves(row[PHASE], row[CYCLE_WAVES:])
    return memory[KNOWN] > 0


@compiled
def clock_table(
    levels: np.ndarray, local_time: np.ndarray, day: float, period: float, swing: float, is_start: np.ndarray
) -> np.ndarray:
    """``[rows, CLOCKS]`` for one channel. A time of day or a phase that is not known is NaN."""
    table, memory = np.zeros((len(levels), CLOCKS)), np.zeros(PHASES + CYCLES)
    for row in range(len(levels)):
        for at in range(len(memory) * is_start[row]):
            memory[at] = 0.0
        if not write_calendar(local_time[row], day, table[row]):
            table[row, TIME_OF_DAY] = np.nan
        if not write_phase(levels[row], row, period, swing, memory, table[row]):
            table[row, PHASE] = np.nan
        table[row, AGE] = row / AGE_ROWS
    return table


def clockwork(levels: np.ndarray, season: int, is_start: np.ndarray) -> tuple[float, float]:
    """The exact period near a ``season`` of whole rows, and its swing. Both are 0 unless it keeps time.

    A cycle that wanders, as a heartbeat does, is left to the views: each slip would look like a gross fault.
    """
    from scipy.fft import next_fast_len, rfft

    longest = max(np.split(levels, np.flatnonzero(is_start)[1:]), key=len)
    if len(longest) < LEAST_CYCLES * season:
        return 0.0, 0.0
    centred = np.nan_to_num(longest - np.nanmean(levels))
    size = next_fast_len(16 * len(centred))
    low, high = int(size / (1.03 * season + 0.5)), int(size / (0.97 * season - 0.5)) + 1
    sizes = np.abs(rfft(centred, size)[low:high])
    period, swing = size / (low + int(sizes.argmax())), float(2 * sizes.max() / len(centred))
    rows = np.arange(len(longest))
    phases = clock_table(longest, np.full(len(rows), np.nan), 0.0, period, swing, rows == 0)[:, PHASE]
    agreement = abs(np.nansum(np.exp(2j * np.pi * (phases - rows / period)))) / max(
        np.isfinite(phases).sum(), 1
    )
    keeps_time = agreement >= LEAST_AGREEMENT and np.isfinite(phases).mean() > 0.5
    return (period, swing) if keeps_time else (0.0, 0.0)
