"""The kernels as torch operators, so that ``torch.compile``, ``torch.export`` and autograd can see them."""

from typing import Any

import torch
from torch import Tensor

from . import backends, reference
from .structure import check_call
from .tensors import DPCState, Extras, Padded, Work

# Places in the operators' list of tensors: x, the lengths, the series, the state, `Padded`, and any `Extras`.
STATE, NETWORKS = 3, 6
EXTRAS = NETWORKS + len(Padded._fields)
DIFFERENTIABLE = (
    0,
    STATE,
    STATE + 1,
    *(NETWORKS + Padded._fields.index(name) for name in ("fixed_weight", "beta", "tau")),
)


def packed(networks: Padded, work: Work, state: DPCState) -> list[Tensor]:
    return [work.x, work.lengths, work.series, *state, *networks, *(work.extras or ())]


def _unpacked(
    tensors: list[Tensor], segments: Tensor | None, adapt: bool, outputs: int
) -> tuple[Padded, Work, DPCState]:
    x, lengths, series = tensors[:STATE]
    work = Work(
        x, lengths, series, segments, adapt, Extras(*tensors[EXTRAS:]) if tensors[EXTRAS:] else None, outputs
    )
    return Padded(*tensors[NETWORKS:EXTRAS]), work, DPCState(*tensors[STATE:NETWORKS])


# The schemas are written out, since torch 2.6 cannot infer one from `list[Tensor]`.
@torch.library.custom_op(
    "neuroevo::dpc",
    mutates_args=(),
    schema="(Tensor[] tensors, Tensor? segments, bool adapt, SymInt outputs, str backend)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
)
def dpc(
    tensors: list[Tensor], segments: Tensor | None, adapt: bool, outputs: int, backend: str
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    call = _unpacked(tensors, segments, adapt, outputs)
    # A traced graph has none of the module's checks, and the kernels index without any.
    check_call(*call)
    y, state = backends.kernel(backends.choose(backend, call[1].x.device, general=bool(call[1].extras)))(
        *call
    )
    weights, history, steps = (tensor.clone(memory_format=torch.contiguous_format) for tensor in state)
    return y.contiguous(), weights, history, steps


@dpc.register_fake
def _(
    tensors: list[Tensor], segments: Tensor | None, adapt: bool, outputs: int, backend: str
) -> tuple[Tensor, ...]:
    _, work, state = _unpacked(tensors, segments, adapt, outputs)
    if segments is not None:
        last = [segments.shape[1]]
    else:
        last = [work.x.shape[1], outputs] if work.extras else [work.x.shape[1]]
    return work.x.new_empty(*work.series.shape, *last), *(tensor.new_empty(tensor.shape) for tensor in state)


@torch.library.custom_op(
    "neuroevo::dpc_backward",
    mutates_args=(),
    device_types="cpu",
    schema="(Tensor[] tensors, Tensor[] slopes, bool adapt, SymInt outputs) -> Tensor[]",
)
def dpc_backward(tensors: list[Tensor], slopes: list[Tensor], adapt: bool, outputs: int) -> list[Tensor]:
    from .general.gradients import backward

    return backward(*_unpacked(tensors, None, adapt, outputs), slopes)


@dpc_backward.register_fake
def _(tensors: list[Tensor], slopes: list[Tensor], adapt: bool, outputs: int) -> list[Tensor]:
    return [tensors[at].new_empty(tensors[at].shape) for at in DIFFERENTIABLE]


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    tensors, ctx.segments, ctx.adapt, ctx.outputs, _ = inputs
    ctx.save_for_backward(*tensors)


def _backward(ctx: Any, *slopes: Tensor) -> tuple[Any, ...]:
    tensors = list(ctx.saved_tensors)
    if ctx.segments is None and tensors[0].is_cpu and not torch.is_grad_enabled():
        found = dict(
            zip(DIFFERENTIABLE, dpc_backward(tensors, list(slopes[:3]), ctx.adapt, ctx.outputs), strict=True)
        )
    else:
        # The reference's gradients can themselves be differentiated.
        def through_the_reference(*leaves: Tensor) -> tuple[Tensor, ...]:
            given = dict(enumerate(tensors)) | dict(zip(DIFFERENTIABLE, leaves, strict=True))
            y, state = reference.run(*_unpacked([*given.values()], ctx.segments, ctx.adapt, ctx.outputs))
            return y, *state[:2]

        pull_back = torch.func.vjp(through_the_reference, *(tensors[at] for at in DIFFERENTIABLE))[1]
        found = dict(zip(DIFFERENTIABLE, pull_back(slopes[:3]), strict=True))
    return [found.get(at) for at in range(len(tensors))], None, None, None, None


dpc.register_autograd(_backward, setup_context=_keep)
