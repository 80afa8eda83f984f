"""From the bytes of a text file to numbered rows of cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import chardet
import clevercsv

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.roles import SPACED_DATE

MAX_LINE = 1_000_000
SEPARATORS = (",", ";", "\t", "|", " ")
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
HEAD_BYTES = 65_536
HEAD_LINES = 200
PIECE_CHARACTERS = 16_000_000
SNIFFED_CHARACTERS = 3_000
EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
NUMBER_OR_PAIR = re.compile(r"[-+]?\d+(,\d+(e[-+]?\d+)?)?", re.IGNORECASE)
WORD_AFTER_COMMA = re.compile(r',\s*"?[^\W\d]')

T = TypeVar("T")
Cell = str | float
Row = tuple[int, Sequence[Cell]]


def batches(items: Iterable[T], size: int, characters: Callable[[T], int]) -> Iterator[list[T]]:
    """``size`` items each, or fewer where they are long."""
    batch, held = [], 0
    for item in items:
        batch.append(item)
        held += characters(item)
        if len(batch) == size or held > PIECE_CHARACTERS:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def decoded(stream: io.BufferedReader, encoding: str | None) -> io.TextIOWrapper:
    encoding = encoding or chardet.detect(stream.peek(HEAD_BYTES), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not a table: give a text file such as CSV, or .xlsx, .parquet or .npy")
    # A damaged byte becomes U+FFFD, which no number contains, so it is reported where it matters.
    return io.TextIOWrapper(stream, encoding, errors="replace")


def too_long(line: str) -> bool:
    """For a line from ``readline(MAX_LINE + 1)``."""
    return len(line) > MAX_LINE and not line.endswith("\n")


def sniff_separator(lines: Sequence[str]) -> str:
    """Judged from the later lines, which are the least likely to be titles."""
    filled = [line for line in lines if line.strip()]
    later = filled[len(filled) // 2 :]
    kept = later[-max(1, SNIFFED_CHARACTERS // max(map(len, later), default=1)) :]
    sample = "".join(kept)[:SNIFFED_CHARACTERS].replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=list(SEPARATORS)) if sample else None
    if dialect and dialect.delimiter == " ":
        # The spaces may be those of a date, or of a sensor's name.
        for other in "\t;|,":
            count, *more = {line.count(other) for line in kept}
            # A comma may mark decimals, but not between words.
            has_header = any(line.count(other) == count and WORD_AFTER_COMMA.search(line) for line in filled)
            if count and not more and (other != "," or has_header or SPACED_DATE.match(sample)):
                return other
    # A single column has no separator, and a semicolon leaves its decimal commas whole.
    return (dialect and dialect.delimiter) or ";"


def split_line(line: str, separator: str) -> list[str]:
    """One line on its own, so that an open quote cannot swallow the next."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(str(error)) from error


class TextFile:
    """Its first rows, and then its text again from one of those."""

    def __init__(self, text: io.TextIOWrapper, separator: str | None) -> None:
        self._text, self._lines = text, bounded_lines(text, 1)
        self._read = head = next(batches(self._lines, HEAD_LINES, len), [])
        if head and (hint := EXCEL_HINT.fullmatch(head[0])):
            head[0], separator = "\n", separator or hint[1]
        self.separator = separator or _lone_decimal_commas(head) or sniff_separator(head)

    def first_rows(self) -> Iterator[Row]:
        """Each with the number of the line that it starts on."""

        def further() -> Iterator[str]:
            for line in self._lines:
                self._read.append(line)
                yield line

        return split_rows(chain(self._read.copy(), further()), self.separator, 1)

    def blocks(self, first_line: int, size: int) -> Iterator[str]:
        """Whole lines, about ``size`` characters at a time. One that is too long may be cut."""
        start = "".join(self._read[first_line - 1 :])
        while block := start + self._text.read(size) + self._text.readline(MAX_LINE + 1):
            yield block
            start = ""


def _lone_decimal_commas(lines: Sequence[str]) -> str | None:
    """A column of numbers like 12,5 looks like two of whole numbers. Only a header can tell them apart."""
    filled = [line.strip() for line in lines if line.strip()]
    start = next((at for at, line in enumerate(filled) if NUMBER_OR_PAIR.fullmatch(line)), len(filled))
    pairs = [line for line in filled[start:] if "," in line]
    if (
        not pairs
        or not all(map(NUMBER_OR_PAIR.fullmatch, pairs))
        or any("," in line for line in filled[:start])
    ):
        return None
    if not start:
        raise InputError(
            f"with no header, {pairs[0]!r} may be one number or two: pass --sep ';' for one, --sep , for two"
        )
    warn(f"reading {pairs[0]} as one number, under one name; for two, pass --sep ,")
    return ";"


def bounded_lines(text: io.TextIOBase, first: int) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), first):
        if too_long(line):
            raise InputError(f"line {number} is longer than the limit of {MAX_LINE:,} characters")
        yield line


def split_rows(lines: Iterable[str], separator: str, first: int) -> Iterator[Row]:
    number, length = first, 0

    def trimmed() -> Iterator[str]:
        nonlocal length
        for line in lines:
            if (length := length + len(line)) > MAX_LINE + 1:
                raise csv.Error(f"quotes carry the row past the limit of {MAX_LINE:,} characters")
            yield "\n" if line.isspace() else line.rstrip(" \n") + "\n"

    # Strict, because a quote that never closes would otherwise hide every row after it.
    reader = csv.reader(trimmed(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            # The garbage collector stops tracking tuples of text, and would sweep lists again and again.
            yield number, tuple(cells)
            number, length = reader.line_num + first, 0
    except csv.Error as error:
        raise InputError(f"line {number} has a stray quote or an over-long cell ({error})") from error
