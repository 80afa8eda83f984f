"""Which back end runs a call."""

import functools
import warnings
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

import torch

from .tensors import DPCState, Padded, Work

BACKENDS = ("reference", "cpu", "cuda")

Kernel = Callable[[Padded, Work, DPCState], tuple[torch.Tensor, DPCState]]


def choose(name: str, device: torch.device, needs_grad: bool = False) -> str:
    """The back end that ``name`` means for data on ``device``."""
    if name == "auto":
        fused = device.type == "cpu" or (device.type == "cuda" and _has_triton())
        return device.type if fused and not needs_grad else "reference"
    if name not in BACKENDS:
        raise ValueError(f"backend must be auto or one of {', '.join(BACKENDS)}, not {name!r}")
    if needs_grad and name != "reference":
        raise ValueError(
            f"the {name} back end gives no such gradients: use torch.no_grad() or backend='auto'"
        )
    if name == "cpu" and device.type != "cpu":
        raise ValueError(f"the cpu back end cannot read data on {device}")
    return "reference" if name == "cuda" and not _has_triton() else name


def kernel(name: str) -> Kernel:
    return import_module(f".{name}", __package__).run


@functools.cache
def _has_triton() -> bool:
    release = import_module("triton").__version__.split(".")[:2] if find_spec("triton") else []
    usable = tuple(map(int, release)) >= (3, 6)
    if not usable:
        warnings.warn(
            "Triton 3.6 or later is not installed, so the slow reference back end runs in place of cuda",
            stacklevel=2,
        )
    return usable
