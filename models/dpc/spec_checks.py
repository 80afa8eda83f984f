"""What a network's dictionary must be like."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from .constants import ACTIVATIONS, CORRELATIONS, MAX_DELAY, MAX_OUTPUTS, MAX_WINDOW

# Keys that give some neurons a number, and the fields of `Extras` that hold those.
PER_NEURON = {"leaks": "leak", "beta_scales": "beta_scale", "tau_scales": "tau_scale"}
REQUIRED_KEYS = ("inputs", "synapses", "correlation", "beta", "tau", "m")
OPTIONAL_KEYS = ("neurons", "threshold", "outputs", *PER_NEURON, "hebb", "modulator")


def output_names(outputs: int | None) -> list[str]:
    return [f"y{index}" for index in range(outputs)] if outputs else ["y"]


def check(spec: Mapping[str, Any]) -> None:
    _check_parameters(spec)
    hidden, outputs = dict(spec.get("neurons", {})), output_names(spec.get("outputs"))
    _check_neurons(hidden, outputs, spec["inputs"])
    _check_synapses(list(spec["synapses"]), hidden, outputs, spec["inputs"])
    if "modulator" in spec and not (isinstance(spec["modulator"], str) and spec["modulator"] in hidden):
        raise ValueError(f"modulator must name a hidden neuron, not {spec['modulator']!r}")
    for key in PER_NEURON:
        by_neuron, least = spec.get(key, {}), int(key == "leaks")
        if not isinstance(by_neuron, Mapping) or not all(
            name in hidden or name in outputs for name in by_neuron
        ):
            raise ValueError(f"{key} must be a dictionary by the names of neurons, not {by_neuron!r}")
        if not all(_is_finite(value) and value >= least for value in by_neuron.values()):
            raise ValueError(f"each of {key} must be a finite number of at least {least}, not {by_neuron!r}")


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _is_whole(value: object, low: int, high: int) -> bool:
    return isinstance(value, Integral) and low <= int(value) <= high


def _is_input(name: object, inputs: int) -> bool:
    if not (isinstance(name, str) and name[1:].isdecimal()):
        return name == "bias"
    return name == f"x{int(name[1:])}" and int(name[1:]) < inputs


def _check_parameters(spec: Mapping[str, Any]) -> None:
    if missing := [key for key in REQUIRED_KEYS if key not in spec]:
        raise ValueError(f"the network has no {missing[0]!r}")
    if unknown := [key for key in spec if key not in REQUIRED_KEYS + OPTIONAL_KEYS]:
        raise ValueError(f"unknown key {unknown[0]!r}; a network has {REQUIRED_KEYS + OPTIONAL_KEYS}")
    inputs, tau, m = spec["inputs"], spec["tau"], spec["m"]
    hebb = spec.get("hebb")
    is_hebb = isinstance(hebb, Sequence) and len(hebb) == 4 and all(map(_is_finite, hebb))
    rules = {
        "inputs": (isinstance(inputs, Integral) and 1 <= int(inputs) <= 2**30, "a whole number from 1"),
        "correlation": (spec["correlation"] in CORRELATIONS, " or ".join(CORRELATIONS)),
        "beta": (_is_finite(spec["beta"]), "a finite number"),
        "tau": (_is_finite(tau) and tau >= 1, "a finite number of at least 1"),
        "m": (
            isinstance(m, Integral) and 2 <= int(m) <= MAX_WINDOW,
            f"a whole number from 2 to {MAX_WINDOW}",
        ),
        "neurons": (isinstance(spec.get("neurons", {}), Mapping), "a dictionary of activations"),
        "outputs": (
            _is_whole(spec.get("outputs", 1), 1, MAX_OUTPUTS),
            f"a whole number from 1 to {MAX_OUTPUTS}",
        ),
        "hebb": (
            is_hebb if spec["correlation"] == "hebbian" else "hebb" not in spec,
            "four numbers, given with the hebbian rule",
        ),
        "threshold": (_is_finite(spec.get("threshold", 0)), "a finite number"),
    }
    for key, (holds, wanted) in rules.items():
        if not holds:
            raise ValueError(f"{key} must be {wanted}, not {spec.get(key)!r}")


def _check_neurons(hidden: Mapping[str, str], outputs: list[str], inputs: int) -> None:
    for name, activation in hidden.items():
        if name in outputs or _is_input(name, inputs):
            raise ValueError(f"a hidden neuron cannot be named {name!r}")
        if activation not in ACTIVATIONS:
            raise ValueError(f"neuron {name!r} has activation {activation!r}; choose from {ACTIVATIONS}")


def _check_synapses(
    synapses: Sequence[Mapping[str, Any]], hidden: Mapping[str, str], outputs: list[str], inputs: int
) -> None:
    seen = set()
    for synapse in synapses:
        if not isinstance(synapse, Mapping):
            raise ValueError(f"a synapse must be a dictionary, not {synapse!r}")
        source, target, plastic = synapse.get("from"), synapse.get("to"), bool(synapse.get("plastic"))
        if not _is_whole(delay := synapse.get("delay", 0), 0, MAX_DELAY):
            raise ValueError(f"{synapse}: 'delay' must be a whole number from 0 to {MAX_DELAY}")
        if source not in hidden and not _is_input(source, inputs) and not (delay and source in outputs):
            raise ValueError(
                f"{synapse}: 'from' must be x0 to x{inputs - 1}, bias or a hidden neuron, "
                "or an output with a delay"
            )
        if target not in hidden and target not in outputs:
            named = " to ".join(dict.fromkeys([outputs[0], outputs[-1]]))
            raise ValueError(f"{synapse}: 'to' must be {named} or a hidden neuron")
        if plastic and synapse.get("weight"):
            raise ValueError(f"{synapse}: a plastic synapse starts at 0 and takes no weight")
        if not plastic and not _is_finite(synapse.get("weight")):
            raise ValueError(f"{synapse}: a fixed synapse needs a finite weight")
        if (source, target, plastic, delay) in seen:
            raise ValueError(f"{synapse} is listed twice")
        seen.add((source, target, plastic, delay))
