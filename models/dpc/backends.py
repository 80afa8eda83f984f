"""Which back end runs a call."""

import functools
import warnings
from collections.abc import Callable
from importlib import import_module

import torch

from neuroevo._runtime.device import resolve_device

from .cuda.costs import Job, favours_a_card
from .proof import is_proven, lacking
from .tensors import DPCState, Padded, Work, moved

BACKENDS = ("reference", "cpu", "cuda")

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
    return out.to(work.x.device), DPCState(*(tensor.to(work.x.device) for tensor in after))


def device_for(name: str, networks: int, job: Job | None = None) -> torch.device:
    """For a search of so many. With ``auto``, a card must be worth it, and its kernels proven."""
    job = job or Job()
    if name != "auto":
        return resolve_device(name)
    is_worth_it = favours_a_card(networks, job, torch.get_num_threads())
    return proven_device(job.general) if is_worth_it else torch.device("cpu")


def proven_device(general: bool) -> torch.device:
    """A card, if there is one that passes its proof."""
    device = resolve_device("auto")
    return device if choose("auto", device, general=general) == "cuda" else torch.device("cpu")


@functools.cache
def _warn_of(lack: str) -> None:
    warnings.warn(f"{lack}, so the slow reference back end runs in place of cuda", stacklevel=2)
