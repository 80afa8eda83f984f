"""The CUDA back end.

``launch`` runs a call on one card, by the groups that ``planning`` makes, and ``cards`` shares a large call
among several. Plain networks that learn take the Triton kernel: ``adapting``, ``kernel`` and ``windows``. All
others take the CUDA C++ in ``source/``, which ``driver`` runs on a card and ``emulation`` on the CPU.
"""

from torch import Tensor

from ..tensors import DPCState, Padded, Work, moved
from . import cards, launch


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    """Only ``work.x`` has to be on the card."""
    if not work.x.is_cuda and not launch.EMULATED:
        raise ValueError(
            f"the cuda back end cannot read data on {work.x.device}: move the networks and x with "
            ".to('cuda'), use backend='auto', or start Python with TRITON_INTERPRET=1"
        )
    devices = cards.worth_using(work)
    if len(devices) > 1 and not work.extras:
        return cards.run(*moved(networks, work, state, work.x.device), devices)
    return launch.run(networks, work, state)
