"""The DPC rule in plain torch. It defines the behaviour, runs on any device and is differentiable."""

import torch
from torch import Tensor

from .constants import FLAT, PAD, SINE
from .tensors import DPCState, Extras, Padded, Work, history_bounds, longest_delay, no_extras


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    """``y`` as ``[networks, series, time]``, or its peaks as ``[networks, series, segments]``."""
    x, (weights, history, steps), extras = work.x, state, work.extras or no_extras(networks)
    m, fixed, is_plastic = networks.m[:, None], networks.fixed_source.shape[1], networks.plastic_target != PAD
    beta_scale, tau_scale = (
        scales.gather(1, networks.plastic_target.clamp(min=0).long()) for scales in extras[3:5]
    )
    beta = (networks.beta[:, None] * beta_scale).to(x.dtype)[:, None]
    tau = networks.tau[:, None] * tau_scale
    tau = torch.where(tau < 1, 1, tau).to(x.dtype)[:, None]
    slots, rings = torch.arange(int(m.max()), device=x.device), int(history_bounds(networks)[-1])
    held = (slots < m)[:, :, None, None] & is_plastic[:, None, :, None]
    held = held.expand(len(history), *held.shape[:-1], 2)
    window = history.new_zeros(held.shape).masked_scatter(held, history[:, :rings]).transpose(0, 1)
    values, lines = _memory(networks, work, history[:, rings:])
    last = (networks.activation != PAD).sum(1, keepdim=True) - torch.arange(
        work.outputs, 0, -1, device=x.device
    )

    outputs = []
    spans = None if work.segments is None else work.segments[work.series]
    peaks = x.new_zeros(*steps.shape, 0 if spans is None else spans.shape[2])
    for t in range(x.shape[1]):
        active = (t < work.lengths[work.series])[..., None]
        now, ends, passed = _forward(networks, extras, x[:, t][work.series], weights, values, lines)
        values, lines = torch.where(active, now, values), torch.where(active[..., None], passed, lines)
        y = torch.where(active, now.gather(2, last[:, None].expand(-1, len(history), -1)), 0)
        if spans is None:
            outputs.append(y)
        else:
            inside = (spans[..., 0] <= t) & (t < spans[..., 1])
            peaks = torch.where(inside, torch.maximum(peaks, y.abs().amax(2, keepdim=True)), peaks)
        if work.adapt:
            newest = (slots == (steps % m)[..., None]) & active
            window = torch.where(newest[..., None, None], ends[:, :, None, fixed:], window)
            steps = steps + active[..., 0]
            filled = slots < torch.minimum(steps, m).clamp(min=1)[..., None]
            correlation = _correlation(
                window, filled, networks.pearson, work.extras and extras.hebb.to(x.dtype)
            )
            change = _gate(now, extras.modulator) * (-weights - beta * correlation) / tau
            weights = torch.where(active & is_plastic[:, None], weights + change, weights)

    history = window.transpose(0, 1)[held].view(len(history), rings)
    if work.extras:
        history = torch.cat([history, torch.cat([values, lines.flatten(2)], 2).transpose(0, 1).flatten(1)], 1)
    if spans is not None:
        return peaks, DPCState(weights, history, steps)
    y = torch.stack(outputs, 2) if outputs else x.new_zeros(*steps.shape, 0, work.outputs)
    return y if work.extras else y[..., 0], DPCState(weights, history, steps)


def _memory(networks: Padded, work: Work, kept: Tensor) -> tuple[Tensor, Tensor]:
    """Last values ``[networks, series, neurons]``, and delay lines ``[..., depth, synapses]``."""
    (count, neurons), series = networks.activation.shape, len(kept)
    synapses = networks.fixed_target.shape[1] + networks.plastic_target.shape[1]
    depth = longest_delay(work.extras) if work.extras else 0
    kept = kept.reshape(series, count, -1) if work.extras else kept.new_zeros(series, count, neurons)
    kept = kept.transpose(0, 1)
    return kept[..., :neurons], kept[..., neurons:].reshape(count, series, depth, synapses)


def _forward(
    networks: Padded, extras: Extras, x: Tensor, plastic_weights: Tensor, last: Tensor, lines: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each neuron's value, each synapse's two ends as ``[..., synapses, 2]``, and the new lines."""
    _, series, inputs = x.shape
    source = torch.cat([networks.fixed_source, networks.plastic_source], 1)[:, None].expand(-1, series, -1)
    target = torch.cat([networks.fixed_target, networks.plastic_target], 1)[:, None]
    delay = torch.cat(extras[:2], 1)[:, None]
    fixed_weights = networks.fixed_weight.to(x.dtype)[:, None].expand(-1, series, -1)
    weights = torch.cat([fixed_weights, plastic_weights], 2)
    present = torch.where(source < inputs, x.gather(2, source.long().clamp(0, inputs - 1)), 1)
    ages = torch.arange(lines.shape[2], device=x.device)[:, None]
    delayed = torch.where(ages + 1 == delay[:, :, None], lines, 0).sum(2)
    after, values = torch.zeros_like(present), []
    for neuron, activation in enumerate(networks.activation.T[..., None]):
        before, leak = torch.where(delay > 0, delayed, present), extras.leak[:, neuron, None].to(x.dtype)
        value = _activate(torch.where(target == neuron, weights * before, 0).sum(2), activation)
        value = torch.where(leak > 1, last[..., neuron] + (value - last[..., neuron]) / leak, value)
        present = torch.where(source == inputs + 1 + neuron, value[..., None], present)
        after = torch.where(target == neuron, value[..., None], after)
        values.append(value)
    lines = torch.where(ages < delay[:, :, None], torch.cat([present[:, :, None], lines], 2)[:, :, :-1], 0)
    return torch.stack(values, 2), torch.stack([torch.where(delay > 0, delayed, present), after], -1), lines


def _gate(values: Tensor, modulator: Tensor) -> Tensor:
    place = modulator[:, None, None].long()
    gate = values.gather(2, place.clamp(min=0).expand(-1, values.shape[1], -1))
    return torch.where(place == PAD, 1, gate.clamp(0, 1))


def _activate(total: Tensor, activation: Tensor) -> Tensor:
    others = [(total > 0).to(total.dtype), total.relu(), total.abs(), total.square(), (-total.square()).exp()]
    others += [total.tanh(), total.sigmoid(), torch.where(activation == SINE, total, 0).sin()]
    for code, value in enumerate(others, start=1):
        total = torch.where(activation == code, value, total)
    return total


def _correlation(window: Tensor, filled: Tensor, pearson: Tensor, hebb: Tensor | None) -> Tensor:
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
    if hebb is not None:
        both, source, target, constant = hebb.T[..., None, None, None, None]
        product = both * product + source * mean[..., :1] + target * mean[..., 1:] + constant
    return torch.where(pearson[:, None, None], coefficient[:, :, 0, :, 0], product[:, :, 0, :, 0])
