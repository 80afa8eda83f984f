"""Checks on the rows that a kernel network is given."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Rows = Tensor | ArrayLike


def is_transformed() -> bool:
    """Whether this runs inside ``torch.func.grad``, ``vmap`` or their like."""
    return torch._C._are_functorch_transforms_active()


def finite_tensor(x: Rows) -> Tensor:
    """``x`` as a tensor with at least one value, all of them finite."""
    if not isinstance(x, Tensor):
        try:
            array = np.asarray(x)
            x = torch.from_numpy(array.astype(np.float32 if array.dtype == np.float32 else np.float64))
        except (TypeError, ValueError) as error:
            raise ValueError(f"x must be an array of numbers: {error}") from error
    if x.numel() == 0:
        raise ValueError(f"x is empty: its shape is {list(x.shape)}")
    # A branch on the values would split a compiled graph, and vmap allows none.
    if not (torch.compiler.is_compiling() or is_transformed()) and not x.isfinite().all():
        where = (~x.isfinite()).nonzero()[0].tolist()
        raise ValueError(f"x{where} is {x[tuple(where)].item()}; every value must be finite")
    return x


def finite_table(x: Rows, features: int | None = None) -> Tensor:
    """``x [..., features]`` as ``[rows, features]``, in float32 or float64."""
    table = finite_tensor(x)
    if table.ndim < 2 or (features is not None and table.shape[-1] != features):
        raise ValueError(f"x must have shape [rows, {features or 'features'}], not {list(table.shape)}")
    table = table.flatten(0, -2)
    return table if table.dtype == torch.float64 else table.float()
