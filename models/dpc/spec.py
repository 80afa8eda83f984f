"""Networks as plain dictionaries, to and from the fields of ``Padded`` as plain lists."""

import math
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from .constants import ACTIVATIONS, CORRELATIONS, PAD, PLAIN_ACTIVATIONS, PRODUCT_RULE
from .spec_checks import PER_NEURON, check, output_names


class Labels(NamedTuple):
    """What a dictionary says that the tensors do not."""

    hidden: list[str]  # names, in topological order
    plastic: list[bool]  # how the two kinds of synapse interleave


def is_general(spec: Mapping[str, Any]) -> bool:
    """Whether it needs ``Extras``."""
    return (
        any(spec.get(key) for key in ("outputs", "modulator", "hebb", *PER_NEURON))
        or any(synapse.get("delay") for synapse in spec["synapses"])
        or any(activation not in PLAIN_ACTIVATIONS for activation in spec.get("neurons", {}).values())
    )


def parse(spec: Mapping[str, Any]) -> tuple[dict[str, Any], Labels]:
    """One network, unpadded. Raises ``ValueError`` naming what is wrong."""
    check(spec)
    inputs, hidden, synapses = spec["inputs"], dict(spec.get("neurons", {})), list(spec["synapses"])
    order = _topological_order(hidden, synapses)
    place = {name: index for index, name in enumerate([*order, *output_names(spec.get("outputs"))])}

    def source(name: str) -> int:
        return inputs + 1 + place[name] if name in place else inputs if name == "bias" else int(name[1:])

    network = {
        "activation": [ACTIVATIONS.index(hidden.get(name, "linear")) for name in place],
        "fixed_weight": [float(synapse["weight"]) for synapse in synapses if not synapse.get("plastic")],
        "pearson": spec["correlation"] == "pearson",
        "beta": float(spec["beta"]),
        "tau": float(spec["tau"]),
        "m": int(spec["m"]),
        "threshold": float(spec.get("threshold", math.inf)),
        "hebb": [float(factor) for factor in spec.get("hebb", PRODUCT_RULE)],
        "modulator": place.get(spec.get("modulator", ""), PAD),
    }
    for kind in ("fixed", "plastic"):
        of_kind = [synapse for synapse in synapses if bool(synapse.get("plastic")) == (kind == "plastic")]
        network[f"{kind}_source"] = [source(synapse["from"]) for synapse in of_kind]
        network[f"{kind}_target"] = [place[synapse["to"]] for synapse in of_kind]
        network[f"{kind}_delay"] = [int(synapse.get("delay", 0)) for synapse in of_kind]
    for key, field in PER_NEURON.items():
        network[field] = [float(spec.get(key, {}).get(name, 1)) for name in place]
    return network, Labels(order, [bool(synapse.get("plastic")) for synapse in synapses])


def describe(
    network: Mapping[str, Any], inputs: int, outputs: int | None, labels: Labels | None = None
) -> dict[str, Any]:
    """A key that would change nothing is left out."""
    activations = [ACTIVATIONS[code] for code in network["activation"] if code != PAD][: -(outputs or 1)]
    hidden = labels.hidden if labels else [f"h{index}" for index in range(len(activations))]
    neurons = [*hidden, *output_names(outputs)]

    def synapses(kind: str) -> Iterator[dict[str, Any]]:
        for at, (source, target) in enumerate(
            zip(network[f"{kind}_source"], network[f"{kind}_target"], strict=True)
        ):
            if target != PAD:
                name = f"x{source}" if source < inputs else ["bias", *neurons][source - inputs]
                strength = {"weight": network["fixed_weight"][at]} if kind == "fixed" else {"plastic": True}
                delay = network[f"{kind}_delay"][at] if f"{kind}_delay" in network else 0
                yield {"from": name, "to": neurons[target]} | strength | ({"delay": delay} if delay else {})

    waiting = {False: synapses("fixed"), True: synapses("plastic")}
    listed = [next(waiting[kind]) for kind in labels.plastic] if labels else [*waiting[False], *waiting[True]]
    spec: dict[str, Any] = {"inputs": inputs} | ({"outputs": outputs} if outputs else {})
    spec |= {"neurons": dict(zip(hidden, activations, strict=True)), "synapses": listed}
    spec["correlation"] = CORRELATIONS[network["pearson"]]
    spec |= {key: network[key] for key in ("beta", "tau", "m", "threshold") if network[key] != math.inf}
    if not network["pearson"] and tuple(network.get("hebb", PRODUCT_RULE)) != PRODUCT_RULE:
        spec |= {"correlation": "hebbian", "hebb": network["hebb"]}
    if network.get("modulator", PAD) != PAD:
        spec["modulator"] = neurons[network["modulator"]]
    for key, field in PER_NEURON.items():
        if by_name := {
            name: value for name, value in zip(neurons, network.get(field, ()), strict=False) if value != 1
        }:
            spec[key] = by_name
    return spec


def without_dead_structure(spec: Mapping[str, Any]) -> dict[str, Any]:
    """The same network, less the neurons and synapses with no path to an output or the modulator."""
    live: set[str] = set()
    reached = {*output_names(spec.get("outputs")), spec.get("modulator", "bias")}
    while reached:
        live |= reached
        reached = {synapse["from"] for synapse in spec["synapses"] if synapse["to"] in reached} - live
    by_neuron = {key: spec[key] for key in ("neurons", *PER_NEURON) if key in spec}
    return {
        **spec,
        **{
            key: {name: value for name, value in by_name.items() if name in live}
            for key, by_name in by_neuron.items()
        },
        "synapses": [synapse for synapse in spec["synapses"] if synapse["to"] in live],
    }


def _topological_order(hidden: Mapping[str, str], synapses: Sequence[Mapping[str, Any]]) -> list[str]:
    links = [
        (s["from"], s["to"])
        for s in synapses
        if s["from"] in hidden and s["to"] in hidden and not s.get("delay")
    ]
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
        raise ValueError(
            f"the synapses form a cycle: {' -> '.join(error.args[1])}. Delay one of them"
        ) from None
