"""Many small tensors to a card in one copy that the host does not wait for."""

from collections.abc import Mapping
from itertools import accumulate

import torch
from torch import Tensor

ALIGNMENT = 16


def uploaded(tensors: Mapping[str, Tensor], device: torch.device) -> dict[str, Tensor]:
    """Each is contiguous. Those that are on the device already stay as they are."""
    found = {name: own.detach().contiguous() for name, own in tensors.items()}
    away = {name: own for name, own in found.items() if own.device.type != device.type}
    if not away:
        return found
    *starts, total = accumulate((-(-own.nbytes // ALIGNMENT) * ALIGNMENT for own in away.values()), initial=0)
    buffer = torch.empty(total, dtype=torch.uint8, pin_memory=device.type == "cuda")

    def views(memory: Tensor) -> dict[str, Tensor]:
        places = zip(starts, away.items(), strict=True)
        return {
            name: memory[at : at + own.nbytes].view(own.dtype).view(own.shape) for at, (name, own) in places
        }

    for name, view in views(buffer).items():
        view.copy_(away[name])
    return found | views(buffer.to(device, non_blocking=True))
