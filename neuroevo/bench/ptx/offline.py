"""Compiling for a card that is not there. This replaces Triton's driver, so it needs a process of its own."""

import json
import sys
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget

from neuroevo.models.dpc.cuda import adapting, launch, planning
from neuroevo.models.dpc.cuda.fields import fields_of
from neuroevo.models.dpc.cuda.interface import BLOCK
from neuroevo.models.dpc.cuda.kernel import step_cells
from neuroevo.models.dpc.spec import parse
from neuroevo.models.dpc.tensors import DPCState, Padded, Work, blank_state, padded


class AbsentCard:
    """As much of a driver as Triton needs to compile. The architecture serves as the device's number."""

    def __init__(self, architecture: int) -> None:
        self.architecture = architecture

    def get_current_device(self) -> int:
        return self.architecture

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self.architecture, BLOCK)


def compile_call(networks: Padded, work: Work, state: DPCState, architecture: int) -> list[Any]:
    """The Triton kernels that this call would launch, by the same path as a launch."""
    triton.runtime.driver.set_active(AbsentCard(architecture))
    plan = planning.plan(networks, work, launch.WANTED_THREADS)
    fields = fields_of(networks, work, state, plan)
    groups = [group for group in plan.groups if group.kernel == "adapting"]
    return [step_cells.warmup(grid=(1,), **adapting.arguments(fields, group)) for group in groups]


def _compile_for_search(spec: dict[str, Any], dtype: str, architectures: list[int]) -> None:
    network = padded([parse(spec)[0]], Padded)
    x = torch.zeros(1, 1, spec["inputs"], dtype=getattr(torch, dtype))
    work = Work(x, torch.tensor([1]), torch.tensor([[0]]), torch.tensor([[[0, 1]]]), adapt=True)
    for architecture in architectures:
        compile_call(network, work, blank_state(network, 1, x.dtype), architecture)


if __name__ == "__main__":
    _compile_for_search(**json.load(sys.stdin))
