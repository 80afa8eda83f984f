"""From the bytes of a text file or a live feed to blocks of cells. Both come the same way, a run of lines at
a time, so where the runs are cut changes nothing."""

import codecs
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import chardet
import clevercsv
import numpy as np
import pyarrow as pa

from neuroevo._runtime.warnings import collected, warn
from neuroevo.errors import InputError
from neuroevo.tables.dates import SPACED_DATE
from neuroevo.tables.layout import Layout, Row, filled_width, find_layout
from neuroevo.tables.names import MAX_COLUMNS
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.rows import Body, rows_of, tell_skipped
from neuroevo.tables.table import TEXT, Block

# No more is read at a time, so only a line that began in an earlier read can be longer.
MAX_LINE = READ_BYTES = 1_000_000
SEPARATORS = (",", ";", "\t", "|", " ")
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
HEAD_BYTES, HEAD_LINES, SNIFFED_CHARACTERS = 65_536, 200, 3_000
# Of quoted cells that span lines: the characters in one, and how many a row may have.
LONGEST_CELL, MOST_SPANNING_CELLS = 131_072, 10
# A live feed whose first rows do not fit the detector is refused after this many.
MOST_MISFITS = 10
EXCEL_HINT = re.compile(r'"?sep=(.)"?[^\S\n]*(?=\n)', re.IGNORECASE)
JSON_START = re.compile(r'^\s*(?:\[\s*)?\{\s*(?:"|$)', re.MULTILINE)
NUMBER_OR_PAIR = re.compile(r"[-+]?\d+(,\d+(e[-+]?\d+)?)?", re.IGNORECASE)
WORD_AFTER_COMMA = re.compile(r',\s*"?[^\W\d]')
OPEN_QUOTE = re.compile(r'(?:^|[,;\t| \n])(")(?![,;\t|\n])(?:[^"]|"")*+\Z')
UNDECODED = re.compile("[\udc80-\udcff]")
# Numbers stay text: a whole number may be a machine's name, or too large for a float.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)

# The objects that only wrap a message's keys.
WRAPPERS = frozenset(
    {"tags", "fields", "labels", "meta", "metadata", "data", "payload", "values", "readings", "measurements"}
)


class Check(Protocol):
    """What a detector expects of a table."""

    def __call__(self, block: Block, notation: Notation, has_many_headers: bool) -> None:
        """Raises InputError unless it can read this first block."""

    def knows(self, name: str) -> bool: ...


class Text(NamedTuple):
    """Whole lines, from the line ``first`` on. A line with a fault is left empty."""

    first: int
    content: str
    faults: Mapping[int, str]


class Lines:
    """Reads as far as it must to find the layout. ``usual`` is how a detector's training files were read."""

    def __init__(
        self,
        path: Path,
        read: Callable[[int], bytes],
        options: ReadOptions,
        usual: ReadOptions,
        check: Check | None,
        is_live: bool,
    ) -> None:
        self._path, self._options, self._usual, self._is_live = path, options, usual, is_live
        self._texts = _whole_lines(read, options.encoding, usual.encoding, is_live)
        self._head = Text(1, "", {})
        self._body: Body | None = None
        self._knows = check.knows if check else lambda _: False
        self.notation = self._notation(None)
        for text in self._texts:
            self._head = Text(1, self._head.content + text.content, {**self._head.faults, **text.faults})
            if (is_live or self._head.content.count("\n") >= HEAD_LINES) and self._settle(check, False):
                return
        self._settle(check, True)

    @property
    def has_many_headers(self) -> bool:
        return self._body is None or self._body.is_annotated

    def blocks(self) -> Iterator[Block]:
        for text in chain([self._head], self._texts):
            yield from self._body.blocks(*text) if self._body else _json_block(text, self._knows)
        if self._body:
            self._body.tell_skipped()

    def _settle(self, check: Check | None, is_last: bool) -> bool:
        """False if more lines may yet show the layout."""
        content, separator = self._head.content, self._options.sep
        if hint := EXCEL_HINT.match(content):
            content, separator = content[hint.end() :], separator or hint[1]
        start = len(content) - len(content.lstrip())
        lines = content[start:].split("\n", HEAD_LINES)[: min(HEAD_LINES, content.count("\n", start))]
        if not lines:
            if is_last and not self._is_live:
                raise InputError("the file is empty")
            return False
        # A live feed may be joined half way through a line.
        if JSON_START.search("\n".join(lines[:2])):
            if lines[0].strip() in ("{", "[", "[{") and not self._is_live:
                raise InputError("this JSON is spread over lines: save it with one whole object on each line")
            self.notation = Notation(missing=[*self._options.missing, *self._usual.missing])
            return True
        first, errors, rows = content.count("\n", 0, start) + 1, [], 0
        for candidate in [separator] if separator else self._separators(lines, check is not None):
            try:
                head = rows_of(first, "\n".join(lines) + "\n", candidate, self._is_live)
                with collected(pass_on=False):
                    layout = self._layout(head, candidate, check)
            except InputError as error:
                errors.append(error)
                rows = max(rows, sum(any(map(str.isdigit, line)) for line in lines))
                continue
            tell_skipped(self._path, "line", layout)
            self.notation = self._notation(candidate)
            self._body = Body(self._path, "line", layout, self.notation, candidate, self._is_live)
            rest = content.split("\n", layout.first_row - 1)[-1]
            self._head = Text(layout.first_row, rest, self._head.faults)
            return True
        if is_last or len(lines) >= HEAD_LINES or (self._is_live and rows > MOST_MISFITS):
            raise errors[0]
        return False

    def _layout(self, head: list[Row], separator: str, check: Check | None) -> Layout:
        filled, notation = [row for row in head if filled_width(row[1])], self._notation(separator)
        if not filled:
            raise InputError("the file is empty")
        try:
            layout = find_layout(filled, notation, "line", False)
        except InputError:
            if not (self._is_live and check):
                raise
            # The last line may be a header that has every name, which needs no row to confirm it.
            layout = replace(Layout.under(filled[-1]), skipped=[number for number, _ in filled[:-1]])
        if check:
            body = Body(self._path, "line", layout, notation, separator, self._is_live)
            check(
                next(body.blocks_of([row for row in head if row[0] >= layout.first_row])),
                notation,
                body.is_annotated,
            )
        return layout

    def _separators(self, lines: Sequence[str], has_check: bool) -> list[str]:
        """The likeliest first. Where there are few lines to go by, a detector can tell which fits."""
        if self._usual.sep and self._usual.sep not in SEPARATORS and self._usual.sep in lines[-1]:
            return [self._usual.sep]
        likeliest = _lone_decimal_commas(lines, has_check) or _sniffed(lines)
        return [*dict.fromkeys([likeliest, *SEPARATORS])] if has_check else [likeliest]

    def _notation(self, separator: str | None) -> Notation:
        missing = [*self._options.missing, *self._usual.missing]
        return Notation(self._options.decimal, missing, separator, self._usual.decimal)


def _whole_lines(
    read: Callable[[int], bytes], encoding: str | None, usual: str | None, is_live: bool
) -> Iterator[Text]:
    """A line that is too long, or not in the encoding, is an error for a file. A live feed goes on."""
    chunk = read(READ_BYTES)
    while len(chunk) < HEAD_BYTES and not re.search(rb"[\r\n]", chunk) and (more := read(HEAD_BYTES)):
        chunk += more
    # Whole lines, so that no character is cut in two.
    encoding = encoding or _encoding_of(chunk[:HEAD_BYTES].rpartition(b"\n")[0] or chunk[:HEAD_BYTES], usual)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("surrogateescape"), True)
    first, rest = 1, ""
    while True:
        content = rest + decoder.decode(chunk, final=not chunk)
        if content and not chunk and not content.endswith("\n"):
            content += "\n"
        end, faults = content.rfind("\n") + 1, {}
        content, rest = content[:end], content[end : end + MAX_LINE + 1]
        if content.find("\n") > MAX_LINE or (len(rest) > MAX_LINE and not is_live):
            faults[first] = f"it is longer than the limit of {MAX_LINE:,} characters"
        if not content.isascii() and UNDECODED.search(content):
            why = f"it is not text in {encoding}: pass --encoding, as in --encoding cp1252"
            faults |= {
                at: why for at, line in enumerate(content.split("\n"), first) if UNDECODED.search(line)
            }
        if faults and not is_live:
            raise InputError("line {}: {}".format(*min(faults.items())))
        if faults:
            lines = enumerate(content.split("\n"), first)
            content = "\n".join("" if at in faults else line for at, line in lines)
        if chunk and not is_live and '"' in content:
            cut = _start_of_unfinished_row(content)
            content, rest = content[:cut], content[cut:] + rest
        if content:
            yield Text(first, content.replace("\ufeff", ""), faults)
            first += count_lines(content.encode())
        if not chunk:
            return
        chunk = read(READ_BYTES)


def count_lines(content: bytes) -> int:
    """Five times as quick as ``bytes.count``."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


def _start_of_unfinished_row(content: str) -> int:
    """A quoted cell may run on into the next read, and so may have those before it in its row."""
    end = len(content)
    for _ in range(MOST_SPANNING_CELLS):
        if (found := OPEN_QUOTE.search(content, end - LONGEST_CELL, end)) is None:
            break
        end = content.rfind("\n", 0, found.end(1)) + 1
    return end


def _encoding_of(head: bytes, usual: str | None) -> str:
    found = chardet.detect(head, include_encodings=("ascii", *UNICODE, usual or "cp1252"))["encoding"]
    if found is None:
        raise InputError("this is not a table: give a text file such as CSV, or .xlsx, .parquet or .npy")
    return (usual or "utf-8") if found == "ascii" else found


def _sniffed(lines: Sequence[str]) -> str:
    """Judged from the later lines, which are the least likely to be titles."""
    filled = [line for line in lines if line.strip()]
    later = filled[len(filled) // 2 :]
    kept = later[-max(1, SNIFFED_CHARACTERS // max(map(len, later))) :]
    sample = ("\n".join(kept) + "\n")[:SNIFFED_CHARACTERS].replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=list(SEPARATORS))
    if not dialect or dialect.delimiter == " ":
        # The spaces may be those of a date, of a unit or of a sensor's name.
        for other in "\t;|,":
            count = min(line.count(other) for line in kept)
            # A comma may mark decimals, but not between words.
            has_header = any(line.count(other) >= count and WORD_AFTER_COMMA.search(line) for line in filled)
            if count and (other != "," or has_header or SPACED_DATE.match(sample)):
                return other
    # A single column has no separator, and a semicolon leaves its decimal commas whole.
    return (dialect and dialect.delimiter) or ";"


def _lone_decimal_commas(lines: Sequence[str], has_check: bool) -> str | None:
    """A column of numbers like 12,5 looks like two of whole numbers. A header or a detector can tell."""
    filled = [line.strip() for line in lines if line.strip()]
    start = next((at for at, line in enumerate(filled) if NUMBER_OR_PAIR.fullmatch(line)), len(filled))
    pairs = [line for line in filled[start:] if "," in line]
    if not pairs or not all(map(NUMBER_OR_PAIR.fullmatch, pairs)) or "," in "".join(filled[:start]):
        return None
    if start:
        warn(f"reading {pairs[0]} as one number, under one name; for two, pass --sep ,")
    elif not has_check:
        raise InputError(
            f"with no header, {pairs[0]!r} may be one number or two: pass --sep ';' for one, --sep , for two"
        )
    return ";"


def _json_block(text: Text, knows: Callable[[str], bool]) -> Iterator[Block]:
    lines, rows, faults = list[int](), list[dict[str, str]](), dict(text.faults)
    for number, line in enumerate(text.content.split("\n"), text.first):
        found: list[dict[str, str]] = []
        try:
            found = _json_rows(_JSON.decode(line), knows) if line.strip() else []
        except (ValueError, RecursionError) as error:
            faults[number] = f"each line must be a whole JSON object ({error})"
        found = [{}] if number in faults else found
        rows += found
        lines += [number] * len(found)
    names = tuple(dict.fromkeys(chain.from_iterable(rows)))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"there are {len(names):,} keys; the limit is {MAX_COLUMNS:,}")
    if rows:
        columns = [pa.array([row.get(name) for row in rows], TEXT) for name in names]
        yield Block(names, np.array(lines), columns, faults)


def _json_rows(message: Any, knows: Callable[[str], bool]) -> list[dict[str, str]]:
    """A nested key goes by its path, as in ``inlet.temp``, whatever else is on its line.

    It goes by its own name inside a mere wrapper, or if that is how a detector ``knows`` it. A list of
    objects, such as Telegraf's ``metrics``, is a row for each.
    """
    if type(message) is list and message and all(type(item) is dict for item in message):
        return [row for item in message for row in _json_rows(item, knows)]
    if type(message) is not dict:
        raise ValueError("it is something else")
    cells: dict[str, str] = {}
    objects, batch, nested = [("", "", message)], [], []
    for path, short_path, fields in objects:
        for name, cell in fields.items():
            if type(cell) is dict:
                is_wrapper = name.casefold() in WRAPPERS
                objects.append((f"{path}{name}.", short_path if is_wrapper else f"{short_path}{name}.", cell))
            elif type(cell) is list and cell and type(cell[0]) is dict:
                batch += _json_rows(cell, knows)
            elif path:
                nested.append((path + name, short_path + name, name, _json_text(cell)))
            else:
                cells[name] = _json_text(cell)
    counts = Counter(name for _, _, name, _ in nested)
    for path, short_path, name, text in nested:
        is_bare = short_path != name and counts[name] == 1 and knows(name) and not knows(short_path)
        key = name if is_bare else short_path
        cells[path if key in cells or (path != key and knows(path)) else key] = text
    if len(cells) > MAX_COLUMNS:
        raise ValueError(f"the limit is {MAX_COLUMNS:,} keys")
    # JSON can spell half of a character, which is no text.
    "".join(chain(cells, cells.values())).encode()
    return [cells | row for row in batch] or [cells]


def _json_text(cell: Any) -> str:
    return "null" if cell is None else str(cell).strip()
