"""The parts of a model that are nothing but arrays, and the checks that let compiled code index them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from neuroevo.errors import InputError

LONGEST_SPAN = 40_000
LARGEST = 1e300


@dataclass(frozen=True, eq=False)
class StoredArrays:
    """Each field is an array with a row for each channel. Whole numbers count rows, up to LONGEST_SPAN."""

    def layout(self) -> dict[str, tuple[type, tuple[int, ...]]]:
        """Each field's type, and its shape after the first axis."""
        raise NotImplementedError

    def check(self) -> None:
        """Whatever else scores rely on."""

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, prefix: str, arrays: Mapping[str, np.ndarray], channels: int) -> Self:
        part = cls(**{field.name: arrays[f"{prefix}.{field.name}"].copy() for field in fields(cls)})
        for name, (kind, shape) in part.layout().items():
            require_array(f"{prefix}.{name}", getattr(part, name), kind, (channels, *shape))
        part.check()
        return part


def require_array(name: str, array: np.ndarray, kind: type, shape: tuple[int, ...]) -> None:
    if array.shape != shape or array.size == 0 or array.dtype != kind:
        raise InputError(
            f"{name} must be {kind.__name__} {list(shape)}, not {array.dtype} {list(array.shape)}"
        )
    low, high = (0, LONGEST_SPAN) if kind is np.int64 else (-LARGEST, LARGEST)
    if not low <= float(array.min()) <= float(array.max()) <= high:
        raise InputError(f"{name} must hold numbers from {low:g} to {high:g}")


def require_positive(**arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        if not (array > 0).all():
            raise InputError(f"{name} must be above 0")


def record_type(*names: str) -> np.dtype:
    """Named numbers for compiled code. All are float64, so a file or a state holds them as a plain table."""
    return np.dtype([(name, np.float64) for name in names])


def width_of(kind: np.dtype) -> int:
    return len(kind.names or ())


def as_records(table: np.ndarray, kind: np.dtype) -> np.ndarray:
    """A view of a table whose last axis is the fields."""
    return table.view(kind)[..., 0]


def as_table(records: np.ndarray) -> np.ndarray:
    return records[..., None].view(np.float64)
