"""The compiled loop that gathers lines into rows. ``reshape.Gatherer`` holds its state."""

import math
from typing import Any

import numpy as np

from neuroevo._runtime.jit import compiled, inlined
from neuroevo.tables.grid import LEAP, MOST_FILLED, USUAL_ROWS, usual_change_after

# Once this many rows have each come in one line, a line that lacks a sensor is not waited for.
LONE_ROWS = 3
# NaN stands for none.
SENSOR = np.dtype(
    [
        ("value", float),  # for the next row
        ("waiting", float),  # for the row after that, as it came after a leap
        ("heard_at", float),
        ("heard", float),
        ("last", float),  # in a row
        ("usual_change", float),
        ("changes", float),  # how many that rests on
        ("is_sent", float),  # for the row that is being gathered
    ]
)
PROGRESS = np.dtype(
    [
        ("on_grid", float),  # whether rows have their slots' times, and not their lines'
        ("merges", float),  # whether any row has needed more than one line
        ("lone_rows", float),
        ("slot", float),
        ("has_times", float),
        ("is_dated", float),
        ("first_line", float),  # of the row that is being gathered, among the present lines
        ("first_time", float),
        ("sent", float),  # how many sensors that row has
        ("displaced", float),  # how many readings have given way to another
    ]
)
# In place of a line: that of a row that began among earlier lines.
EARLIER = -1


@compiled
def gather(
    places: np.ndarray,
    values: np.ndarray,
    is_sent: np.ndarray,
    tags: np.ndarray,
    tagged: np.ndarray,
    seconds: np.ndarray,
    step: float,
    phase: float,
    context: int,
    is_last: bool,
    most_rows: int,
    sensors: np.ndarray,
    progress: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows; each one's first line, and its slot if it has that slot's time; and which lines were late.

    ``places`` and ``tags`` say which sensor each column of ``values``, and each of ``tagged``, is of: -1 for
    none. A wide table has no tags. With a ``step`` of 0, each time is a slot. It stops past ``most_rows``.
    """
    now, width, made = progress[0], len(sensors), 0
    table, is_late = np.empty((4, width + 2)), np.zeros(len(seconds), np.bool_)
    whose, cells = np.empty(len(places) + 1, np.int64), np.empty(len(places) + 1)
    for line, time in enumerate(seconds):
        count = _cells_of(line, places, values, is_sent, tags, tagged, context, whose, cells)
        if count < 0 or (count == 0 and now.merges):
            continue
        now.merges = now.merges or (len(tags) > 0 and tags[line] >= 0)
        slot = math.floor((time - phase) / step + 0.5) if step and math.isfinite(time) else time
        gap = slot - now.slot - 1 if now.on_grid and step and 1 < slot - now.slot <= MOST_FILLED else 0.0
        # Room for the row that ends, those of empty slots, this line's and the last.
        if made + gap + 3 > len(table):
            if made > most_rows:
                break
            table = np.concatenate((table, np.empty((len(table) + int(gap), width + 2))))

        if math.isnan(slot) or (not now.merges and (count in (0, width) or now.lone_rows >= LONE_ROWS)):
            made = _close(table, made, step, sensors, now)
            table[made] = np.nan
            for at in range(count):
                table[made, whose[at]] = cells[at]
            table[made, width], made, now.lone_rows = line, made + 1, now.lone_rows + 1
            continue
        if now.merges and now.is_dated and slot < now.slot:
            is_late[line] = True
            continue
        if slot != now.slot:
            made = _close(table, made, step, sensors, now)
            # An empty slot gets a row, in which sensors that report on change still hold their readings.
            for empty in range(int(gap)):
                made = _make(table, made, line, now.slot + 1 + empty, sensors)
            now.slot = slot
        elif now.merges and now.has_times and _has_heard(time, whose[:count], cells, sensors):
            continue
        elif not now.on_grid and _starts_another_row(time, whose[:count], context, sensors, now):
            made = _close(table, made, step, sensors, now)
        elif now.sent:
            now.merges, now.on_grid = True, now.on_grid or time != now.first_time
        elif now.on_grid:
            # Its row has gone, so it stands for the next, unless that brings a later reading.
            _hear(time, whose[:count], cells, context, sensors, now, False)
            continue
        if not now.sent:
            now.first_line, now.first_time = line, time
        _hear(time, whose[:count], cells, context, sensors, now, True)
        if now.sent >= width:
            made = _close(table, made, step, sensors, now)
    if is_last and made < len(table):
        made = _close(table, made, step, sensors, now)
    return table[:made, :width].copy(), table[:made, width:], is_late


@inlined
def _cells_of(
    line: int,
    places: np.ndarray,
    values: np.ndarray,
    is_sent: np.ndarray,
    tags: np.ndarray,
    tagged: np.ndarray,
    context: int,
    whose: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Fills ``whose`` and ``cells``, and counts them. -1 for a line of a sensor that is not read."""
    count, has_reading = 0, False
    for column, place in enumerate(places):
        if place >= 0 and is_sent[line, column]:
            whose[count], cells[count], count = place, values[line, column], count + 1
            has_reading |= place != context
    if len(tags) and tags[line] >= 0:
        whose[count], cells[count] = tags[line], tagged[line]
        return count + 1
    return count if has_reading or not len(tags) else -1


@inlined
def _has_heard(time: float, whose: np.ndarray, cells: np.ndarray, sensors: np.ndarray) -> bool:
    """As in a replay, or in exports that overlap."""
    for at, place in enumerate(whose):
        sensor = sensors[place]
        is_same = time == sensor.heard_at and (cells[at] == sensor.heard or math.isnan(cells[at]))
        if not (is_same or time < sensor.heard_at):
            return False
    return True


@inlined
def _starts_another_row(time: float, whose: np.ndarray, context: int, sensors: np.ndarray, now: Any) -> bool:
    """A sensor's second reading does, in a wide table or at one time, as when clocks go back."""
    for place in whose:
        if place != context and sensors[place].is_sent:
            return not now.merges or time == now.first_time
    return False


@inlined
def _hear(
    time: float,
    whose: np.ndarray,
    cells: np.ndarray,
    context: int,
    sensors: np.ndarray,
    now: Any,
    counts: bool,
) -> None:
    """Of two readings for one row, the later is taken, unless that would hide a leap."""
    for at, place in enumerate(whose):
        sensor, value = sensors[place], cells[at]
        sensor.heard_at, sensor.heard = time, value
        if counts and not sensor.is_sent:
            sensor.is_sent, now.sent = True, now.sent + 1
        if not math.isnan(value):
            now.displaced += place != context and not math.isnan(sensor.value)
            if _leaps(sensor, sensor.value) and not _leaps(sensor, value):
                sensor.waiting = value
            else:
                sensor.value, sensor.waiting = value, np.nan


@inlined
def _leaps(sensor: Any, value: float) -> bool:
    return sensor.changes > 0 and abs(value - sensor.last) > LEAP * sensor.usual_change


@inlined
def _close(table: np.ndarray, made: int, step: float, sensors: np.ndarray, now: Any) -> int:
    """Makes a row of any that is being gathered."""
    if not now.sent:
        return made
    now.sent, now.lone_rows = 0, now.lone_rows + 1
    return _make(table, made, int(now.first_line), now.slot if now.on_grid and step else np.nan, sensors)


@inlined
def _make(table: np.ndarray, made: int, line: int, slot: float, sensors: np.ndarray) -> int:
    for place in range(len(sensors)):
        sensor = sensors[place]
        table[made, place] = value = sensor.value
        change = abs(value - sensor.last)
        if math.isfinite(change):
            sensor.changes = min(sensor.changes + 1, USUAL_ROWS)
            sensor.usual_change = usual_change_after(change, sensor.usual_change, sensor.changes)
        sensor.last = sensor.last if math.isnan(value) else value
        sensor.value, sensor.waiting, sensor.is_sent = sensor.waiting, np.nan, False
    table[made, len(sensors)], table[made, len(sensors) + 1] = line, slot
    return made + 1
