"""Keeping τ finite and at least 1, wherever an optimiser has taken it."""

import math

import torch
from torch import Tensor, nn


def is_captured() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def project(tau: Tensor) -> bool:
    """Moves a parameter that has left the range back to its edge. Says whether it is surely within."""
    if is_captured() or torch._C._are_functorch_transforms_active():
        return False
    # A card is not asked, as the host would have to wait for it.
    if tau.is_cpu and tau.numel():
        least, most = tau.detach().aminmax()
        if least.item() >= 1 and most.item() < math.inf:
            return True
    # Any other tensor is the caller's own, as under functional_call.
    if not isinstance(tau, nn.Parameter) or tau.is_inference():
        return False
    # By way of data, so that a graph that has saved it can still run backwards.
    tau.data.copy_(_clamped(tau.data))
    return True


def valid(tau: Tensor) -> Tensor:
    """Gradients pass a clamped value unchanged, so that it can come back inside."""
    if project(tau):
        return tau
    return _clamped(tau.detach()) + torch.where(tau.isfinite(), tau - tau.detach(), 0)


def _clamped(tau: Tensor) -> Tensor:
    # Finite in a call of float32 too.
    largest = min(torch.finfo(tau.dtype).max, torch.finfo(torch.float32).max)
    return tau.nan_to_num(nan=1.0, posinf=largest).clamp(min=1)
