"""The ``device`` setting."""

import torch

from neuroevo.errors import InputError


def resolve_device(name: str) -> torch.device:
    """``auto`` is CUDA where there is a card, and the CPU elsewhere."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (name == "cuda" or index.isdecimal())):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"device={name}, but torch sees {torch.cuda.device_count()} CUDA cards")
    return torch.device(name)
