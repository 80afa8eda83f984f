"""Networks as plain dictionaries, to and from the fields of ``Padded`` as plain lists."""

import math
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from numbers import Integral, Real
from typing import Any, NamedTuple

from .constants import ACTIVATIONS, CORRELATIONS, MAX_WINDOW, PAD

REQUIRED_KEYS = ("inputs", "synapses", "correlation", "beta", "tau", "m")
OPTIONAL_KEYS = ("neurons", "threshold")


class Labels(NamedTuple):
    """What a dictionary says that the tensors do not."""

    hidden: list[str]  # names, in topological order
    plastic: list[bool]  # how the two kinds of synapse interleave


def parse(spec: Mapping[str, Any]) -> tuple[dict[str, Any], Labels]:
    """One network, unpadded. Raises ``ValueError`` naming what is wrong."""
    _check_parameters(spec)
    inputs, hidden, synapses = spec["inputs"], dict(spec.get("neurons", {})), list(spec["synapses"])
    _check_neurons(hidden, inputs)
    _check_synapses(synapses, hidden, inputs)
    order = _topological_order(hidden, synapses)
    place = {name: index for index, name in enumerate([*order, "y"])}

    def source(name: str) -> int:
        return inputs + 1 + place[name] if name in place else inputs if name == "bias" else int(name[1:])

    fixed = [synapse for synapse in synapses if not synapse.get("plastic")]
    plastic = [synapse for synapse in synapses if synapse.get("plastic")]
    network = {
        "activation": [ACTIVATIONS.index(hidden.get(name, "linear")) for name in place],
        "fixed_source": [source(synapse["from"]) for synapse in fixed],
        "fixed_target": [place[synapse["to"]] for synapse in fixed],
        "fixed_weight": [float(synapse["weight"]) for synapse in fixed],
        "plastic_source": [source(synapse["from"]) for synapse in plastic],
        "plastic_target": [place[synapse["to"]] for synapse in plastic],
        "pearson": spec["correlation"] == "pearson",
        "beta": float(spec["beta"]),
        "tau": float(spec["tau"]),
        "m": int(spec["m"]),
        "threshold": float(spec.get("threshold", math.inf)),
    }
    return network, Labels(order, [bool(synapse.get("plastic")) for synapse in synapses])


def describe(network: Mapping[str, Any], inputs: int, labels: Labels | None = None) -> dict[str, Any]:
    activations = [ACTIVATIONS[code] for code in network["activation"] if code != PAD][:-1]
    hidden = labels.hidden if labels else [f"h{index}" for index in range(len(activations))]
    names = ["bias", *hidden, "y"]

    def ends(source: int, target: int) -> dict[str, Any]:
        name = f"x{source}" if source < inputs else names[source - inputs]
        return {"from": name, "to": names[1 + target]}

    fixed = zip(network["fixed_source"], network["fixed_target"], network["fixed_weight"], strict=True)
    plastic = zip(network["plastic_source"], network["plastic_target"], strict=True)
    kinds = {
        False: [
            ends(source, target) | {"weight": weight} for source, target, weight in fixed if target != PAD
        ],
        True: [ends(source, target) | {"plastic": True} for source, target in plastic if target != PAD],
    }
    order = labels.plastic if labels else [kind for kind, synapses in kinds.items() for _ in synapses]
    waiting = {kind: iter(synapses) for kind, synapses in kinds.items()}
    spec = {
        "inputs": inputs,
        "neurons": dict(zip(hidden, activations, strict=True)),
        "synapses": [next(waiting[kind]) for kind in order],
        "correlation": CORRELATIONS[network["pearson"]],
    }
    return spec | {key: network[key] for key in ("beta", "tau", "m", "threshold") if network[key] != math.inf}


def without_dead_structure(spec: Mapping[str, Any]) -> dict[str, Any]:
    """The same network, less the neurons and synapses with no path to ``y``."""
    live: set[str] = set()
    reached = {"y"}
    while reached:
        live |= reached
        reached = {synapse["from"] for synapse in spec["synapses"] if synapse["to"] in reached} - live
    return {
        **spec,
        "neurons": {name: activation for name, activation in spec["neurons"].items() if name in live},
        "synapses": [synapse for synapse in spec["synapses"] if synapse["to"] in live],
    }


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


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
        "threshold": (_is_finite(spec.get("threshold", 0)), "a finite number"),
    }
    for key, (holds, wanted) in rules.items():
        if not holds:
            raise ValueError(f"{key} must be {wanted}, not {spec[key]!r}")


def _check_neurons(hidden: Mapping[str, str], inputs: int) -> None:
    for name, activation in hidden.items():
        if name == "y" or _is_input(name, inputs):
            raise ValueError(f"a hidden neuron cannot be named {name!r}")
        if activation not in ACTIVATIONS:
            raise ValueError(f"neuron {name!r} has activation {activation!r}; choose from {ACTIVATIONS}")


def _check_synapses(synapses: Sequence[Mapping[str, Any]], hidden: Mapping[str, str], inputs: int) -> None:
    seen = set()
    for synapse in synapses:
        if not isinstance(synapse, Mapping):
            raise ValueError(f"a synapse must be a dictionary, not {synapse!r}")
        source, target, plastic = synapse.get("from"), synapse.get("to"), bool(synapse.get("plastic"))
        if source not in hidden and not _is_input(source, inputs):
            raise ValueError(f"{synapse}: 'from' must be x0 to x{inputs - 1}, bias or a hidden neuron")
        if target not in hidden and target != "y":
            raise ValueError(f"{synapse}: 'to' must be y or a hidden neuron")
        if plastic and synapse.get("weight"):
            raise ValueError(f"{synapse}: a plastic synapse starts at 0 and takes no weight")
        if not plastic and not _is_finite(synapse.get("weight")):
            raise ValueError(f"{synapse}: a fixed synapse needs a finite weight")
        if (source, target, plastic) in seen:
            raise ValueError(f"{synapse} is listed twice")
        seen.add((source, target, plastic))


def _topological_order(hidden: Mapping[str, str], synapses: Sequence[Mapping[str, Any]]) -> list[str]:
    links = [(s["from"], s["to"]) for s in synapses if s["from"] in hidden and s["to"] in hidden]
    listed = {name: index for index, name in enumerate(hidden)}
    # An order that already works is kept, so that a saved network adds its terms as before.
    if all(listed[source] < listed[target] for source, target in links):
        return list(hidden)
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(hidden, ()))
    for source, target in links:
        sorter.add(target, source)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        raise ValueError(f"the synapses form a cycle: {' -> '.join(error.args[1])}") from None
