"""A table of any format, as blocks of cells that have not yet been given a meaning."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from neuroevo._runtime.warnings import warn
from neuroevo._runtime.words import counted
from neuroevo.errors import InputError
from neuroevo.tables.names import default_names, find_columns, folded
from neuroevo.tables.numbers import Notation, holds_text, to_numpy

# For whatever is held in memory whole.
MAX_ROWS, MAX_CELLS, MAX_MACHINES = 10_000_000, 100_000_000, 10_000
TOO_MUCH = "use a shorter stretch"
TEXT = pa.large_string()


class Block(NamedTuple):
    """Some rows. A column is trimmed ``TEXT``, numbers or times, and is null where a row has no such cell."""

    names: tuple[str, ...] | None  # None without a header
    lines: np.ndarray  # as the file numbers them
    columns: list[pa.Array]
    faults: Mapping[int, str] = {}  # why each line that is no row cannot be used

    @property
    def column_names(self) -> list[str]:
        """Those of the header, or else x0, x1 and so on."""
        return list(self.names or default_names(len(self.columns)))

    def take(self, places: np.ndarray) -> "Block":
        return self._replace(lines=self.lines[places], columns=[cells.take(places) for cells in self.columns])

    def head(self, rows: int) -> "Block":
        return self._replace(lines=self.lines[:rows], columns=[cells[:rows] for cells in self.columns])

    def without(self, places: Sequence[int]) -> "Block":
        kept = [at for at in range(len(self.columns)) if at not in places]
        names = self.names and tuple(self.names[at] for at in kept)
        return self._replace(names=names, columns=[self.columns[at] for at in kept])


@dataclass
class Table:
    """Its ``blocks`` can be gone through more than once, unless it ``is_live``."""

    path: Path
    unit: str  # what messages call a row: a text file has lines
    notation: Notation
    blocks: Iterable[Block]
    least_rows: Callable[[], int] = int  # quicker than reading them
    indices: Sequence[str] = ()  # the columns that were a data frame's index
    has_many_headers: bool = False  # as JSON has, so that a block need not have every column
    is_live: bool = False
    keeps_rows: bool = False  # as a frame that is scored does, whatever is in them

    def whole(self, held: int = 0) -> Block:
        """For a caller that has ``held`` rows from earlier files."""
        blocks, rows, expected = [], held, held + self.least_rows()
        for block in self.blocks:
            blocks.append(block)
            rows += len(block.lines)
            if max(rows, expected) > (most := most_rows(len(block.columns))):
                columns = counted(len(block.columns), "column")
                raise InputError(f"{self.path}: the limit is {most:,} rows of {columns}: {TOO_MUCH}")
        return joined(blocks)

    def holding(self, block: Block) -> "Table":
        """A table like this one, of only those rows."""
        return replace(self, blocks=[block], least_rows=int)

    def by_machine(self, by: str | None, held: int = 0) -> dict[str, "Table"]:
        """In the order that they come, and without the column that names them. One machine has no name."""
        whole = self.whole(held)
        if by is None:
            return {"": self.holding(whole)}
        with naming(self.path):
            at = machine_column(whole, by)
        codes, spellings = pd.factorize(cell_texts(whole.columns[at]))
        # Names that differ only in letter case or spaces are one machine's, under the first.
        _, firsts, groups = np.unique([*map(folded, spellings)], return_index=True, return_inverse=True)
        if len(firsts) > MAX_MACHINES:
            raise InputError(
                f"{self.path}: {by!r} names {len(firsts):,} machines; the limit is {MAX_MACHINES:,}"
            )
        rest, machines = whole.without([at]), {}
        for code, places in places_by_code(firsts[groups][codes]).items():
            if spellings[code]:
                machines[spellings[code]] = self.holding(rest.take(places))
            else:
                where = first_and_more(f"{self.unit} {whole.lines[places[0]]}", len(places))
                warn(f"{self.path}: skipped for naming no machine: {where}")
        return machines


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before an error's message."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise InputError(f"{path}: {error}") from error


def most_rows(width: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // max(width, 1))


def machine_column(block: Block, by: str) -> int:
    try:
        return find_columns(block.column_names, [by])[0]
    except InputError as error:
        raise InputError(f"{error}. Name the machines' column with --by") from error


def places_by_code(codes: np.ndarray) -> dict[int, np.ndarray]:
    return pd.Series(codes).groupby(codes).indices


def first_and_more(first: str, count: int) -> str:
    return f"{first} and {count - 1:,} more" if count > 1 else first


def joined(blocks: Sequence[Block]) -> Block:
    """Under every name that any of them has."""
    if len(blocks) == 1:
        return blocks[0]
    names = blocks[0].names
    if any(block.names != names for block in blocks):
        names = tuple(dict.fromkeys(name for block in blocks for name in block.names or ()))
        blocks = [_under(names, block) for block in blocks]
    columns = [pa.concat_arrays(parts) for parts in zip(*(block.columns for block in blocks), strict=True)]
    faults = {line: why for block in blocks for line, why in block.faults.items()}
    return Block(names, np.concatenate([block.lines for block in blocks]), columns, faults)


def _under(names: tuple[str, ...], block: Block) -> Block:
    given, absent = dict(zip(block.names or (), block.columns, strict=True)), pa.nulls(len(block.lines), TEXT)
    return block._replace(names=names, columns=[given.get(name, absent) for name in names])


def cell_texts(cells: pa.Array) -> np.ndarray:
    """As written, so that the machine 007 does not become 7. A cell that is absent is ""."""
    if holds_text(cells):
        return to_numpy(cells.fill_null(""))
    codes, different = pd.factorize(cells.to_pandas())
    texts = [str(cell).removesuffix(".0") for cell in different.tolist()]
    return np.array([*texts, ""], object)[codes]
