"""Taking out of a finished network whatever cannot make ``y`` vary."""

from collections import Counter
from typing import Any

import torch

from neuroevo.models import DPCNetwork
from neuroevo.models.dpc.spec import is_general, without_dead_structure


def pruned(network: DPCNetwork) -> DPCNetwork:
    """The same ``y``, to rounding, without plastic synapses that stay at zero or constant neurons."""
    spec = network.to_dict()
    if is_general(spec):
        # With memory, even the bias varies at first.
        return network
    constants, kept = {"bias": 1.0}, []
    for neuron in [*spec["neurons"], "y"]:
        incoming = [synapse for synapse in spec["synapses"] if synapse["to"] == neuron]
        fixed = [synapse for synapse in incoming if "weight" in synapse]
        varying = [synapse for synapse in fixed if synapse["from"] not in constants and synapse["weight"]]
        offset = sum(synapse["weight"] * constants.get(synapse["from"], 0.0) for synapse in fixed)
        plastic = [synapse for synapse in incoming if "plastic" in synapse and spec["beta"]]
        # Pearson's rule learns nothing where either end is flat.
        if spec["correlation"] == "pearson":
            plastic = [synapse for synapse in plastic if varying and synapse["from"] not in constants]
        if not (varying or plastic or neuron == "y"):
            constants[neuron] = _activated(spec, neuron, offset)
        kept += [*varying, *plastic]
        if offset != 0:
            kept.append({"from": "bias", "to": neuron, "weight": offset})
    smaller = without_dead_structure(spec | {"synapses": kept})
    # An untouched network keeps the order in which it adds its terms.
    same = Counter(map(_ends, smaller["synapses"])) == Counter(map(_ends, spec["synapses"]))
    return network if same and smaller["neurons"] == spec["neurons"] else DPCNetwork.from_dict(smaller)


def _ends(synapse: dict[str, Any]) -> tuple[str, str, bool]:
    return synapse["from"], synapse["to"], "plastic" in synapse


def _activated(spec: dict[str, Any], neuron: str, total: float) -> float:
    synapses = [{"from": "bias", "to": neuron, "weight": total}, {"from": neuron, "to": "y", "weight": 1.0}]
    alone = spec | {"inputs": 1, "neurons": {neuron: spec["neurons"][neuron]}, "synapses": synapses}
    y, _ = DPCNetwork.from_dict(alone)(torch.zeros(1, 1, dtype=torch.float64), backend="reference")
    return float(y)
