"""A fleet's table as one table for each machine."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.header import cell_text, column_texts
from neuroevo.tables.names import find_columns, folded
from neuroevo.tables.table import Piece, Table

MAX_MACHINES = 10_000


def by_machine(table: Table, by: str) -> dict[str, Table]:
    """In the order that they come, and without the column that names them."""
    names = table.column_names
    try:
        (at,) = find_columns(names, [by])
    except InputError as error:
        raise InputError(f"{table.path}: {error}. Name the machines' column with --by") from error
    table.misfits = []
    whole = table.whole()
    codes, spellings = pd.factorize(column_texts(whole.columns[at]))
    # Names that differ only in letter case or spaces are one machine's, under the first.
    _, firsts, groups = np.unique([*map(folded, spellings)], return_index=True, return_inverse=True)
    codes, machines = firsts[groups][codes], spellings
    if len(machines) > MAX_MACHINES:
        raise InputError(
            f"{table.path}: {by!r} names {len(machines):,} machines; the limit is {MAX_MACHINES:,}"
        )
    rest = Piece(whole.rows, whole.columns[:at] + whole.columns[at + 1 :])
    kept, found = table.names and names[:at] + names[at + 1 :], {}
    for code, places in pd.Series(codes).groupby(codes).indices.items():
        if machines[code]:
            found[machines[code]] = table.holding(rest.take(places), names=kept)
        else:
            where = f"{table.unit} {whole.rows[places[0]]}" + f" and {len(places) - 1:,} more" * (
                len(places) > 1
            )
            warn(f"{table.path}: skipped for naming no machine: {where}")
    roster = Roster(found)
    for cells, message in table.misfits:
        if owner := roster.find(cell_text(cells[at]) if at < len(cells) else ""):
            found[owner].fault = found[owner].fault or message
        else:
            warn(f"{message}, and it is skipped for naming no machine")
    return found


class Roster:
    """Finds a machine by name: spelt exactly, or else apart from letter case, spaces and leading zeros."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        self._loose: dict[str, list[str]] = {}
        for name in self._exact:
            self._loose.setdefault(_loosely(name), []).append(name)

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        found = self._loose.get(_loosely(name), ())
        return found[0] if len(found) == 1 else None


def _loosely(name: str) -> str:
    """A spreadsheet drops the zeros of 007, and we put a quote before what it would run."""
    name = folded(name.removeprefix("'"))
    return name.lstrip("0") if name.isdecimal() else name
