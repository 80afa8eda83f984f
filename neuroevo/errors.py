"""The error for input that the user can mend, and the checks that raise it."""

from collections.abc import Collection


class InputError(ValueError):
    """A setting, file or array that cannot be used. The commands print it without a traceback."""


def require_between(name: str, value: float, low: float, high: float = float("inf")) -> None:
    if not low <= value <= high:
        allowed = f"at least {low}" if high == float("inf") else f"between {low} and {high}"
        raise InputError(f"{name} must be {allowed}, not {value}")


def require_one_of(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
