"""What ``DPCNetwork`` and ``DPCPopulation`` share: padded tensors held by a torch module."""

from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from . import backends
from .constants import ACTIVATIONS, MAX_WINDOW, PAD
from .tensors import DPCState, Padded, Work, blank_state, history_bounds

Indices = Tensor | ArrayLike


class PaddedModule(nn.Module):
    fixed_weight: Tensor
    beta: Tensor
    tau: Tensor
    m: Tensor
    threshold: Tensor

    def __init__(self, networks: Padded, inputs: int) -> None:
        super().__init__()
        self.inputs = inputs
        for name, tensor in networks._asdict().items():
            if name == "fixed_weight":
                # Gradients mean the slow reference, so they are opt-in: call requires_grad_().
                self.fixed_weight = nn.Parameter(tensor, requires_grad=False)
            else:
                self.register_buffer(name, tensor)

    @property
    def _padded(self) -> Padded:
        return Padded(*(getattr(self, name) for name in Padded._fields))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        held = self._padded._asdict()
        ours = {
            name.removeprefix(prefix): value for name, value in state_dict.items() if name.startswith(prefix)
        }
        offered: list[Tensor] = [(held | ours)[name] for name in held]
        if all(new.shape == own.shape for new, own in zip(offered, self._padded, strict=True)):
            _check_structure(Padded(*(tensor.cpu() for tensor in offered)), self.inputs)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _run(
        self,
        x: Tensor,
        state: DPCState | None,
        adapt: bool,
        lengths: Indices | None,
        series: Indices | None,
        segments: Indices | None,
        backend: str,
    ) -> tuple[Tensor, DPCState]:
        networks = self._padded
        x = self._checked_input(x)
        table = x if x.dim() == 3 else x[None]
        count, time, _ = table.shape
        if lengths is None:
            lengths = torch.full((count,), time, device=x.device)
        elif (lengths := _indices("lengths", lengths, time, x.device)).shape != (count,):
            raise ValueError(f"lengths must have shape [{count}], not {list(lengths.shape)}")
        if series is None:
            series = torch.arange(count, device=x.device).expand(len(networks.m), *x.shape[:-2])
        else:
            series = _indices("series", series, count - 1, x.device)
        if series.dim() not in (1, 2) or len(series) != len(networks.m) or series.numel() == 0:
            raise ValueError(f"series must have one row a network, {len(self.m)}, not {list(series.shape)}")
        cells = series.reshape(len(series), -1)
        spans = None if segments is None else _checked_segments(segments, table)
        if state is None:
            state = blank_state(networks, cells.shape[1], x.dtype)
        else:
            state = _checked_state(state, networks, cells.shape[1], x)

        needs_grad = torch.is_grad_enabled() and any(t.requires_grad for t in (x, *networks, *state))
        run = backends.kernel(backends.choose(backend, x.device, needs_grad))
        out, state = run(networks, Work(table, lengths, cells, spans, adapt), state)
        return out if series.dim() == 2 else out[:, 0], state

    def _checked_input(self, x: Tensor) -> Tensor:
        x = torch.as_tensor(x)
        if x.dtype not in (torch.float32, torch.float64):
            raise ValueError(f"x must be float32 or float64, not {x.dtype}")
        if x.dim() not in (2, 3) or x.shape[-1] != self.inputs:
            shapes = f"[time, {self.inputs}] or [series, time, {self.inputs}]"
            raise ValueError(f"x must have shape {shapes}, not {list(x.shape)}")
        if x.device != self.m.device:
            raise ValueError(f"x is on {x.device} and the networks on {self.m.device}: move one with .to()")
        return x


def _indices(name: str, values: Indices, largest: int, device: torch.device) -> Tensor:
    indices = torch.as_tensor(values, device=device)
    if indices.numel() and (indices.is_floating_point() or indices.min() < 0 or indices.max() > largest):
        raise ValueError(f"{name} must be whole numbers from 0 to {largest}")
    return indices.long()


def _checked_segments(segments: Indices, x: Tensor) -> Tensor:
    spans = _indices("segments", segments, x.shape[1], x.device)
    spans = spans.reshape(0, 2) if spans.shape == (0,) else spans
    if spans.dim() < 2 or spans.shape[-1] != 2 or spans.shape[:-2] not in ((), (len(x),)):
        shapes = f"[segments, 2] or [{len(x)}, segments, 2]"
        raise ValueError(f"segments must be (start, stop) pairs, {shapes}, not {list(spans.shape)}")
    if (spans[..., 0] > spans[..., 1]).any():
        raise ValueError("segments must not stop before they start")
    return spans.expand(len(x), -1, -1)


def _checked_state(state: DPCState, networks: Padded, series: int, x: Tensor) -> DPCState:
    """In x's dtype. The state of one series may start several."""
    count, plastic = networks.plastic_target.shape
    total = int(history_bounds(networks)[-1])
    shapes = [tuple(tensor.shape) for tensor in state]
    if all(shapes != [(count, k, plastic), (k, total), (count, k)] for k in (1, series)):
        raise ValueError(f"the state has shapes {shapes}: it is from other networks or other series")
    weights, history, steps = state
    return DPCState(
        weights.to(x).expand(-1, series, -1),
        history.to(x).expand(series, -1),
        _indices("the state's steps", steps, 2**62, x.device).expand(-1, series),
    )


def _check_structure(networks: Padded, inputs: int) -> None:
    """The kernels index by these tensors without checking."""
    used = networks.activation != PAD
    neurons = used.sum(1, keepdim=True)
    sound = [
        used[:, 0] & (used[:, 1:] <= used[:, :-1]).all(1),
        (networks.activation >= PAD) & (networks.activation < len(ACTIVATIONS)),
        (networks.m >= 2) & (networks.m <= MAX_WINDOW) & (networks.tau >= 1),
    ]
    for source, target in (
        (networks.fixed_source, networks.fixed_target),
        (networks.plastic_source, networks.plastic_target),
    ):
        used = target != PAD
        forward = (source >= 0) & (source <= inputs + target) & (target >= 0) & (target < neurons)
        sound += [used[:, 1:] <= used[:, :-1], torch.where(used, forward, source == PAD)]
    if not all(check.all() for check in sound):
        raise ValueError(f"the state dict does not describe feed-forward DPC networks of {inputs} inputs")
