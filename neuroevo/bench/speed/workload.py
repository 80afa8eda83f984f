"""The reference workload, on which every speed figure is measured."""

from typing import Any

import numpy as np
import torch

from neuroevo.models import DPCNetwork, DPCPopulation

INPUTS, HIDDEN, FIXED, PLASTIC, STEPS = 4, 5, 11, 4, 1900


def reference_spec(rng: np.random.Generator) -> dict[str, Any]:
    """A random topology in which every neuron has a fixed input and reaches ``y``: nothing can be skipped."""
    hidden = [f"h{index}" for index in range(HIDDEN)]
    sources, targets = [*(f"x{index}" for index in range(INPUTS)), "bias", *hidden], [*hidden, "y"]
    pairs = [(source, target) for target in range(HIDDEN + 1) for source in range(INPUTS + 1 + target)]
    fixed = {(int(rng.integers(INPUTS + 1 + target)), target) for target in range(HIDDEN + 1)}
    for neuron in range(HIDDEN):
        if all(source != INPUTS + 1 + neuron for source, _ in fixed):
            fixed.add((INPUTS + 1 + neuron, int(rng.integers(neuron + 1, HIDDEN + 1))))
    while len(fixed) < FIXED:
        fixed.add(pairs[rng.integers(len(pairs))])
    plastic = [pairs[index] for index in rng.choice(len(pairs), PLASTIC, replace=False)]
    return {
        "inputs": INPUTS,
        "neurons": dict.fromkeys(hidden, "step"),
        "synapses": [{"from": sources[s], "to": targets[t], "weight": rng.normal()} for s, t in sorted(fixed)]
        + [{"from": sources[s], "to": targets[t], "plastic": True} for s, t in plastic],
        "correlation": "pearson",
        "beta": rng.uniform(0.1, 2),
        "tau": rng.uniform(10, 200),
        "m": int(rng.integers(2, 51)),
    }


def reference_specs(networks: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng(0)
    return [reference_spec(rng) for _ in range(networks)]


def with_loops(spec: dict[str, Any], plastic: bool) -> dict[str, Any]:
    """The same size, with loops on its last four neurons in place of its plastic synapses."""
    fixed = [synapse for synapse in spec["synapses"] if "weight" in synapse]
    kind = {"plastic": True} if plastic else {"weight": 0.5}
    loops = [{"from": name, "to": name, "delay": 1} | kind for name in [*spec["neurons"], "y"][-PLASTIC:]]
    return spec | {"synapses": fixed + loops}


def reference_population(networks: int) -> DPCPopulation:
    return DPCPopulation.from_networks(map(DPCNetwork.from_dict, reference_specs(networks)))


def reference_series(steps: int = STEPS) -> torch.Tensor:
    return torch.from_numpy(np.random.default_rng(0).standard_normal((steps, INPUTS), dtype=np.float32))
