"""The fused CUDA back end, in Triton.

``kernel`` holds the time loop and ``windows`` its correlations. ``launch`` runs a call on one card,
``segments`` turns its output into peaks, and ``cards`` shares a large call among several.
``frozen`` spreads time over threads, and ``general`` runs the networks that have ``Extras``.
"""

from torch import Tensor

from ..tensors import DPCState, Padded, Work, moved
from . import cards, frozen, general, launch


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    if not work.x.is_cuda and not launch.INTERPRETED:
        raise ValueError(
            f"the cuda back end cannot read data on {work.x.device}: move the networks and x with "
            ".to('cuda'), use backend='auto', or start Python with TRITON_INTERPRET=1"
        )
    if work.extras:
        return general.run(networks, work, state)
    devices = cards.worth_using(work)
    if len(devices) > 1:
        return cards.run(*moved(networks, work, state, work.x.device), devices)
    if (count := frozen.stretches(work)) > 1:
        return frozen.run(networks, work, state, count)
    return launch.run(networks, work, state)
