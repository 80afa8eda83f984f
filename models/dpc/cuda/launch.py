"""One call on one card: a launch for each kernel and size of network, side by side."""

import functools
import os
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..tensors import DPCState, Padded, Work
from . import planning
from .fields import fields_of
from .interface import BLOCK, layout, packed
from .planning import SHARED_BYTES, Group

# Triton's switch for its interpreter also lets the C++ kernels run on the CPU.
EMULATED = os.environ.get("TRITON_INTERPRET") == "1"
# About twice the threads that a large card holds at once.
WANTED_THREADS = 2**18
# A launch that would pass either of these gives each thread several items in turn.
MOST_BLOCKS, SCRATCH_BYTES = 2**16, 2**28


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    """With the networks, extras, lengths and series on the host, the call never waits for the card."""
    plan = planning.plan(networks, work, WANTED_THREADS)
    fields, device = fields_of(networks, work, state, plan), work.x.device
    x, known = fields["x"], layout(work.x.dtype)
    call = packed({name: value for name, value in fields.items() if name in known}, x)
    with torch.cuda.device(device if device.type == "cuda" else -1):
        if len(plan.programs):
            _start("assemble", x, call, {"items": fields["programs"], "item_count": len(plan.programs)})
        _side_by_side(plan.groups, lambda group: _start_group(group, fields, call), device)
        if work.segments is not None and fields["peaks"].numel():
            _start("join", x, call, {"item_count": fields["peaks"].numel()})
    out = fields["out" if work.segments is None else "peaks"]
    if work.extras and work.segments is None:
        out = out.unflatten(2, (x.shape[1], work.outputs))
    steps = fields["steps"] + fields["lengths"][fields["series"]] if work.adapt else fields["steps"]
    return out, DPCState(fields["plastic_weights"], fields["history"], steps)


def _start_group(group: Group, fields: Mapping[str, Any], call: np.ndarray) -> None:
    if group.kernel == "adapting":
        from . import adapting

        adapting.launch(fields, group)
        return
    cells = fields["cells"][group.cells]
    arguments = {
        "items": cells,
        "item_count": len(cells),
        "lanes": group.lanes,
        "block_bytes": group.block_bytes,
    }
    arguments |= {f"most_{name}": most for name, most in group.needs._asdict().items()}
    _start(group.kernel, fields["x"], call, arguments)


def _start(kernel: str, x: Tensor, call: np.ndarray, arguments: dict[str, Any]) -> None:
    """A C++ kernel, on the current stream. A workspace too large for shared memory goes to global memory."""
    blocks = min(-(-arguments["item_count"] * arguments.get("lanes", 1) // BLOCK), MOST_BLOCKS)
    shared_bytes = arguments.get("block_bytes", 0)
    if shared_bytes > SHARED_BYTES:
        blocks = min(blocks, max(SCRATCH_BYTES // shared_bytes, 1))
        # Torch gives this memory again only to later work on the same stream.
        arguments, shared_bytes = (
            arguments | {"scratch": x.new_empty(blocks * shared_bytes, dtype=torch.uint8)},
            0,
        )
    _runner(x.device).launch(kernel, x.dtype, x.device, blocks, shared_bytes, packed(arguments, x, call))


def _runner(device: torch.device) -> Any:
    return import_module(".driver" if device.type == "cuda" else ".emulation", __package__)


def _side_by_side(groups: list[Group], start: Callable[[Group], None], device: torch.device) -> None:
    """A launch that goes a step at a time is slow however few its cells, so none queues behind another."""
    apart = sum(group.kernel != "spread" for group in groups[:-1]) if device.type == "cuda" else 0
    sides = [_side_stream(device, index) for index in range(apart)]
    for side, group in zip(sides, groups, strict=False):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            start(group)
    for group in groups[apart:]:
        start(group)
    # This also keeps torch from reusing the arguments' memory while a side stream reads it.
    for side in sides:
        torch.cuda.current_stream().wait_stream(side)


@functools.cache
def _side_stream(device: torch.device, index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
