"""Finding columns and machines by name, however users spell them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from unicodedata import normalize

from neuroevo.errors import InputError

MAX_COLUMNS = 10_000


def find_columns(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The position of each wanted name: spelt exactly, or else apart from letter case and spaces."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    taken = set(wanted)
    for at, name in enumerate(names):
        exact.setdefault(name, []).append(at)
        # With features `t` and `T`, a table that lacks one must not supply the other twice.
        if name not in taken:
            loose.setdefault(folded(name), []).append(at)
    found = [exact.get(name) or loose.pop(folded(name), []) for name in wanted]
    if missing := [name for name, places in zip(wanted, found, strict=True) if not places]:
        raise InputError(f"there is no column {quoted(missing)}; the columns are {quoted(names)}")
    for name, places in zip(wanted, found, strict=True):
        if len(places) > 1:
            raise InputError(
                f"columns {places[0] + 1} and {places[1] + 1} are both named {name!r}: rename one"
            )
    return [places[0] for places in found]


def find_if_there(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """As ``find_columns``, but empty unless every wanted name is there once."""
    with suppress(InputError):
        return find_columns(names, wanted)
    return []


def listed_columns(words: Sequence[str], names: Sequence[str]) -> list[str]:
    """``a,b`` is two columns, unless one has that name."""
    return [name for word in words for name in ([word] if word in names else word.split(","))]


def default_names(width: int) -> list[str]:
    return [f"x{at}" for at in range(width)]


def folded(name: str) -> str:
    """Home automation exports put a prefix before each sensor's own name."""
    return " ".join(normalize("NFKC", name).split()).casefold().removeprefix("sensor.")


def quoted(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def words_of(name: str) -> list[str]:
    """``machineID`` and ``Machine id`` are both ``["machine", "id"]``."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-zA-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


class Roster:
    """Finds a machine or a sensor: as spelt, or else apart from letter case, spaces and leading zeros."""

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
