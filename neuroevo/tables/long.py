"""Recognising a long table, in which each row is one reading and a column of tags says of which sensor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.names import MAX_COLUMNS, Roster, find_columns, folded, listed_columns, words_of
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.roles import ID_WORDS, QUALITY_WORDS, Column, is_value, reason_to_leave_out
from neuroevo.tables.table import cell_texts, places_by_code

TAG_WORDS = frozenset(
    {"tag", "tagname", "sensor", "channel", "field", "metric", "entity", "variable", "signal", "parameter"}
    | {"measure", "measurement", "point", "key", "topic", "item", "name", "series", "tagpath", "tagid"}
    | {"kanal", "messstelle", "canal", "canale", "capteur", "sensore"}
)
MACHINE_WORDS = frozenset({"machine", "device", "asset", "unit", "host", "site", "station"})
# A tag names at least this many rows, on average. A column that names each row is an id.
LEAST_ROWS = 4
# Beside its readings, a long table may have a few columns of numbers about each sensor, such as its limits.
MOST_NUMBERS = 4
# Above these shares, times repeat by design, a column changes from row to row, and tags explain the values.
REPEATING, ALTERNATING, EXPLAINED = 0.05, 0.3, 0.5
# Two spellings that take turns in this share of their rows are two sensors, such as t and T.
TAKING_TURNS = 0.1


class Long(NamedTuple):
    """Positions in the table."""

    tags: list[int]
    value: int


class Told(NamedTuple):
    """Positions that are known already. There is at most one of ``values``."""

    tags: list[int]
    values: list[int]

    @classmethod
    def by(cls, options: ReadOptions, names: Sequence[str]) -> "Told":
        tags = find_columns(names, listed_columns(options.tag, names))
        return cls(tags, find_columns(names, [options.value] if options.value else []))


def is_tag(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & TAG_WORDS) and not words & QUALITY_WORDS


def sorted_columns(columns: Sequence[Column], among: Sequence[int]) -> tuple[list[int], list[int]]:
    """Those that could name a sensor or a machine, and those that could hold readings."""
    naming, measuring = [], []
    for at in among:
        column, words = columns[at], set(columns[at].words)
        is_number_of = words & (ID_WORDS | MACHINE_WORDS) or words <= TAG_WORDS
        if len(column.present) and is_value(column.name):
            # Switches, which read on or off, may be most of its rows.
            measuring.append(at)
        elif column.is_text or (is_number_of and column.is_whole):
            naming.append(at)
        elif not (words & QUALITY_WORDS or reason_to_leave_out(column)):
            measuring.append(at)
    if any(is_value(columns[at].name) for at in measuring):
        # Home Assistant adds columns that only a few of its sensors fill.
        measuring = [at for at in measuring if is_value(columns[at].name) or _is_mostly_filled(columns[at])]
    return naming, measuring


def find_long(
    columns: Sequence[Column], among: Sequence[int], seconds: np.ndarray, told: Told
) -> Long | None:
    """From a whole table."""
    naming, measuring = sorted_columns(columns, [at for at in among if at not in told.tags + told.values])
    namers, tags = _namers(columns, naming) | {at: columns[at].codes for at in told.tags}, told.tags
    if not tags and namers:
        tags = [max(namers, key=lambda at: _merit(columns[at], seconds))]
    if not tags and told.values:
        raise InputError("no column names the sensors of these values: pass --tag COLUMN")
    found = _with_value(columns, tags, measuring, told) if tags else None
    if found and (any(told) or _is_plain_to_see(columns, found, seconds, namers)):
        refuse_several_machines(columns, among, seconds, found)
        return found
    return None


def find_sensors(columns: Sequence[Column], among: Sequence[int], told: Told, sensors: Roster) -> Long | None:
    """From a head of rows, which may be one or none, of a table that should have a detector's ``sensors``."""
    among = [at for at in among if at not in told.tags + told.values]
    known = [at for at in among if any(map(sensors.find, set(columns[at].sample())))]
    tags = (
        told.tags
        or (known or [at for at in among if is_tag(columns[at].name) and not is_value(columns[at].name)])[:1]
    )
    rest = [at for at in among if at not in tags]
    named = [at for at in rest if is_value(columns[at].name)]
    if tags and len(values := told.values or named) == 1:
        return Long(tags, values[0])
    if not (told.tags or known):
        return None
    return _with_value(columns, tags, sorted_columns(columns, rest)[1], told)


def refuse_several_machines(
    columns: Sequence[Column], among: Sequence[int], seconds: np.ndarray, found: Long
) -> None:
    others = [at for at in among if at not in (*found.tags, found.value)]
    order = np.lexsort([seconds, _combined([columns[at].codes for at in found.tags])])
    for at, codes in _namers(columns, sorted_columns(columns, others)[0]).items():
        if not QUALITY_WORDS.intersection(columns[at].words) and _alternates(codes, order):
            name, both = columns[at].name, ",".join(columns[place].name for place in [at, *found.tags])
            raise InputError(
                f"each sensor in {columns[found.tags[0]].name!r} has readings from several in {name!r}: pass "
                f"--by {name} for a detector each, or --tag {both} for one detector of them all"
            )


def mixed_machines(columns: Sequence[Column], among: Sequence[int], seconds: np.ndarray) -> str | None:
    """The column that names machines, in a wide table whose rows take turns among several."""
    naming, measuring = sorted_columns(columns, among)
    if not naming or not measuring or np.isnan(seconds).mean() > REPEATING:
        return None
    # Rows that each bring other sensors take turns too.
    busiest = max(measuring, key=lambda at: len(columns[at].present))
    rows = np.flatnonzero(~np.isnan(columns[busiest].numbers.values))
    if len(rows) < 2:
        return None
    namers = {at: codes[rows] for at, codes in _namers(columns, naming).items()}
    for at, codes in namers.items():
        if _is_machine(columns[at].name) and _alternates(codes, np.argsort(seconds[rows], kind="stable")):
            return columns[at].name
    moments = _moments(seconds[rows])
    if not namers or not 2 * _repeats(moments, *namers.values()) < _repeats(moments) > ALTERNATING:
        return None
    return columns[min(namers, key=lambda at: (is_tag(columns[at].name), _repeats(moments, namers[at])))].name


def advice_on_machines(name: str) -> str:
    return (
        f"rows alternate by {name!r}: pass --by {name} if those are machines, "
        f"or --tag {name} --value COLUMN if they are sensors"
    )


def tags_of(columns: Sequence[Column], found: Long) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the different tags, and those."""
    codes = _combined([columns[at].codes for at in found.tags])
    firsts = np.unique(codes, return_index=True)[1]
    texts = zip(*(cell_texts(columns[at].cells.take(firsts)) for at in found.tags), strict=True)
    return codes, np.array([" ".join(parts).strip() for parts in texts], object)


def sensor_rows(columns: Sequence[Column], found: Long, seconds: np.ndarray) -> dict[str, np.ndarray]:
    """Tags that differ only in letter case or spaces are one sensor's, under the commonest."""
    codes, tags = tags_of(columns, found)
    if len(tags) > MAX_COLUMNS:
        raise InputError(f"there are {len(tags):,} sensors; the limit is {MAX_COLUMNS:,}")
    codes, groups = codes.copy(), pd.factorize(np.array([*map(folded, tags)], object))[0]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = np.flatnonzero(groups[codes] == group)
        if (np.diff(codes[rows[np.argsort(seconds[rows], kind="stable")]]) != 0).mean() < TAKING_TURNS:
            codes[rows] = np.bincount(codes[rows]).argmax()
    # A footer has no time.
    tagged = places_by_code(codes).items()
    return {tags[code]: rows for code, rows in tagged if tags[code] and np.isfinite(seconds[rows]).any()}


def _with_value(columns: Sequence[Column], tags: list[int], measuring: list[int], told: Told) -> Long | None:
    """The readings move, where a sensor's limits do not."""
    sensor = _combined([columns[at].codes for at in tags])
    moving = [at for at in measuring if _repeats(sensor, columns[at].codes) < _repeats(sensor)]
    values = (
        told.values
        or moving
        or [at for at in measuring if is_value(columns[at].name)]
        or measuring[: 1 if told.tags else 0]
    )
    if len(values) == 1:
        return Long(tags, values[0])
    if told.tags:
        found = ", ".join(repr(columns[at].name) for at in values) or "none"
        raise InputError(f"one column must hold the readings, and {found} could: pass --value COLUMN")
    return None


def _is_plain_to_see(
    columns: Sequence[Column], found: Long, seconds: np.ndarray, namers: dict[int, np.ndarray]
) -> bool:
    """A series with a column of states looks much the same, but its times are its own, and evenly spaced."""
    tag, value, moments = columns[found.tags[0]], columns[found.value], _moments(seconds)
    order = np.argsort(seconds, kind="stable")
    changes = np.diff(tag.codes[order]) != 0
    # Sensors take turns, so most readings of the rarer ones come with a change.
    takes_turns = changes.sum() > 0.9 * (len(order) - np.bincount(tag.codes).max())
    if _is_machine(tag.name):
        return False
    if is_tag(tag.name) and is_value(value.name) and takes_turns:
        return True
    if (repeats := _repeats(moments)) > REPEATING:
        return _repeats(moments, *namers.values()) < repeats / 2
    steps, values = np.diff(seconds[order]), pd.Series(value.numbers.values)
    is_even = (np.abs(steps - np.median(steps)) < np.median(steps) / 4).mean() > 1 - REPEATING
    is_explained = values.groupby(tag.codes).transform("mean").var() > EXPLAINED * values.var()
    return bool(takes_turns and is_explained and (not is_even or changes.mean() > 1 - REPEATING))


def _is_mostly_filled(column: Column) -> bool:
    return 2 * len(column.present) > len(column.cells)


def _is_machine(name: str) -> bool:
    return bool(MACHINE_WORDS.intersection(words_of(name))) and not is_tag(name)


def _namers(columns: Sequence[Column], naming: Sequence[int]) -> dict[int, np.ndarray]:
    codes = {at: columns[at].codes for at in naming}
    return {at: found for at, found in codes.items() if 1 < found.max() + 1 <= len(found) / LEAST_ROWS}


def _merit(column: Column, seconds: np.ndarray) -> tuple[bool, bool, float, int]:
    repeats = _repeats(column.codes, _moments(seconds))
    return (
        not MACHINE_WORDS.intersection(column.words),
        is_tag(column.name),
        -round(repeats, 2),
        column.codes.max(),
    )


def _alternates(codes: np.ndarray, order: np.ndarray) -> bool:
    return bool((np.diff(codes[order]) != 0).mean() > ALTERNATING)


def _moments(seconds: np.ndarray) -> np.ndarray:
    return pd.factorize(seconds, use_na_sentinel=False)[0]


def _combined(codes: Sequence[np.ndarray]) -> np.ndarray:
    """Rows that agree in all these have one number, counted from 0."""
    joined = codes[0]
    for more in codes[1:]:
        joined = pd.factorize(joined * (more.max() + 1) + more)[0]
    return joined


def _repeats(*codes: np.ndarray) -> float:
    """The share of rows that agree with an earlier one in all these."""
    return 1 - (_combined(codes).max() + 1) / len(codes[0])
