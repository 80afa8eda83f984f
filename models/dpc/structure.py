"""What the kernels take on trust, since they index without checking."""

import torch

from .constants import ACTIVATIONS, MAX_DELAY, MAX_WINDOW, PAD, PLAIN_ACTIVATIONS
from .tensors import DPCState, Extras, Padded, Work, history_size, no_extras


def check_structure(networks: Padded, extras: Extras | None, inputs: int, outputs: int) -> None:
    used, more = networks.activation != PAD, extras or no_extras(networks)
    neurons, known = used.sum(1, keepdim=True), len(ACTIVATIONS if extras else PLAIN_ACTIVATIONS)
    sound = [
        (neurons[:, 0] >= outputs) & (used[:, 1:] <= used[:, :-1]).all(1),
        (networks.activation >= PAD) & (networks.activation < known),
        (networks.m >= 2) & (networks.m <= MAX_WINDOW) & (networks.tau >= 1),
        (more.modulator >= PAD) & (more.modulator < neurons[:, 0]) & (more.leak >= 1).all(1),
    ]
    for source, target, delay in (
        (networks.fixed_source, networks.fixed_target, more.fixed_delay),
        (networks.plastic_source, networks.plastic_target, more.plastic_delay),
    ):
        used, latest = target != PAD, inputs + torch.where(delay > 0, neurons, target)
        wired = (source >= 0) & (source <= latest) & (target >= 0) & (target < neurons)
        sound += [used[:, 1:] <= used[:, :-1], torch.where(used, wired, (source == PAD) & (delay == 0))]
        sound.append((delay >= 0) & (delay <= MAX_DELAY))
    if not all(check.all() for check in sound):
        kind = "DPC networks" if extras else "feed-forward DPC networks"
        raise ValueError(f"the state dict does not describe {kind} of {inputs} inputs")


def check_call(networks: Padded, work: Work, state: DPCState) -> None:
    (count, time, inputs), cells = work.x.shape, work.series.shape
    check_structure(networks, work.extras, inputs, work.outputs)
    shapes = (
        (*cells, networks.plastic_target.shape[1]),
        (cells[1], history_size(networks, work.extras)),
        cells,
    )
    fits = tuple(tensor.shape for tensor in state) == shapes and (cells[0], len(work.lengths)) == (
        len(networks.m),
        count,
    )
    bounded = [(work.lengths, time), (work.series, count - 1), (state.steps, 2**62)]
    if work.segments is not None:
        bounded, fits = [*bounded, (work.segments, time)], fits and len(work.segments) == count
    if not fits or any(((tensor < 0) | (tensor > most)).any() for tensor, most in bounded):
        raise ValueError("the lengths, series, segments or state do not fit these networks and this x")
