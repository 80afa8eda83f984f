"""Sharing a large call among the cards that torch sees, if NEUROEVO_CARDS asks for more than one."""

import itertools
import os
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from neuroevo.errors import InputError

from ..tensors import DPCState, Padded, Work, history_bounds
from . import launch, planning

# With fewer cells a card is mostly idle, and with fewer steps the copies cost more than they save.
CELLS_PER_CARD, STEPS_PER_CARD = 8192, 10_000_000

# For each storage that x has had: {card: (its version when copied, the copy)}. It goes when the storage does.
_copies = WeakIdKeyDictionary()


def worth_using(work: Work) -> list[torch.device]:
    """The data's own device, then as many other cards as the call can keep busy."""
    home, cells = work.x.device, work.series.numel()
    visible = torch.cuda.device_count() if home.type == "cuda" else 0
    others = [torch.device("cuda", index) for index in range(visible) if index != home.index]
    wanted = min(cells // CELLS_PER_CARD, cells * work.x.shape[1] // STEPS_PER_CARD, len(work.series))
    asked = os.environ.get("NEUROEVO_CARDS") or "1"
    if asked != "all" and not (asked.isdecimal() and int(asked)):
        raise InputError(f"NEUROEVO_CARDS must be a count or all, not {asked!r}")
    return [home, *others][: max(wanted if asked == "all" else min(wanted, int(asked)), 1)]


def run(
    networks: Padded, work: Work, state: DPCState, devices: Sequence[torch.device]
) -> tuple[Tensor, DPCState]:
    """Each device takes a range of the networks. The result is on the device of ``work.x``."""
    ranges = zip(devices, itertools.pairwise(_bounds(networks, work, len(devices))), strict=True)
    # Every copy is queued before any kernel, or it would wait for the kernel on the card that it leaves.
    shares = [
        _share(networks, work, state, slice(first, stop), slice(ring_first, ring_stop), device)
        for device, ((first, ring_first), (stop, ring_stop)) in ranges
        if first < stop
    ]
    results = [launch.run(*share) for share in shares]
    columns = zip(*((out, *after) for out, after in results), strict=True)
    out, weights, history, steps = ([part.to(work.x.device) for part in column] for column in columns)
    return torch.cat(out), DPCState(torch.cat(weights), torch.cat(history, 1), torch.cat(steps))


def resident(x: Tensor, device: torch.device) -> Tensor:
    """``x`` on another card, copied there once for as long as it lives unchanged.

    What is copied is its storage, so all views share one copy and overlapping windows stay overlapped.
    """
    if x.is_inference():  # Such a tensor keeps no count of its changes.
        return x.to(device)
    storage = x.untyped_storage()
    held = _copies.setdefault(storage, {})
    if device not in held or held[device][0] != x._version:
        whole = torch.empty(0, dtype=torch.uint8, device=x.device).set_(storage)
        held[device] = x._version, whole.to(device, copy=True).untyped_storage()
    view = torch.empty(0, dtype=x.dtype, device=device)
    return view.set_(held[device][1], x.storage_offset(), x.shape, x.stride())


def _bounds(networks: Padded, work: Work, parts: int) -> list[list[int]]:
    """Where ranges of about equal work begin and end, among the networks and in the history."""
    steps = work.lengths[work.series].sum(1).clamp(min=1)
    lanes = torch.from_numpy(planning.lanes_needed(planning.sizes_of(networks, None))).to(steps.device)
    done = torch.nn.functional.pad((lanes * steps).cumsum(0), (1, 0))
    first = torch.searchsorted(done, done[-1] * torch.arange(parts + 1, device=done.device) // parts)
    return torch.stack([first, history_bounds(networks)[first]], 1).tolist()


def _share(
    networks: Padded, work: Work, state: DPCState, members: slice, rings: slice, device: torch.device
) -> tuple[Padded, Work, DPCState]:
    x = work.x if device == work.x.device else resident(work.x, device)
    segments = None if work.segments is None else work.segments.to(device)
    share = (state.plastic_weights[members], state.history[:, rings], state.steps[members])
    return (
        Padded(*(tensor[members].to(device) for tensor in networks)),
        Work(x, work.lengths.to(device), work.series[members].to(device), segments, work.adapt),
        DPCState(*(tensor.to(device) for tensor in share)),
    )
