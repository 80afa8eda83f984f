"""How we call numba. No function holds the GIL, and none uses fast-math."""

import functools
import hashlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.types import unliteral

F = TypeVar("F", bound=Callable[..., Any])
# One element of a structured array. NumPy's stubs would take each of its fields for an array.
Record = Any

# Numba's type stubs leave out some options that its compiler takes.
_njit: Any = functools.partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


@functools.cache
def _digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:8]


def compiled(function: F, **options: Any) -> F:
    """Callable from Python, and cached on disk."""
    # Numba notices edits to the function's own file only, and would keep its callees' old code.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return cast(F, _njit(function, cache=True, **options))
    except RuntimeError:
        warnings.warn(
            "neither the install nor the home folder can be written to, so every process compiles its "
            "kernels again: set NUMBA_CACHE_DIR to a folder that can",
            stacklevel=1,
        )
        return cast(F, _njit(function, **options))


def lean(function: F) -> F:
    """Compiled, and neither allocates nor returns an array. Without reference counts it is quicker."""
    return compiled(function, _nrt=False)


def of_fixed_types(function: F) -> F:
    """Lean, for a caller that always passes the same types: only those of the first call are looked at.

    With many arrays, finding their types takes longer than a short call itself.
    """
    dispatcher: Any = lean(function)
    entry = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal entry
        entry = entry or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    return cast(F, call)


def internal(function: F) -> F:
    """Callable from compiled code only, which is quicker to compile."""
    return _called_inside(function)


def hot(function: F) -> F:
    """Internal, and lean."""
    return _called_inside(function, _nrt=False)


def inlined(function: F) -> F:
    return _called_inside(function, _nrt=False, forceinline=True)


def _called_inside(function: F, **options: Any) -> F:
    """Numba would compile it again for each constant that it is called with."""
    dispatcher = _njit(function, no_cpython_wrapper=True, **options)
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: template(tuple(map(unliteral, given)), named)
    return cast(F, dispatcher)


def is_cached(function: Any) -> bool:
    """Whether any process has compiled a ``compiled`` function, or none could leave it for another."""
    folder = function.stats.cache_path
    return not folder or any(Path(folder).glob(f"*.{function.__qualname__}-*.nbi"))
