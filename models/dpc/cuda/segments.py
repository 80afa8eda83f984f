"""Peaks of segments that come in any order and may overlap.

The segments' ends cut a series into pieces. The time loop keeps one running peak and writes it at each cut,
and a second kernel takes the largest of each segment's pieces.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..keeping import kept_with
from .kernel import OPTIONS, larger, unspecialised

BLOCK = 128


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


def peaks(pieces: Tensor, segments: Tensor, time: int, series: Tensor) -> Tensor:
    """``[networks, series, segments]``, from the peaks of the pieces."""
    out = pieces.new_empty(*series.shape, segments.shape[1])
    if out.numel():
        grid = (triton.cdiv(out.numel(), BLOCK),)
        join_pieces[grid](*arguments(pieces, segments, time, series, out), **OPTIONS)
    return out


def arguments(pieces: Tensor, segments: Tensor, time: int, series: Tensor, out: Tensor) -> tuple:
    spans = cut(segments, time)[1]
    return pieces, pieces.shape[2], spans, segments.shape[1], series.contiguous(), out, out.numel(), BLOCK


@unspecialised
def join_pieces(
    pieces: tl.tensor,
    piece_count: tl.int64,
    spans: tl.tensor,  # [all series, segments, 2], each segment's first piece and the one after its last
    segment_count: tl.int64,
    series: tl.tensor,
    out: tl.tensor,
    size: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    place = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    real, cell = place < size, place // segment_count
    spans += 2 * (tl.load(series + cell, real, 0) * segment_count + place % segment_count)
    first = tl.load(spans, real, 0)
    count = tl.load(spans + 1, real, 0) - first
    pieces += cell * piece_count + first
    peak = tl.full((BLOCK,), 0, out.dtype.element_ty)
    piece, most = tl.full((), 0, tl.int64), tl.max(count)
    while piece < most:
        peak = larger(peak, tl.load(pieces + piece, piece < count, 0))
        piece += 1
    tl.store(out + place, peak, real)
