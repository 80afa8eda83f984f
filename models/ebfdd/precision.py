"""Staying out of autocast."""

import torch
from torch import Tensor


def full_precision(like: Tensor) -> torch.autocast:
    """A triangular solve has no half-precision form, and distances would overflow.

    Training needs it too, since autocast would go on using its first copy of an encoder's weights.
    """
    return torch.autocast(like.device.type, enabled=False)
