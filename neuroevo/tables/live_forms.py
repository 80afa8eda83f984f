"""Where a live line keeps its time and its readings, going by names alone."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns
from neuroevo.tables.matching import find_time
from neuroevo.tables.names import find_columns, listed_columns
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.tags import Long, is_tag, is_value

# What messages call their time, where a table would spell it out.
BRIEF_TIMES = [["ts"], ["_time"]]


class Form(NamedTuple):
    """Positions in the line. ``features`` maps each of the detector's that has a cell of its own to that."""

    features: dict[int, int]
    time: list[int]
    long: Long | None = None

    @property
    def key(self) -> str:
        """The name of the first column of output."""
        return "time" if self.time else "row"


def form_of(
    names: Sequence[str], columns: Columns, options: ReadOptions, by: str | None, may_lack: bool
) -> Form:
    """Unless it ``may_lack`` some, a line that is not long must have every feature."""
    features = {at: found[0] for at, name in enumerate(columns.features) if (found := _places(names, [name]))}
    is_told = options.tag or options.value
    long = (
        _long(names, columns, options, by, not features)
        if is_told or len(features) < len(columns.features)
        else None
    )
    if long:
        features = {feature: at for feature, at in features.items() if at not in (*long.tags, long.value)}
    elif not may_lack:
        features = dict(enumerate(find_columns(names, columns.features)))
    taken = [*features.values(), *_places(names, [by] if by else [])]
    return Form(
        features, find_time(names, taken, columns.clock) or find_time(names, taken, *BRIEF_TIMES), long
    )


def _long(
    names: Sequence[str], columns: Columns, options: ReadOptions, by: str | None, may_guess: bool
) -> Long | None:
    tags = find_columns(names, listed_columns(options.tag, names)) or _places(names, columns.long[:-1])
    values = find_columns(names, [options.value] if options.value else []) or _places(
        names, columns.long[-1:]
    )
    if may_guess or options.tag or options.value:
        rest = [at for at in range(len(names)) if at not in _places(names, [by] if by else [])]
        values = values or [at for at in rest if is_value(names[at])]
        tags = tags or [at for at in rest if is_tag(names[at]) and at not in values][:1]
    return Long(tags, values[0]) if tags and len(values) == 1 else None


def _places(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    with suppress(InputError):
        return find_columns(names, wanted)
    return []
