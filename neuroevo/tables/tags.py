"""Recognising a long table, in which each row is one reading and a column of tags says of which sensor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.header import cell_text
from neuroevo.tables.names import folded
from neuroevo.tables.roles import ID_WORDS, parsed, reason_to_leave_out, words_of

TAG_WORDS = frozenset(
    {"tag", "tagname", "sensor", "channel", "field", "metric", "entity", "variable", "signal", "parameter"}
    | {"measure", "measurement", "point", "key", "topic", "item", "name", "series"}
    | {"kanal", "messstelle", "canal", "canale", "capteur", "sensore"}
)
VALUE_WORDS = frozenset(
    {"value", "val", "reading", "state", "wert", "messwert", "valeur", "valor", "valore", "waarde"}
)
MACHINE_WORDS = frozenset({"machine", "device", "asset", "unit", "host", "site", "station"})
# Numbers that are about a reading, and are not one.
QUALITY_WORDS = frozenset({"quality", "status", "flag", "flags", "table"})
# A tag names at least this many rows, on average. A column that names each row is an id.
LEAST_ROWS = 4
# Above these shares, times repeat by design, a column changes from row to row, and tags explain the values.
REPEATING, ALTERNATING, EXPLAINED = 0.05, 0.3, 0.5


class Long(NamedTuple):
    """Positions in the table."""

    tags: list[int]
    value: int


def is_tag(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & TAG_WORDS) and not words & QUALITY_WORDS


def is_value(name: str) -> bool:
    return bool(VALUE_WORDS.intersection(words_of(name)))


def sorted_columns(
    frame: pd.DataFrame, names: Sequence[str], among: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Those that could name a sensor or a machine, and those that could hold readings."""
    naming, measuring = [], []
    for at in among:
        numbers, is_text = parsed(frame.iloc[:, at])
        present, words = numbers[~np.isnan(numbers)], set(words_of(names[at]))
        is_number_of = words & (ID_WORDS | MACHINE_WORDS) or words <= TAG_WORDS
        if len(present) and is_value(names[at]):
            # Switches, which read on or off, may be most of its rows.
            measuring.append(at)
        elif is_text.sum() > len(present) or (len(present) and is_number_of and not (present % 1).any()):
            naming.append(at)
        elif not (words & QUALITY_WORDS or reason_to_leave_out(names[at], frame.iloc[:, at])):
            measuring.append(at)
    return naming, measuring


def find_long(
    frame: pd.DataFrame,
    names: Sequence[str],
    among: Sequence[int],
    seconds: np.ndarray,
    told: tuple[list[int], list[int]],
    sensors: Sequence[str],
) -> Long | None:
    """``told`` are any tags and value that are known already, and ``sensors`` those of a detector."""
    naming, measuring = sorted_columns(frame, names, [at for at in among if at not in told[0] + told[1]])
    codes = _namers(frame, naming) | {at: _codes(frame, [at]) for at in told[0]}
    tags, wanted = told[0], set(map(folded, sensors))
    known = [at for at in naming if wanted & {folded(cell_text(cell)) for cell in frame.iloc[:, at].unique()}]
    if not tags and (known or codes):
        tags = [max(known or codes, key=lambda at: _merit(names[at], _codes(frame, [at]), seconds))]
    if not tags:
        if told[1]:
            raise InputError("no column names the sensors of these values: pass --tag COLUMN")
        return None
    sensor = _codes(frame, tags)
    moving = [at for at in measuring if _repeats(sensor, _codes(frame, [at])) < _repeats(sensor)]
    values = told[1] or moving or [at for at in measuring if is_value(names[at])]
    if len(values) != 1:
        if told[0]:
            found = ", ".join(repr(names[at]) for at in values) or "none"
            raise InputError(f"one column must hold the readings, and {found} could: pass --value COLUMN")
        return None
    found_long = Long(tags, values[0])
    if not (any(told) or known or _is_plain_to_see(frame, names, found_long, seconds, codes)):
        return None
    order = np.lexsort([seconds, sensor])
    for at, own in codes.items():
        if at not in tags and (np.diff(own[order]) != 0).mean() > ALTERNATING:
            both = ",".join(names[place] for place in [at, *tags])
            raise InputError(
                f"each sensor in {names[tags[0]]!r} has readings from several in {names[at]!r}: pass "
                f"--by {names[at]} for a detector each, or --tag {both} for one detector of them all"
            )
    return found_long


def mixed_machines(
    frame: pd.DataFrame, names: Sequence[str], among: Sequence[int], seconds: np.ndarray
) -> str | None:
    """The column that names machines, in a table whose rows take turns among several."""
    if np.isnan(seconds).mean() > REPEATING:
        return None
    codes, order = _namers(frame, sorted_columns(frame, names, among)[0]), np.argsort(seconds, kind="stable")
    for at, own in codes.items():
        if _is_machine(names[at]) and (np.diff(own[order]) != 0).mean() > ALTERNATING:
            return names[at]
    moments = pd.factorize(seconds, use_na_sentinel=False)[0]
    if not codes or not 2 * _repeats(moments, *codes.values()) < _repeats(moments) > ALTERNATING:
        return None
    return names[min(codes, key=lambda at: (is_tag(names[at]), _repeats(moments, codes[at])))]


def _is_plain_to_see(
    frame: pd.DataFrame, names: Sequence[str], found: Long, seconds: np.ndarray, codes: dict[int, np.ndarray]
) -> bool:
    """A series with a column of states looks much the same, but its times are its own, and evenly spaced."""
    (tag,), moments = found.tags, pd.factorize(seconds, use_na_sentinel=False)[0]
    order = np.argsort(seconds, kind="stable")
    changes = np.diff(codes[tag][order]) != 0
    # Sensors take turns, so most readings of the rarer ones come with a change.
    takes_turns = changes.sum() > 0.9 * (len(order) - np.bincount(codes[tag]).max())
    if _is_machine(names[tag]):
        return False
    if is_tag(names[tag]) and is_value(names[found.value]) and takes_turns:
        return True
    if (repeats := _repeats(moments)) > REPEATING:
        return _repeats(moments, *codes.values()) < repeats / 2
    steps, values = np.diff(seconds[order]), pd.Series(parsed(frame.iloc[:, found.value])[0])
    is_even = (np.abs(steps - np.median(steps)) < np.median(steps) / 4).mean() > 1 - REPEATING
    is_explained = values.groupby(codes[tag]).transform("mean").var() > EXPLAINED * values.var()
    return bool(takes_turns and is_explained and (not is_even or changes.mean() > 1 - REPEATING))


def _is_machine(name: str) -> bool:
    return bool(MACHINE_WORDS.intersection(words_of(name))) and not is_tag(name)


def _namers(frame: pd.DataFrame, naming: Sequence[int]) -> dict[int, np.ndarray]:
    codes = {at: _codes(frame, [at]) for at in naming}
    return {at: own for at, own in codes.items() if 1 < own.max() + 1 <= len(own) / LEAST_ROWS}


def _merit(name: str, codes: np.ndarray, seconds: np.ndarray) -> tuple[bool, bool, float, int]:
    is_machine = bool(MACHINE_WORDS.intersection(words_of(name)))
    repeats = _repeats(codes, pd.factorize(seconds, use_na_sentinel=False)[0])
    return not is_machine, is_tag(name), -round(repeats, 2), codes.max()


def _codes(frame: pd.DataFrame, positions: Sequence[int]) -> np.ndarray:
    """Rows that agree in those columns have one number, counted from 0."""
    return _combined([pd.factorize(frame.iloc[:, at], use_na_sentinel=False)[0] for at in positions])


def _combined(codes: Sequence[np.ndarray]) -> np.ndarray:
    joined = codes[0]
    for own in codes[1:]:
        joined = pd.factorize(joined * (own.max() + 1) + own)[0]
    return joined


def _repeats(*codes: np.ndarray) -> float:
    """The share of rows that agree with an earlier one in all these."""
    return 1 - (_combined(codes).max() + 1) / len(codes[0])
