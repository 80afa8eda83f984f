"""What ``DPCNetwork`` and ``DPCPopulation`` share: padded tensors held by a torch module."""

from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.autograd import forward_ad

from . import backends, reference
from .bounds import is_captured, project, valid
from .operator import DIFFERENTIABLE, dpc, packed
from .structure import check_structure
from .tensors import DPCState, Extras, Padded, Work, blank_state, history_size, plain

Indices = Tensor | ArrayLike
PLASTICITY = ("beta", "tau")


class PaddedModule(nn.Module):
    fixed_weight: Tensor
    beta: Tensor
    m: Tensor
    threshold: Tensor
    # For modules that were pickled whole before these existed.
    outputs: int | None = None
    _is_general = False

    def __init__(
        self, networks: Padded, inputs: int, extras: Extras | None = None, outputs: int | None = None
    ) -> None:
        super().__init__()
        self.inputs, self.outputs, self._is_general = inputs, outputs, extras is not None
        fields = networks._asdict() | (extras._asdict() if extras else {})
        for name in ("fixed_weight", *PLASTICITY):
            # A search has no use for gradients, so they are opt-in: call requires_grad_().
            self._parameters[name] = nn.Parameter(fields.pop(name), requires_grad=False)
        # A search builds several a generation, so this skips the checks of register_buffer.
        self._buffers.update(fields)
        # Worked out now, since a graph may be captured before any call, and then sees no values.
        self._history = history_size(networks, extras)

    @property
    def tau(self) -> Tensor:
        """An optimiser knows no bounds, so each reading first puts it back within them."""
        tau: Any = nn.Module.__getattr__(self, "tau")
        project(tau)
        return tau

    def __setattr__(self, name: str, value: Any) -> None:
        """β and τ may be given as plain tensors. One that requires gradients is the caller's to train."""
        if name in PLASTICITY and isinstance(value, Tensor):
            self._parameters.pop(name, None)
            self._buffers.pop(name, None)
            if isinstance(value, nn.Parameter):
                self._parameters[name] = value
            elif value.requires_grad:
                self._buffers[name] = value
            else:
                self._parameters[name] = nn.Parameter(value, requires_grad=False)
        else:
            super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Modules were once pickled with β and τ as buffers.
        for name in PLASTICITY:
            if (buffer := self._buffers.get(name)) is not None:
                setattr(
                    self, name, nn.Parameter(buffer, buffer.requires_grad or self.fixed_weight.requires_grad)
                )

    @property
    def _padded(self) -> Padded:
        """What everything that runs or describes the networks reads."""
        # Not by way of the property, which would check it twice. A parametrised one is not stored there.
        tau: Any = self._parameters["tau"] if "tau" in self._parameters else self.tau  # noqa: SIM401
        return Padded(*(valid(tau) if name == "tau" else getattr(self, name) for name in Padded._fields))

    @property
    def _extras(self) -> Extras | None:
        return Extras(*(getattr(self, name) for name in Extras._fields)) if self._is_general else None

    def _plain(self, index: int) -> dict[str, Any]:
        return plain(self._padded, index) | (plain(extras, index) if (extras := self._extras) else {})

    def _save_to_state_dict(self, *args: Any) -> None:
        project(self.tau)
        super()._save_to_state_dict(*args)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        names = Padded._fields + Extras._fields if self._is_general else Padded._fields
        held = {name: getattr(self, name) for name in names}
        offered = [state_dict.get(prefix + name, present).cpu() for name, present in held.items()]
        if all(new.shape == present.shape for new, present in zip(offered, held.values(), strict=True)):
            networks, extras = Padded(*offered[: len(Padded._fields)]), offered[len(Padded._fields) :]
            check_structure(networks, Extras(*extras) if extras else None, self.inputs, self.outputs or 1)
        super()._load_from_state_dict(state_dict, prefix, *args)
        self._history = history_size(self._padded, self._extras)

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
        networks, extras = self._padded, self._extras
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
        # A graph that is being captured cannot branch on the values of m.
        history = self._history if is_captured() else history_size(networks, extras)
        if state is None:
            state = blank_state(networks, cells.shape[1], x.dtype, history)
        else:
            state = _checked_state(state, networks, cells.shape[1], history, x)
        out, state = _call(
            networks, Work(table, lengths, cells, spans, adapt, extras, self.outputs or 1), state, backend
        )
        out = out[..., 0] if extras and not self.outputs and segments is None else out
        return out if series.dim() == 2 else out[:, 0], state

    def _checked_input(self, x: Tensor) -> Tensor:
        x = torch.as_tensor(x)
        if x.dtype not in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
            raise ValueError(f"x must be float32, float64, float16 or bfloat16, not {x.dtype}")
        if x.dim() not in (2, 3) or x.shape[-1] != self.inputs:
            shapes = f"[time, {self.inputs}] or [series, time, {self.inputs}]"
            raise ValueError(f"x must have shape {shapes}, not {list(x.shape)}")
        if x.device != self.m.device:
            raise ValueError(f"x is on {x.device} and the networks on {self.m.device}: move one with .to()")
        # Half precision, as autocast gives, would lose a plastic weight's small changes.
        return x if x.dtype == torch.float64 else x.float()


def _call(networks: Padded, work: Work, state: DPCState, backend: str) -> tuple[Tensor, DPCState]:
    tensors = packed(networks, work, state)
    wanted = (
        {at for at, tensor in enumerate(tensors) if tensor.requires_grad}
        if torch.is_grad_enabled()
        else set()
    )
    # Tangents and torch.func need the plain formulas, and so does a slope that the fused pass does not give.
    is_transformed = not is_captured() and (
        torch._C._are_functorch_transforms_active()
        or (
            forward_ad._current_level >= 0
            and any(forward_ad.unpack_dual(tensor)[1] is not None for tensor in tensors)
        )
    )
    is_fused = work.x.is_cpu and work.segments is None and wanted <= set(DIFFERENTIABLE) and backend != "cuda"
    needs_grad = is_transformed or bool(wanted and not is_fused)
    # A graph that is being captured leaves the choice to the operator, as a card's proof cannot be traced.
    is_open = backend == "auto" and is_captured() and not needs_grad
    name = "auto" if is_open else backends.choose(backend, work.x.device, needs_grad, bool(work.extras))
    if name == "reference" and (wanted or is_transformed):
        return (
            _uncompiled(networks, work, state)
            if torch.compiler.is_compiling()
            else reference.run(networks, work, state)
        )
    if not (wanted or is_captured()):
        return backends.kernel(name)(networks, work, state)
    out, *after = dpc(tensors, work.segments, work.adapt, work.outputs, name)
    return out, DPCState(*after)


def _uncompiled(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    """The reference's loop over time would be unrolled."""
    return torch.compiler.disable(reference.run)(networks, work, state)


def _indices(name: str, values: Indices, largest: int, device: torch.device) -> Tensor:
    indices = torch.as_tensor(values, device=device)
    # In a captured graph, the operator checks the values.
    is_outside = indices.numel() and not is_captured() and (indices.min() < 0 or indices.max() > largest)
    if is_outside or (indices.numel() and indices.is_floating_point()):
        raise ValueError(f"{name} must be whole numbers from 0 to {largest}")
    return indices.long()


def _checked_segments(segments: Indices, x: Tensor) -> Tensor:
    spans = _indices("segments", segments, x.shape[1], x.device)
    spans = spans.reshape(0, 2) if spans.shape == (0,) else spans
    if spans.dim() < 2 or spans.shape[-1] != 2 or spans.shape[:-2] not in ((), (len(x),)):
        shapes = f"[segments, 2] or [{len(x)}, segments, 2]"
        raise ValueError(f"segments must be (start, stop) pairs, {shapes}, not {list(spans.shape)}")
    if not is_captured() and (spans[..., 0] > spans[..., 1]).any():
        raise ValueError("segments must not stop before they start")
    return spans.expand(len(x), -1, -1)


def _checked_state(state: DPCState, networks: Padded, series: int, total: int, x: Tensor) -> DPCState:
    """In x's dtype. The state of one series may start several."""
    count, plastic = networks.plastic_target.shape
    shapes = [tuple(tensor.shape) for tensor in state]
    if all(shapes != [(count, k, plastic), (k, total), (count, k)] for k in (1, series)):
        raise ValueError(f"the state has shapes {shapes}: it is from other networks or other series")
    weights, history, steps = state
    return DPCState(
        weights.to(x).expand(-1, series, -1),
        history.to(x).expand(series, -1),
        _indices("the state's steps", steps, 2**62, x.device).expand(-1, series),
    )
