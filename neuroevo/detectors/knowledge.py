"""What an engineer already knows of the channels, from settings as users write them."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import Knowledge
from neuroevo.errors import InputError, require_one_of
from neuroevo.tables.frames import as_pandas
from neuroevo.tables.names import find_columns

SIGNS = {"high": 1.0, "low": -1.0, "both": 0.0}


class Known(NamedTuple):
    """The settings of those names, checked, and as a file holds them."""

    causes: list[str]
    direction: dict[str, str]
    limits: dict[str, tuple[float | None, float | None]]
    least_deviation: dict[str, float]
    exclude: list[tuple[str, str]]

    @classmethod
    def of(cls, causes: Any, direction: Any, limits: Any, least_deviation: Any, exclude: Any) -> "Known":
        if not isinstance(causes, Sequence | np.ndarray | set | None):
            raise InputError(f'causes must be a list of columns, such as ["wind"], not {causes!r}')
        directions = _by_column("direction", direction, '"low"')
        for name, side in directions.items():
            require_one_of(f"the direction of {name!r}", side, list(SIGNS))
        return cls(
            [causes] if isinstance(causes, str) else [*map(str, () if causes is None else causes)],
            directions,
            {name: _limits(name, pair) for name, pair in _by_column("limits", limits, "(None, 90)").items()},
            {
                name: _size(name, size)
                for name, size in _by_column("least_deviation", least_deviation, "0.5").items()
            },
            _periods(exclude),
        )

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value}

    def cause_places(self, features: Sequence[str]) -> tuple[int, ...]:
        places = _places("causes", self.causes, features)
        if judged := set(places) & {
            *_places("direction", [*self.direction, *self.least_deviation], features)
        }:
            raise InputError(
                f"{features[judged.pop()]!r} is a cause, so it takes no direction or least deviation"
            )
        return tuple(sorted(set(places)))

    def for_tracker(self, features: Sequence[str]) -> Knowledge | None:
        if not (self.direction or self.limits or self.least_deviation):
            return None
        found = Knowledge.blank(len(features))
        found.sign[_places("direction", self.direction, features)] = [
            SIGNS[side] for side in self.direction.values()
        ]
        found.least_deviation[_places("least_deviation", self.least_deviation, features)] = [
            *self.least_deviation.values()
        ]
        for at, (lowest, highest) in zip(
            _places("limits", self.limits, features), self.limits.values(), strict=True
        ):
            found.lowest[at] = -np.inf if lowest is None else lowest
            found.highest[at] = np.inf if highest is None else highest
        return found

    def described(self) -> list[str]:
        lines = [f"{name} is a cause" for name in self.causes]
        lines += [
            f"{name} matters only when {side}" for name, side in self.direction.items() if side != "both"
        ]
        for name, pair in self.limits.items():
            sides = zip(("at least", "at most"), pair, strict=True)
            lines += [f"{name} must be {words} {limit:g}" for words, limit in sides if limit is not None]
        lines += [f"{name} must be off by {size:g} or more" for name, size in self.least_deviation.items()]
        return lines + [f"{start} to {end} is not learnt" for start, end in self.exclude]


def _places(setting: str, names: Sequence[str] | Mapping[str, Any], features: Sequence[str]) -> list[int]:
    try:
        return list(find_columns(list(features), list(names)))
    except InputError as error:
        raise InputError(f"{setting} must name columns that the detector reads: {error}") from error


def _by_column(setting: str, given: Any, example: str) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(
            f'{setting} must map columns to values, such as {{"power": {example}}}, not {given!r}'
        )
    return {str(name): value for name, value in (given or {}).items()}


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def _limits(name: str, pair: Any) -> tuple[float | None, float | None]:
    is_pair = (
        isinstance(pair, Sequence) and len(pair) == 2 and all(end is None or _is_number(end) for end in pair)
    )
    if not is_pair or (None not in pair and pair[0] > pair[1]):
        raise InputError(f"the limits of {name!r} must be the lowest and the highest, or None, not {pair!r}")
    lowest, highest = (None if end is None or math.isinf(end) else float(end) for end in pair)
    return lowest, highest


def _size(name: str, size: Any) -> float:
    if not (_is_number(size) and 0 <= size < math.inf):
        raise InputError(f"the least deviation of {name!r} must be a number of 0 or more, not {size!r}")
    return float(size)


def _periods(given: Any) -> list[tuple[str, str]]:
    given = as_pandas(given)
    try:
        pairs = (
            given[["start", "end"]].to_numpy() if hasattr(given, "iloc") else () if given is None else given
        )
        if any(isinstance(pair, str) for pair in pairs):
            raise ValueError("each is a pair")
        return [(str(start), str(end)) for start, end in pairs]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"exclude must be pairs of a start and an end, or have those columns: {error}"
        ) from error
