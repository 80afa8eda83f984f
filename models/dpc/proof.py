"""The CUDA kernel must show on each card that it agrees with the CPU's before ``auto`` trusts it."""

import functools
import warnings
from importlib import import_module
from importlib.util import find_spec

import torch

from .spec import parse
from .tensors import Extras, Padded, Work, blank_state, history_size, moved, padded

STEPS, TOLERANCE = 12, 1e-4


@functools.cache
def has_triton() -> bool:
    release = import_module("triton").__version__.split(".")[:2] if find_spec("triton") else []
    return tuple(map(int, release)) >= (3, 6)


@functools.cache
def is_proven(card: torch.device, general: bool = False) -> bool:
    """Says once why not. General networks have a kernel of their own."""
    try:
        fault = _disagreement(card, general) if has_triton() else "Triton 3.6 or later is not installed"
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        # Triton reports a missing compiler or header with whichever error its build met.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        fault = f"Triton, which needs a C compiler and Python.h, cannot run the CUDA kernel ({cause})"
    if fault:
        warnings.warn(f"{fault}, so the CPU kernel is used", stacklevel=2)
    return not fault


def _disagreement(card: torch.device, general: bool) -> str | None:
    """On what a search launches: peaks in float32, adapting and then frozen."""
    from . import cpu, cuda

    parsed = [parse(_spec(rule, m, general))[0] for rule in ("pearson", "product") for m in (3, 5)]
    networks, extras = padded(parsed, Padded), padded(parsed, Extras) if general else None
    x = torch.arange(4.0 * STEPS).square().sin().reshape(2, STEPS, 2)
    segments = torch.tensor([[0, 3], [2, 7], [7, STEPS]]).expand(2, -1, -1)
    work = Work(x, torch.tensor([STEPS, STEPS - 2]), torch.arange(2).expand(4, 2), segments, True, extras)
    state = blank_state(networks, 2, x.dtype, history_size(networks, extras))
    for adapt in (True, False):
        call = networks, work._replace(adapt=adapt), state
        (expected, state), (found, after) = cpu.run(*call), cuda.run(*moved(*call, card))
        pairs = zip((expected, *state), (found, *after), strict=True)
        if not all(torch.allclose(ours, theirs.cpu(), TOLERANCE, TOLERANCE) for ours, theirs in pairs):
            return f"the CUDA kernel's results on {card} differ from the CPU's"
    return None


def _spec(rule: str, m: int, general: bool) -> dict[str, object]:
    fixed = [("x0", "h", 0.8), ("bias", "h", 0.3), ("h", "y", -0.6), ("x1", "y", 1.0)]
    synapses: list[dict[str, object]] = [{"from": a, "to": b, "weight": weight} for a, b, weight in fixed]
    synapses += [
        {"from": "x1", "to": "h", "plastic": True},
        {"from": "h", "to": "y", "plastic": True, "delay": int(general)},
    ]
    return {
        "inputs": 2,
        "neurons": {"h": "abs"},
        "synapses": synapses,
        "correlation": rule,
        "beta": 0.5,
        "tau": 4,
        "m": m,
    }
