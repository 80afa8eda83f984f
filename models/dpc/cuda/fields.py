"""A call as the kernels read it, on the card. Most names are those of ``Call`` in ``source/call.h``."""

from typing import Any

import torch
from torch import Tensor

from ..tensors import DPCState, Padded, Work
from ..uploading import uploaded
from . import segments
from .interface import STRUCT_INTS, layout
from .planning import Plan

WIRING = ("activation", "fixed_source", "fixed_target", "fixed_weight", "plastic_source", "plastic_target")
MEMORY = ("fixed_delay", "plastic_delay", "leak")
RULE, GENERAL_RULE = ("pearson", "m"), ("beta", "tau", "beta_scale", "tau_scale", "hebb", "modulator")


def fields_of(networks: Padded, work: Work, state: DPCState, plan: Plan) -> dict[str, Any]:
    """It holds the output, and copies of any state that changes."""
    x, weights, history = work.x.detach(), *state[:2]
    if work.adapt:
        weights = weights.detach().clone(memory_format=torch.contiguous_format)
    if work.adapt or work.extras:
        history = history.detach().clone(memory_format=torch.contiguous_format)
    tensors = _networks(networks, work, plan) | {
        "lengths": work.lengths,
        "series": work.series,
        "plastic_weights": weights,
        "history": history,
        "steps": state.steps,
        "cells": torch.from_numpy(plan.cells),
    }
    count, rings = len(networks.m), int(plan.history_starts[-1])
    fields: dict[str, Any] = uploaded(tensors, x.device) | {
        "neuron_width": networks.activation.shape[1],
        "fixed_width": networks.fixed_target.shape[1],
        "plastic_width": networks.plastic_target.shape[1],
        "general": bool(work.extras),
        "x": x,
        **dict(zip(("time", "inputs"), x.shape[1:], strict=True)),
        **dict(zip(("series_stride", "time_stride", "input_stride"), x.stride(), strict=True)),
        "series_per_network": work.series.shape[1],
        "adapt": bool(work.adapt),
        "outputs": work.outputs,
        "history_width": history.shape[1],
        "memory_start": rings,
        "memory_width": (history.shape[1] - rings) // count,
    }
    return (
        fields | _output(work, plan) | (_room_for_programs(networks, x, plan) if len(plan.programs) else {})
    )


def _networks(networks: Padded, work: Work, plan: Plan) -> dict[str, Tensor]:
    """Only what this call's kernels read."""
    kernels, dtype = {group.kernel for group in plan.groups}, work.x.dtype
    given = networks._asdict() | (work.extras._asdict() if work.extras else {})
    names, tensors = [*WIRING, *(MEMORY if work.extras else ())], {}
    if work.adapt and kernels != {"spread"}:
        names += [*RULE, *(GENERAL_RULE if work.extras else ())]
        tensors["history_starts"] = torch.from_numpy(plan.history_starts)
    if "adapting" in kernels:
        tau = networks.tau.detach().double()
        tensors |= {"rates": (-1 / tau).to(dtype), "gains": (-networks.beta.detach() / tau).to(dtype)}
    if len(plan.programs):
        tensors["programs"] = torch.from_numpy(plan.programs)
    return tensors | {name: given[name].to(layout(dtype)[name][1]) for name in names}


def _output(work: Work, plan: Plan) -> dict[str, Any]:
    x, time, fields = work.x, work.x.shape[1], dict[str, Any]()
    width = time * work.outputs
    if work.segments is not None:
        spans = work.segments.to(x.device)
        fields["cuts"], fields["spans"] = segments.cut(spans, time)
        width, fields["segment_count"] = fields["cuts"].shape[1], spans.shape[1]
        fields["peaks"] = x.new_empty(*work.series.shape, spans.shape[1])
        if len(plan.programs):
            fields["piece_of"] = segments.piece_of(spans, time)
    return fields | {"out": x.new_zeros(*work.series.shape, width), "out_width": width}


def _room_for_programs(networks: Padded, x: Tensor, plan: Plan) -> dict[str, Any]:
    needs = [group.needs for group in plan.groups if group.kernel != "adapting"]
    words, feeds, taps = (
        int(max(getattr(need, name) for need in needs)) for name in ("words", "feeds", "taps")
    )
    ints = {
        "headers": STRUCT_INTS["Header"],
        "words": STRUCT_INTS["Word"] * words,
        "columns": feeds,
        "taps": STRUCT_INTS["Tap"] * taps,
        "cursors": networks.activation.shape[1],
    }
    room = {name: x.new_empty(len(networks.m) * each, dtype=torch.int32) for name, each in ints.items()}
    return room | {"word_width": words, "column_width": feeds, "tap_width": taps}
