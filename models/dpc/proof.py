"""The CUDA kernels must show on each card that they agree with the CPU's before ``auto`` trusts them."""

import functools
import warnings
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import torch

from .spec import parse
from .tensors import DPCState, Extras, Padded, Work, blank_state, history_size, padded

STEPS, TOLERANCE = 12, 1e-4
# So many neurons do not fit a card's shared memory.
DEEP = 100


@functools.cache
def lacking(on_a_card: bool, general: bool) -> str | None:
    """Names a package that these networks' kernels need, if one is not there."""
    if not general:
        release = import_module("triton").__version__.split(".")[:2] if find_spec("triton") else []
        if tuple(map(int, release)) < (3, 6):
            return "Triton 3.6 or later is not installed"
    if on_a_card and not (find_spec("cuda") and find_spec("cuda.bindings")):
        return "cuda-bindings is not installed"
    return None


@functools.cache
def is_proven(card: torch.device, general: bool = False) -> bool:
    """Says once why not. Plain and general networks take different kernels."""
    try:
        fault = lacking(card.type == "cuda", general) or _disagreement(card, general)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        # A missing compiler, header or library is reported with whichever error the build met.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        needs = "NVRTC" if general else "NVRTC, and for Triton a C compiler and Python.h"
        fault = f"the CUDA kernels, which need {needs}, cannot run ({cause})"
    if fault:
        warnings.warn(f"{fault}, so the CPU kernel is used", stacklevel=2)
    return not fault


def _disagreement(card: torch.device, general: bool) -> str | None:
    """In float32 and with the networks on the host, as a search calls them."""
    from . import cpu, cuda

    parsed = [parse(spec)[0] for spec in _specs(general)]
    networks, extras = padded(parsed, Padded), padded(parsed, Extras) if general else None
    x = torch.arange(4.0 * STEPS).square().sin().reshape(2, STEPS, 2)
    lengths, series = torch.tensor([STEPS, STEPS - 2]), torch.arange(2).expand(len(parsed), 2)
    spans = torch.tensor([[0, 3], [2, 7], [7, STEPS]]).expand(2, -1, -1)
    state = blank_state(networks, 2, x.dtype, history_size(networks, extras))
    # The last call gives y. Adapting, Triton would compile a variant for that which a search has no use for.
    for adapt, segments in ((True, spans), (False, spans), (general, None)):
        work = Work(x, lengths, series, segments, adapt, extras)
        there = work._replace(x=x.to(card), segments=None if segments is None else segments.to(card))
        found, after = cuda.run(networks, there, DPCState(*(tensor.to(card) for tensor in state)))
        expected, state = cpu.run(networks, work, state)
        pairs = zip((expected, *state), (found, *after), strict=True)
        if not all(torch.allclose(ours, theirs.cpu(), TOLERANCE, TOLERANCE) for ours, theirs in pairs):
            return f"the CUDA kernels' results on {card} differ from the CPU's"
    return None


def _specs(general: bool) -> list[dict[str, Any]]:
    """Small networks that learn, and chains that do not."""
    specs = [_learner(rule, m, general) for rule in ("pearson", "product") for m in (3, 5)]
    if not general:
        return [*specs, _chain(["abs"] + ["linear"] * DEEP, 0)]
    hebbian = {"hebb": [0.5, 0.2, -0.3, 0.1], "modulator": "h", "leaks": {"h": 2.0}}
    smooth = ["tanh", "sine", "gaussian", "sigmoid"]
    chains = [_chain(smooth + ["linear"] * more, delay) for more in (0, DEEP) for delay in (0, 2)]
    return [*specs, _learner("hebbian", 4, True) | hebbian, *chains]


def _learner(rule: str, m: int, delayed: bool) -> dict[str, Any]:
    fixed = [("x0", "h", 0.8), ("bias", "h", 0.3), ("h", "y", -0.6), ("x1", "y", 1.0)]
    synapses: list[dict[str, Any]] = [{"from": a, "to": b, "weight": weight} for a, b, weight in fixed]
    synapses += [
        {"from": "x1", "to": "h", "plastic": True},
        {"from": "h", "to": "y", "plastic": True, "delay": int(delayed)},
    ]
    return _spec({"h": "abs"}, synapses) | {"correlation": rule, "m": m}


def _chain(activations: list[str], delay: int) -> dict[str, Any]:
    neurons = {f"h{at}": name for at, name in enumerate(activations)}
    synapses = [{"from": a, "to": b, "weight": 0.99} for a, b in pairwise(["x0", *neurons, "y"])]
    return _spec(neurons, [*synapses, {"from": "x1", "to": "y", "weight": -0.5, "delay": delay}])


def _spec(neurons: dict[str, str], synapses: list[dict[str, Any]]) -> dict[str, Any]:
    rule = {"correlation": "pearson", "beta": 0.5, "tau": 4, "m": 2}
    return {"inputs": 2, "neurons": neurons, "synapses": synapses} | rule
