"""Peaks of segments that come in any order and may overlap.

The segments' ends cut a series into pieces. The kernels keep one peak a piece, and ``join`` then takes the
largest of each segment's pieces.
"""

import torch
from torch import Tensor

from ..keeping import kept_with


@kept_with
def cut(segments: Tensor, time: int) -> tuple[Tensor, Tensor]:
    """The step before which each piece stops, ``[all series, pieces]``, and each segment's pieces.

    The cuts rise, and the last is never reached.
    """
    never = time + 1
    ends = segments.flatten(1).sort().values
    repeated = ends == torch.nn.functional.pad(ends, (1, 0), value=-1)[:, :-1]
    distinct = ends.masked_fill(repeated, never).sort().values[:, :never]
    cuts = torch.nn.functional.pad(distinct, (0, 1), value=never).contiguous()
    return cuts, torch.searchsorted(cuts, segments.flatten(1).contiguous(), right=True)


@kept_with
def piece_of(segments: Tensor, time: int) -> Tensor:
    """``[all series, time]``: the piece that each step is in."""
    steps = torch.arange(time, device=segments.device).repeat(len(segments), 1)
    return torch.searchsorted(cut(segments, time)[0], steps, right=True, out_int32=True)
