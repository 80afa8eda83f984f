"""The DPC rule in plain torch. It defines the behaviour, runs on any device and is differentiable."""

import torch
from torch import Tensor

from .constants import FLAT, PAD
from .tensors import DPCState, Padded, Work, history_bounds


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    """``y`` as ``[networks, series, time]``, or its peaks as ``[networks, series, segments]``."""
    x, (weights, history, steps) = work.x, state
    beta, tau = (value.to(x.dtype)[:, None, None] for value in (networks.beta, networks.tau))
    m, fixed = networks.m[:, None], networks.fixed_source.shape[1]
    slots = torch.arange(int(m.max()), device=x.device)
    held = (slots < m)[:, :, None, None] & (networks.plastic_target != PAD)[:, None, :, None]
    held = held.expand(len(history), *held.shape[:-1], 2)
    window = history.new_zeros(held.shape).masked_scatter(held, history).transpose(0, 1)

    outputs = []
    spans = None if work.segments is None else work.segments[work.series]
    peaks = x.new_zeros(*steps.shape, 0 if spans is None else spans.shape[2])
    for t in range(x.shape[1]):
        active = t < work.lengths[work.series]
        y, ends = _forward(networks, x[:, t][work.series], weights)
        y = torch.where(active, y, 0)
        if spans is None:
            outputs.append(y)
        else:
            inside = (spans[..., 0] <= t) & (t < spans[..., 1])
            peaks = torch.where(inside, torch.maximum(peaks, y.abs()[..., None]), peaks)
        if work.adapt:
            newest = (slots == (steps % m)[..., None]) & active[..., None]
            window = torch.where(newest[..., None, None], ends[:, :, None, fixed:], window)
            steps = steps + active
            filled = slots < torch.minimum(steps, m).clamp(min=1)[..., None]
            correlation = _correlation(window, filled, networks.pearson)
            learning = active[..., None] & (networks.plastic_target != PAD)[:, None]
            weights = torch.where(learning, weights + (-weights - beta * correlation) / tau, weights)

    history = window.transpose(0, 1)[held].view(len(history), int(history_bounds(networks)[-1]))
    return torch.stack(outputs, -1) if outputs else peaks, DPCState(weights, history, steps)


def _forward(networks: Padded, x: Tensor, plastic_weights: Tensor) -> tuple[Tensor, Tensor]:
    """``y``, and each synapse's source and target value as ``[networks, series, synapses, 2]``."""
    _, series, inputs = x.shape
    source = torch.cat([networks.fixed_source, networks.plastic_source], 1)[:, None].expand(-1, series, -1)
    target = torch.cat([networks.fixed_target, networks.plastic_target], 1)[:, None]
    fixed_weights = networks.fixed_weight.to(x.dtype)[:, None].expand(-1, series, -1)
    weights = torch.cat([fixed_weights, plastic_weights], 2)
    before = torch.where(source < inputs, x.gather(2, source.long().clamp(0, inputs - 1)), 1)
    after, y = torch.zeros_like(before), torch.zeros_like(x[..., 0])
    for neuron, activation in enumerate(networks.activation.T[..., None]):
        value = _activate(torch.where(target == neuron, weights * before, 0).sum(2), activation)
        before = torch.where(source == inputs + 1 + neuron, value[..., None], before)
        after = torch.where(target == neuron, value[..., None], after)
        y = torch.where(activation != PAD, value, y)
    return y, torch.stack([before, after], -1)


def _activate(total: Tensor, activation: Tensor) -> Tensor:
    others = [(total > 0).to(total.dtype), total.relu(), total.abs(), total.square(), (-total.square()).exp()]
    for code, value in enumerate(others, start=1):
        total = torch.where(activation == code, value, total)
    return total


def _correlation(window: Tensor, filled: Tensor, pearson: Tensor) -> Tensor:
    """``R`` from ``window [networks, series, slots, plastic, 2]``, over its ``filled`` slots."""
    filled = filled[..., None, None]

    def average(values: Tensor) -> Tensor:
        return torch.where(filled, values, 0).sum(2, keepdim=True) / filled.sum(2, keepdim=True)

    mean = average(window)
    centred = window - mean
    variance = average(centred.square())
    flat = (variance <= FLAT * (1 + mean.square())).any(-1, keepdim=True)
    scaled = centred / torch.where(flat, 1, variance).sqrt()
    coefficient = torch.where(flat, 0, average(scaled[..., :1] * scaled[..., 1:]).clamp(-1, 1))
    product = average(window[..., :1] * window[..., 1:])
    return torch.where(pearson[:, None, None], coefficient[:, :, 0, :, 0], product[:, :, 0, :, 0])
