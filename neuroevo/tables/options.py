"""What the user can say about a file's format and columns, where the file alone leaves it open."""

import argparse
from dataclasses import dataclass, field, fields
from typing import Self

from neuroevo.errors import InputError, require_one_of

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass
class ReadOptions:
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    missing: list[str] = field(default_factory=list)
    tag: list[str] = field(default_factory=list)
    value: str | None = None

    def __post_init__(self) -> None:
        if self.sep is not None:
            self.sep = SEPARATOR_NAMES.get(self.sep, self.sep)
            if len(self.sep) != 1 or self.sep in '"\r\n':
                raise InputError(f"sep must be one character, tab or space, not {self.sep!r}")
        if self.decimal is not None:
            require_one_of("decimal", self.decimal, (".", ","))
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"encoding must be one such as cp1251, not {self.encoding!r}") from None

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Self:
        given = vars(arguments)
        return cls(**{option.name: given[option.name] for option in fields(cls) if option.name in given})


@dataclass
class ColumnOptions:
    time: str | None = None
    label: str | None = None
    use: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    context: str | None = None

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> Self:
        given = vars(arguments)
        return cls(given["time"], given.get("label"), given["use"], given["ignore"], given["context"])


def add_read_options(parser: argparse.ArgumentParser, sheets: bool = True) -> None:
    group = parser.add_argument_group("reading, where the defaults do not fit")
    group.add_argument("--sep", metavar="CHAR", help="the separator: a character, tab or space")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--encoding", metavar="NAME", help="for text other than UTF-8, UTF-16 or Windows-1252")
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="another spelling of a missing value, such as -999; may be repeated",
    )
    group.add_argument(
        "--tag",
        action="append",
        default=[],
        metavar="COLUMN",
        help="in a long table, the column that names each reading's sensor; may be repeated",
    )
    group.add_argument("--value", metavar="COLUMN", help="in a long table, the column of readings")
    if sheets:
        group.add_argument(
            "--sheet", metavar="NAME", help="the Excel sheet (default: the first that is visible)"
        )
