"""Which back end runs a call."""

import functools
import warnings
from collections.abc import Callable
from importlib import import_module

import torch

from neuroevo._runtime.device import resolve_device

from .proof import is_proven, lacking
from .tensors import DPCState, Padded, Work, moved

BACKENDS = ("reference", "cpu", "cuda")
# A network's series is one chain of steps, so with fewer a card is mostly idle. It is reasoned, not measured.
FEWEST_FOR_A_CARD = 2048

Kernel = Callable[[Padded, Work, DPCState], tuple[torch.Tensor, DPCState]]


def choose(name: str, device: torch.device, needs_grad: bool = False, general: bool = False) -> str:
    """The back end that ``name`` means for data on ``device``."""
    if name == "auto":
        if needs_grad or device.type not in ("cpu", "cuda"):
            return "reference"
        return "cuda" if device.type == "cuda" and is_proven(device, general) else "cpu"
    if name not in BACKENDS:
        raise ValueError(f"backend must be auto or one of {', '.join(BACKENDS)}, not {name!r}")
    if needs_grad and name != "reference":
        raise ValueError(
            f"the {name} back end gives no such gradients: use torch.no_grad() or backend='auto'"
        )
    if name == "cpu" and device.type != "cpu":
        raise ValueError(f"the cpu back end cannot read data on {device}")
    if name == "cuda" and (lack := lacking(device.type == "cuda", general)):
        _warn_of(lack)
        return "reference"
    return name


def kernel(name: str) -> Kernel:
    return _by_way_of_the_cpu if name == "cpu" else import_module(f".{name}", __package__).run


def _by_way_of_the_cpu(networks: Padded, work: Work, state: DPCState) -> tuple[torch.Tensor, DPCState]:
    """It also stands in for a card's kernel that has failed its proof."""
    from . import cpu

    if work.x.is_cpu:
        return cpu.run(networks, work, state)
    out, after = cpu.run(*moved(networks, work, state, torch.device("cpu")))
    return out.to(work.x.device), DPCState(*(own.to(work.x.device) for own in after))


def device_for(name: str, networks: int) -> torch.device:
    """For a search of so many. With ``auto``, a card must be worth it, and its kernel proven."""
    if name == "auto" and networks < FEWEST_FOR_A_CARD:
        return torch.device("cpu")
    device = resolve_device(name)
    return torch.device("cpu") if name == "auto" and choose("auto", device) == "cpu" else device


@functools.cache
def _warn_of(lack: str) -> None:
    warnings.warn(f"{lack}, so the slow reference back end runs in place of cuda", stacklevel=2)
