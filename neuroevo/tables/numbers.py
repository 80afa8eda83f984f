"""Numbers as a file writes them: its decimal mark, its thousands and its missing values."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.options import ReadOptions

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing"}
    | {"undefined", "unknown", "unavailable", "?", "-", "--", "–", "—", ".", "\\n"}
)
# C's spellings of NaN, and spreadsheets' errors in any language, such as #DIV/0!, #WERT!, #NV and Err:502.
NO_VALUE = re.compile(r"[-+]?nan(\(\w*\))?|#\S+[!?]|#n[/.]?[abdv]|#н/д|#{3,}|err:\d{3}")
# Stands for a workbook's formula that was saved without its result.
UNCOMPUTED = "a formula with no stored value"
RECOMPUTE = "open the workbook in a spreadsheet and save it"
PLAIN = re.compile(r"-?\d+(\.\d+)?")
TRUTH = {"true": 1.0, "false": 0.0}
EVIDENCE_CELLS, ENOUGH_VOTES = 1_000, 10_000


def _written_with(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} '’\xa0\u202f]\d{{3}})+|\d+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+−]?\d+)?", re.IGNORECASE)


WRITTEN = {".": _written_with(".", ","), ",": _written_with(",", ".")}
GROUPING = dict.fromkeys(" '’\xa0\u202f") | {"−": "-"}
TO_PYTHON = {".": str.maketrans(GROUPING | {",": None}), ",": str.maketrans(GROUPING | {".": None, ",": "."})}
INFINITIES = frozenset({"inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"})


class AmbiguousNumber(InputError):
    """A number whose value depends on a decimal mark that nothing in the file settles."""


def is_number(cell: str | float) -> bool:
    """With either decimal mark."""
    if not isinstance(cell, str):
        return True
    word = cell.strip().casefold()
    return word in TRUTH or word in INFINITIES or bool(_marks_that_fit(word))


def is_arrow(cells: Any) -> bool:
    return hasattr(cells, "to_pylist")


def distinct(cells: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's place among the different cells, and those, as objects in the order that they came."""
    import pandas as pd

    codes, different = pd.factorize(np.asarray(cells), use_na_sentinel=False)
    return codes, different.astype(object)


def _arrow_marked(cells: Any, most: int) -> list[str]:
    import pyarrow.compute as pc

    return cells.filter(pc.match_substring_regex(cells, "[.,]"))[:most].to_pylist()


def _marks_that_fit(word: str) -> list[str]:
    return [mark for mark, pattern in WRITTEN.items() if pattern.fullmatch(word)]


class Notation:
    """One file has one decimal mark. Once that is settled, a cell written with the other is refused."""

    def __init__(self, options: ReadOptions, separator: str | None = None) -> None:
        self._mark, self._separator = options.decimal, separator
        extra = {word.strip().casefold() for word in options.missing}
        self._missing = MISSING | extra
        self._codes = [float(word) for word in extra if re.fullmatch(r"[-+]?\d+\.?\d*(e[-+]?\d+)?", word)]

    def is_missing(self, cell: str | float) -> bool:
        if not isinstance(cell, str):
            return False
        word = cell.strip().casefold()
        return word in self._missing or NO_VALUE.fullmatch(word) is not None

    def learn(self, columns: Iterable[Iterable[Any]]) -> None:
        """Settle the mark by the cells that only one mark explains, such as 12,5 or 0.125."""
        if self._mark is not None:
            return
        votes: Counter[str] = Counter()
        either: dict[str, str] = {}
        for column in columns:
            if isinstance(column, np.ndarray) and column.dtype != object:
                continue
            if is_arrow(column):
                column = _arrow_marked(column, EVIDENCE_CELLS)
            marked = (cell for cell in column if isinstance(cell, str) and ("." in cell or "," in cell))
            for cell in islice(marked, EVIDENCE_CELLS):
                marks = _marks_that_fit(cell.strip())
                if len(marks) == 2:
                    either["." if "." in cell else ","] = cell
                elif marks and marks[0] in cell:
                    votes[marks[0]] += 1
            if votes.total() >= ENOUGH_VOTES:
                break
        if votes:
            self._mark = votes.most_common(1)[0][0]
        elif len(either) == 1 and self._separator == ";":
            # Semicolons go with either mark, and three decimals are far commoner than grouped whole numbers.
            ((self._mark, cell),) = either.items()
            other = "," if self._mark == "." else "."
            warn(f"reading {cell} as a decimal; if it is thousands, pass --decimal {other}")
        elif list(either) == ["."]:
            self._mark = "."

    def number(self, cell: str | float) -> float:
        """NaN for a missing value."""
        if self._mark != "," and not self._codes and type(cell) is str and PLAIN.fullmatch(cell):
            return float(cell)
        value = self._read(cell.strip().casefold()) if isinstance(cell, str) else cell
        if value is None:
            if cell == UNCOMPUTED:
                raise InputError(f"this is {UNCOMPUTED}: {RECOMPUTE}")
            if is_number(cell):
                raise InputError(f"{cell!r} does not fit the file's decimal mark, which is {self._mark!r}")
            raise InputError(f"{str(cell)[:60]!r} is not a number (see --missing, if it means no value)")
        return math.nan if value in self._codes else value

    def column(self, cells: Any) -> tuple[np.ndarray, dict[int, InputError]]:
        """float64; or, if not all are numbers, objects that keep the others, and the first of those."""
        values = self._cast(cells) if is_arrow(cells) else None
        if values is None:
            cells = np.asarray(cells)
            values = cells.astype(np.float64) if cells.dtype.kind in "biuf" else self._plain(cells)
        if values is not None:
            return np.where(np.isin(values, self._codes), np.nan, values), {}
        codes, read = distinct(cells)
        problem: dict[int, InputError] = {}
        for code, cell in enumerate(read.tolist()):
            try:
                read[code] = self.number(cell)
            except InputError as error:
                if not problem or isinstance(error, AmbiguousNumber):
                    problem = {int((codes == code).argmax()): error.with_traceback(None)}
                if isinstance(error, AmbiguousNumber):
                    break
        return (read if problem else read.astype(np.float64))[codes], problem

    def _cast(self, cells: Any) -> np.ndarray | None:
        """The quickest way, for a column that pyarrow reads as the file means it."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if self._mark == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.float64()))
        with suppress(pa.ArrowInvalid):
            cells = pc.utf8_trim_whitespace(cells)
            is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(self._missing)))
            return np.asarray(pc.if_else(is_missing, "nan", cells).cast(pa.float64()))
        return None

    def _plain(self, cells: np.ndarray) -> np.ndarray | None:
        """The quick way, for a column that Python's own ``float`` reads as the file means it."""
        with suppress(TypeError, ValueError):
            joined = "\n".join(cells)
            if "_" not in joined and self._mark != ",":
                return np.array([cell or "nan" for cell in cells], dtype=np.float64)
            if "_" not in joined and "." not in joined:
                return np.array([cell.replace(",", ".") or "nan" for cell in cells], dtype=np.float64)
        return None

    def _read(self, word: str) -> float | None:
        if word in self._missing or NO_VALUE.fullmatch(word):
            return math.nan
        mark = self._mark or "."
        if WRITTEN[mark].fullmatch(word):
            if self._mark is None and "," in word and len(_marks_that_fit(word)) == 2:
                raise AmbiguousNumber(
                    f"the comma in {word!r} may mark decimals or thousands: pass --decimal , or --decimal ."
                )
            return float(word.translate(TO_PYTHON[mark]))
        return float(word) if word in INFINITIES else TRUTH.get(word)
