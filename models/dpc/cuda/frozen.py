"""A frozen network has no memory, so stretches of its series can be cells of their own, side by side."""

import torch
from torch import Tensor

from ..keeping import kept_with
from ..tensors import DPCState, Padded, Work
from . import launch

# Cells that keep a large card busy, the fewest steps worth a cell's setting up, and the most peaks held.
WANTED_CELLS, FEWEST_STEPS, MOST_PEAKS = 65_536, 64, 2**26


def stretches(work: Work) -> int:
    cells, peaks = work.series.numel(), 1 if work.segments is None else 2 * work.segments.shape[1] + 1
    most = min(WANTED_CELLS // cells, work.x.shape[1] // FEWEST_STEPS, MOST_PEAKS // (cells * peaks))
    # Every series is copied, so all should be in use.
    return 1 if work.adapt or cells < len(work.x) else 1 << max(most, 1).bit_length() - 1


def run(networks: Padded, work: Work, state: DPCState, count: int) -> tuple[Tensor, DPCState]:
    (total, time, inputs), size = work.x.shape, -(-work.x.shape[1] // count)
    x = torch.nn.functional.pad(work.x, (0, 0, 0, count * size - time)).reshape(total * count, size, inputs)
    own = torch.arange(count, device=work.series.device)
    lengths = (work.lengths[:, None] - size * own).clamp(0, size).flatten()
    series = (work.series[..., None] * count + own).flatten(1)
    segments = None if work.segments is None else _within_stretches(work.segments, size, count)
    weights, steps = (
        own[:, :, None].expand(-1, -1, count, *own.shape[2:]).flatten(1, 2) for own in state[::2]
    )
    out, _ = launch.run(
        networks, Work(x, lengths, series, segments, False), DPCState(weights, state.history, steps)
    )
    out = out.unflatten(1, (-1, count))
    return out.flatten(2)[..., :time] if segments is None else out.amax(2), state


@kept_with
def _within_stretches(segments: Tensor, size: int, count: int) -> Tensor:
    starts = size * torch.arange(count, device=segments.device)[:, None, None]
    return (segments[:, None] - starts).clamp(0, size).flatten(0, 1)
