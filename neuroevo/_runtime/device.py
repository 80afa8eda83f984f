"""The ``device`` setting."""

import platform
import re
from pathlib import Path
from typing import TYPE_CHECKING

from neuroevo.errors import InputError

if TYPE_CHECKING:
    import torch


def check_device(name: str) -> None:
    """Its spelling, which needs no torch."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name)):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")


def resolve_device(name: str) -> "torch.device":
    """``auto`` is CUDA where there is a card, and the CPU elsewhere."""
    import torch

    check_device(name)
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = str(name).partition(":")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"device={name}, but torch sees {torch.cuda.device_count()} CUDA cards")
    return torch.device(name)


def hardware_name(device: "torch.device") -> str:
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    return next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
