"""Numbers as a file writes them: its decimal mark, its thousands, its units and its missing values."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neuroevo._runtime.warnings import warn
from neuroevo.tables.options import ReadOptions

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing"}
    | {"undefined", "unknown", "unavailable", "?", "-", "--", "–", "—", ".", "\\n"}
)
# C's spellings of NaN, and spreadsheets' errors in any language, such as #DIV/0!, #WERT!, #NV and Err:502.
NO_VALUE = re.compile(r"^(?:[-+]?nan(\(\w*\))?|#\S+[!?]|#n[/.]?[abdv]|#н/д|#{3,}|err:\d{3})$")
NUMBER_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
# What instruments and historians write in place of a reading. Out of range is the grossest of faults.
OVER_RANGE = re.compile(r"\+?(over ?(range|flow|load)?|ovr|ovf|ol|\+{3,})")
UNDER_RANGE = re.compile(r"-(over|ovr|ovf|ol)|under ?(range|flow)?")
NO_READING = re.compile(
    r"bad( input| data| total)?|i/o timeout|no (data|sample|result)|pt created|shutdown|scan off|intf shut"
    r"|comm fail|calc failed|configure|not connect(ed)?"
)
PREFIXES = {
    "n": 1e-9,
    "µ": 1e-6,
    "μ": 1e-6,
    "u": 1e-6,
    "m": 1e-3,
    "c": 1e-2,
    "h": 1e2,
    "k": 1e3,
    "M": 1e6,
    "G": 1e9,
}
# As dashboards shorten a plain number.
MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "Bil": 1e9}
HUNDREDS, FEW_THOUSANDS = r"^-?[1-9]\d\d$", re.compile(r"-?[1-9]\d?[.,]\d{3}")
# Stands for a workbook's formula that was saved without its result.
UNCOMPUTED = "a formula with no stored value"
RECOMPUTE = "open the workbook in a spreadsheet and save it"
TRIAL_CELLS, EVIDENCE_CELLS, ENOUGH_VOTES = 300, 1_000, 2_000
SPACES = " \xa0\u202f"
THOUSANDS = {".": ",", ",": "."}


def _written_with(mark: str) -> re.Pattern[str]:
    """Python and pyarrow both read this pattern. Accountants write a minus as brackets, or at the end."""
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{THOUSANDS[mark]}{SPACES}'’]\d{{3}})+|\d+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?"
    unit = r"[A-Za-zµμΩ°℃%‰$€£¥][^\s:,;()]{0,11}"
    return re.compile(
        rf"^(?P<before>[-+−(]?)(?P<currency>[$€£¥]?)(?P<digits>{digits})(?P<after>[-)]?)"
        rf"[{SPACES}]?(?P<unit>(?:{unit})?)(?P<closing>\)?)$",
        re.ASCII,
    )


WRITTEN = {mark: _written_with(mark) for mark in THOUSANDS}


class Numbers(NamedTuple):
    """Of a column's cells. A value is NaN where it is missing, and where the cell ``is_text``."""

    values: np.ndarray
    is_text: np.ndarray
    units: np.ndarray | None = None  # "" for a cell without one, and None if no cell has one


def is_number(cell: str, may_have_unit: bool = False) -> bool:
    """With either decimal mark."""
    matches = filter(None, (pattern.match(cell) for pattern in WRITTEN.values()))
    return cell.casefold() in NUMBER_WORDS or any(may_have_unit or not found["unit"] for found in matches)


def scales(units: np.ndarray, usual: str) -> np.ndarray:
    """What takes readings in ``units`` to the ``usual`` one, as from kW to W. NaN where nothing does."""

    def meanings(unit: str) -> dict[str, float]:
        return {unit: 1.0} | ({unit[1:]: PREFIXES[unit[0]]} if unit[1:] and unit[0] in PREFIXES else {})

    def scale(unit: str) -> float:
        given, wanted = meanings(unit), meanings(usual)
        found = [given[base] / wanted[base] for base in given if base in wanted]
        return 1.0 if not unit else found[0] if found else np.nan if usual else MULTIPLES.get(unit, np.nan)

    places, different = pd.factorize(units)
    return np.array([*map(scale, different)])[places]


def holds_text(cells: pa.Array) -> bool:
    return pa.types.is_large_string(cells.type)


def to_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def _with_marks(cells: pa.Array) -> list[str]:
    """The first cells that have a point or a comma."""
    characters = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    if not ((characters == ord(".")) | (characters == ord(","))).any():
        return []
    for part in (cells[:EVIDENCE_CELLS], cells):
        if len(marked := part.filter(pc.match_substring_regex(part, "[.,]"))):
            break
    return marked[:EVIDENCE_CELLS].to_pylist()


def _marks_that_fit(cell: str) -> list[str]:
    return [mark for mark, pattern in WRITTEN.items() if pattern.match(cell)]


class Notation:
    """One file has one decimal ``mark``. Once that is settled, a cell written with the other is no number.

    The ``usual_mark`` is that of earlier files, and settles only what this one leaves open.
    """

    def __init__(
        self,
        mark: str | None = None,
        missing: Sequence[str] = (),
        separator: str | None = None,
        usual_mark: str | None = None,
    ) -> None:
        self.mark, self._separator = mark, separator
        self._usual_mark = None if usual_mark == separator else usual_mark
        # By position: the columns whose last number was whole, and of three digits.
        self._in_hundreds: set[int] = set()
        self._missing = MISSING | {word.strip().casefold() for word in missing}
        self._missing_words = pa.array(sorted(self._missing), pa.large_string())
        self._codes = ReadOptions(missing=list(missing)).missing_codes

    def is_missing(self, cell: str) -> bool:
        word = cell.strip().casefold()
        return word in self._missing or NO_VALUE.match(word) is not None

    def learn(self, columns: Iterable[pa.Array]) -> None:
        """Settle the mark by the cells that only one mark explains, such as 12,5 or 0.125."""
        if self.mark is not None:
            return
        votes: Counter[str] = Counter()
        either: dict[str, str] = {}
        grouped = ""
        for at, cells in enumerate(columns):
            if not (holds_text(cells) and len(cells)):
                continue
            marked = _with_marks(cells)
            grouped = grouped or self._thousands_mark(at, cells, marked)
            for cell in marked:
                marks = _marks_that_fit(cell)
                if len(marks) == 2:
                    either["." if "." in cell else ","] = cell
                elif marks and marks[0] in cell:
                    votes[marks[0]] += 1
            if votes.total() >= ENOUGH_VOTES:
                break
        if votes:
            self.mark = votes.most_common(1)[0][0]
        elif either and self._usual_mark:
            self.mark = self._usual_mark
        elif grouped:
            self.mark = THOUSANDS[grouped]
        elif len(either) == 1 and self._separator == ";":
            # Semicolons go with either mark, and three decimals are far commoner than grouped whole numbers.
            ((self.mark, cell),) = either.items()
            warn(f"reading {cell} as a decimal; if it is thousands, pass --decimal {THOUSANDS[self.mark]}")
        elif list(either) == ["."]:
            self.mark = "."

    def _thousands_mark(self, at: int, cells: pa.Array, marked: list[str]) -> str:
        """Of a column that goes from 990 to 1,001, which is no fall to 1."""
        if not marked:
            is_in = re.match(HUNDREDS, cells[len(cells) - 1].as_py() or "")
            self._in_hundreds = self._in_hundreds | {at} if is_in else self._in_hundreds - {at}
            return ""
        mark = marked[0][-4:-3]
        if not all(map(FEW_THOUSANDS.fullmatch, marked)) or (mark == "." and self._separator != ";"):
            return ""
        return (
            mark
            if at in self._in_hundreds or pc.any(pc.match_substring_regex(cells, HUNDREDS)).as_py()
            else ""
        )

    def read_remarks(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Of a sensor's cells of text, such as >150 and OVER: the values, and which mean nothing."""
        if not holds_text(cells):
            return np.full(len(cells), np.nan), np.ones(len(cells), bool)
        bounds = self.read(pc.replace_substring_regex(cells, "^[<>≤≥]=? ?", ""))
        values, words = bounds.values.copy(), pc.utf8_lower(cells)
        is_over, is_under, is_missing = (
            to_numpy(pc.match_substring_regex(words, f"^(?:{pattern.pattern})$"))
            for pattern in (OVER_RANGE, UNDER_RANGE, NO_READING)
        )
        values[is_over], values[is_under] = np.inf, -np.inf
        return values, np.isnan(values) & ~is_missing

    def read(self, cells: pa.Array) -> Numbers:
        if pa.types.is_temporal(cells.type):
            return Numbers(np.full(len(cells), np.nan), to_numpy(cells.is_valid()))
        values = self._cast(cells) if holds_text(cells) else to_numpy(cells.cast(pa.float64(), safe=False))
        numbers = self._parse(cells) if values is None else Numbers(values, np.zeros(len(cells), bool))
        if self._codes:
            return numbers._replace(
                values=np.where(np.isin(numbers.values, self._codes), np.nan, numbers.values)
            )
        return numbers

    def is_ambiguous(self, cell: str) -> bool:
        """Whether its value depends on a decimal mark that nothing in the file has settled."""
        return self.mark is None and "," in cell and len(_marks_that_fit(cell)) == 2

    def objection_to(self, cell: str) -> str:
        """Why a cell that ``is_text`` is no number."""
        if cell == UNCOMPUTED:
            return f"this is {UNCOMPUTED}: {RECOMPUTE}"
        if self.is_ambiguous(cell):
            return f"the comma in {cell!r} may mark decimals or thousands: pass --decimal , or --decimal ."
        if is_number(cell) and not WRITTEN[self.mark or "."].match(cell):
            return f"{cell!r} does not fit the file's decimal mark, which is {self.mark!r}"
        return f"{cell[:60]!r} is not a number (see --missing, if it means no value)"

    def _cast(self, cells: pa.Array) -> np.ndarray | None:
        """A short cut, ten times as quick as ``_parse``, for a column of plain numbers and missing values."""
        if self.mark == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        with suppress(pa.ArrowInvalid):
            # A cast is slow to fail, so a few cells go first.
            cells[:TRIAL_CELLS].cast(pa.float64())
            return to_numpy(cells.cast(pa.float64()))
        with suppress(pa.ArrowInvalid):
            for part in (cells[:TRIAL_CELLS], cells):
                is_missing = pc.is_in(pc.utf8_lower(part), self._missing_words)
                values = pc.if_else(is_missing, None, part).cast(pa.float64())
            return to_numpy(values)
        return None

    def _parse(self, column: pa.Array) -> Numbers:
        encoded, mark = column.fill_null("").dictionary_encode(), self.mark or "."
        cells, places = encoded.dictionary, to_numpy(encoded.indices)
        found = pc.extract_regex(cells, WRITTEN[mark].pattern).flatten()
        before, currency, digits, after, unit, closing = (part.fill_null("") for part in found)
        digits = pc.replace_substring_regex(digits, f"[{THOUSANDS[mark]}{SPACES}'’]", "")
        digits = pc.replace_substring(pc.replace_substring(digits, ",", "."), "−", "-")
        values = to_numpy(pc.if_else(found[0].is_valid(), digits, None).cast(pa.float64())).copy()

        before, after, closing = map(to_numpy, (before, after, closing))
        values[np.isin(before, ("-", "−", "(")) | (after == "-")] *= -1
        values[(before == "(") != ((after == ")") | (closing == ")"))] = np.nan
        if self.mark is None:
            values[to_numpy(pc.match_substring(cells, ","))] = np.nan
        words = pc.utf8_lower(cells)
        for word, value in NUMBER_WORDS.items():
            values[to_numpy(pc.equal(words, word))] = value
        is_missing = to_numpy(
            pc.or_(pc.is_in(words, self._missing_words), pc.match_substring_regex(words, NO_VALUE.pattern))
        )
        values[is_missing] = np.nan
        units = np.where(np.isnan(values), "", to_numpy(currency) + to_numpy(unit))
        is_text = np.isnan(values) & ~is_missing
        return Numbers(values[places], is_text[places], units[places] if (units != "").any() else None)
