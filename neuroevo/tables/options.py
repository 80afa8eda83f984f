"""What the user can say about a file's format and columns, where the file alone leaves it open."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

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
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.sep is not None:
            self.sep = SEPARATOR_NAMES.get(self.sep, self.sep)
            if len(self.sep) != 1 or self.sep in '"\r\n':
                raise InputError(f"sep must be one character, tab or space, not {self.sep!r}")
        if self.decimal is not None:
            require_one_of("decimal", self.decimal, (".", ","))
        require_one_of("day_first", self.day_first, (None, True, False))
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"encoding must be one such as cp1251, not {self.encoding!r}") from None

    @property
    def missing_codes(self) -> list[float]:
        """The spellings of a missing value that are numbers, such as -999."""
        words = (word.strip().replace(",", ".") for word in self.missing)
        return [float(word) for word in words if re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?", word)]

    def to_fields(self) -> dict[str, Any]:
        """Only what was given."""
        given = {option.name: getattr(self, option.name) for option in fields(ReadOptions)}
        return {name: value for name, value in given.items() if value not in (None, [])}

    @classmethod
    def from_fields(cls, given: Mapping[str, Any]) -> Self:
        lists = {name: [*map(str, dict(given).get(name, ()))] for name in ("missing", "tag")}
        return cls(**{**given, **lists})


@dataclass
class ColumnOptions:
    time: str | None = None
    label: str | None = None
    use: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    context: str | None = None
