"""Many small tensors to a card in one copy that the host does not wait for."""

from collections.abc import Mapping
from itertools import accumulate

import torch
from torch import Tensor

ALIGNMENT = 16


def uploaded(tensors: Mapping[str, Tensor], device: torch.device) -> dict[str, Tensor]:
    """Each is contiguous. Those that are on the device already stay as they are."""
    found = {
        name: (tensor.detach() if tensor.requires_grad else tensor).contiguous()
        for name, tensor in tensors.items()
    }
    kind = device.type
    away = {name: tensor for name, tensor in found.items() if tensor.device.type != kind}
    if not away:
        return found
    *starts, total = accumulate(
        (-(-tensor.nbytes // ALIGNMENT) * ALIGNMENT for tensor in away.values()), initial=0
    )
    buffer = torch.empty(max(total, ALIGNMENT), dtype=torch.uint8, pin_memory=kind == "cuda")

    def views(memory: Tensor) -> dict[str, Tensor]:
        # One torch call a tensor, since at these sizes the calls cost more than the bytes.
        typed = {dtype: memory.view(dtype) for dtype in {tensor.dtype for tensor in away.values()}}
        return {
            name: typed[tensor.dtype].as_strided(tensor.shape, tensor.stride(), at // tensor.itemsize)
            for at, (name, tensor) in zip(starts, away.items(), strict=True)
        }

    for name, view in views(buffer).items():
        view.copy_(away[name])
    return found | views(buffer.to(device, non_blocking=True))
