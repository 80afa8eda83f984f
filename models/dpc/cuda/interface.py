"""What Python and the C++ in ``source/`` must agree on: compiler options, and the layout of ``Call``."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .. import constants

SOURCE = Path(__file__).with_name("source")
KERNELS = ("assemble", "spread", "stepwise", "join")
# A block is one warp. A thread of `spread` takes several steps at once, and a window keeps so many sums.
BLOCK, STEPS_AT_ONCE, SUMS = 32, 4, 7
# The int32 values that hold one of each struct.
STRUCT_INTS = {"Header": 6, "Word": 4, "Tap": 2}

_ELEMENTS = {"int": torch.int32, "Index": torch.int64, "double": torch.float64, "unsigned char": torch.uint8}
_FIELD = re.compile(r"^ +(?:const )?(?P<type>\w[\w ]*?)(?P<pointer>\*?) (?P<name>\w+);$", re.MULTILINE)


def options(dtype: torch.dtype) -> list[str]:
    macros = {
        "REAL": {torch.float32: "float", torch.float64: "double"}[dtype],
        "BLOCK": BLOCK,
        "STEPS_AT_ONCE": STEPS_AT_ONCE,
        "SUMS": SUMS,
        "PAD": f"({constants.PAD})",
        "FLAT": constants.FLAT,
        **{name.upper(): code for code, name in enumerate(constants.ACTIVATIONS)},
        **{f"{name.upper()}_INTS": ints for name, ints in STRUCT_INTS.items()},
    }
    return ["-std=c++17", *(f"-D{name}={value}" for name, value in macros.items())]


@functools.cache
def layout(dtype: torch.dtype) -> dict[str, tuple[int, torch.dtype | None]]:
    """Each field's place in ``Call``, and what it points to, or None for a number."""
    body = (SOURCE / "call.h").read_text("utf-8").partition("struct Call {")[2].partition("};")[0]
    elements = _ELEMENTS | dict.fromkeys(STRUCT_INTS, torch.int32) | {"Real": dtype}
    return {
        field["name"]: (place, elements[field["type"]] if field["pointer"] else None)
        for place, field in enumerate(_FIELD.finditer(body))
    }


def packed(fields: Mapping[str, Tensor | int], x: Tensor, onto: np.ndarray | None = None) -> np.ndarray:
    """A ``Call`` on the series ``x``. Fields that are not given are 0, or as in ``onto``.

    It holds bare addresses, so the tensors must outlive the launch.
    """
    places = layout(x.dtype)
    call, device = np.zeros(len(places), np.int64) if onto is None else onto.copy(), x.device
    for name, value in fields.items():
        place, element = places[name]
        if isinstance(value, Tensor):
            # A wrong address would end all work on the card, with no word of why.
            if value.dtype != element or value.device != device or not (value is x or value.is_contiguous()):
                raise TypeError(f"{name} must be contiguous {element} on {device}")
            value = value.data_ptr()
        call[place] = value
    return call
