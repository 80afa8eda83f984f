"""The ``device`` setting."""

import platform
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from neuroevo.errors import InputError

if TYPE_CHECKING:
    import torch


def check_device(name: str) -> None:
    """Its spelling, which needs no torch."""
    if str(name).startswith("mps"):
        raise InputError("device=mps cannot be used, as it has no float64 for weights and windows: use cpu")
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name)):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")


def resolve_device(name: str) -> "torch.device":
    """``auto`` is CUDA where there is a card, and the CPU elsewhere."""
    import torch

    check_device(name)
    if name == "auto":
        if torch.cuda.is_available() and (fault := _fault(torch.device("cuda"))):
            warnings.warn(f"{fault}, so the CPU is used", stacklevel=2)
            return torch.device("cpu")
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = str(name).partition(":")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"device={name}, but torch sees {torch.cuda.device_count()} CUDA cards")
    if kind == "cuda" and (fault := _fault(torch.device(name))):
        raise InputError(f"{fault}: free it, name another, or set device=cpu")
    return torch.device(name)


def _fault(card: "torch.device") -> str | None:
    """Torch reports a card that has no room for its context as a plain error, at the first use."""
    import torch

    try:
        torch.zeros(1, device=card)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return (
            f"the card {card} is full"
            if "out of memory" in cause
            else f"the card {card} cannot be used ({cause})"
        )
    return None


def hardware_name(device: "torch.device") -> str:
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    return next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
