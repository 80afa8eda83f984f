"""How we call numba. No function holds the GIL, and none uses fast-math."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_COMMON = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: F) -> F:
    """Callable from Python, and cached on disk. Numba notices edits to the function's own file only."""
    return cast(F, numba.njit(function, cache=True, **_COMMON))


def internal(function: F) -> F:
    """Callable from compiled code only, which is quicker to compile."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, **_COMMON))


def hot(function: F) -> F:
    """Internal, and neither allocates nor returns an array. Without reference counts it is quicker."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, _nrt=False, **_COMMON))


def inlined(function: F) -> F:
    return cast(F, numba.njit(function, no_cpython_wrapper=True, _nrt=False, forceinline=True, **_COMMON))
