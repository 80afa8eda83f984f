"""The DPC rule in plain Python, sharing no code with the package, and random networks to try it on."""

import math
from statistics import fmean

ACTIVATIONS = {
    "linear": lambda s: s,
    "step": lambda s: float(s > 0),
    "relu": lambda s: max(s, 0.0),
    "abs": abs,
    "square": lambda s: s * s,
    "gaussian": lambda s: math.exp(-s * s),
}


def correlation(rule, first, second):
    if rule == "product":
        return fmean(a * b for a, b in zip(first, second, strict=True))
    centred, deviations = [], []
    for signal in (first, second):
        mean = fmean(signal)
        variance = fmean((value - mean) ** 2 for value in signal)
        if variance <= 1e-8 * (1 + mean**2):
            return 0.0
        centred.append([value - mean for value in signal])
        deviations.append(math.sqrt(variance))
    return correlation("product", *centred) / math.prod(deviations)


def run(spec, rows, adapt_steps=math.inf):
    """y at each step, and the final plastic weights in the order of the spec."""
    synapses = spec["synapses"]
    weights = [synapse.get("weight", 0.0) for synapse in synapses]
    plastic = [index for index, synapse in enumerate(synapses) if synapse.get("plastic")]

    def value(name, known):
        if name not in known:
            terms = zip(synapses, weights, strict=True)
            total = sum(weight * value(s["from"], known) for s, weight in terms if s["to"] == name)
            known[name] = ACTIVATIONS[spec["neurons"].get(name, "linear")](total)
        return known[name]

    outputs, past = [], []
    for step, row in enumerate(rows):
        known = {"bias": 1.0} | {f"x{index}": float(x) for index, x in enumerate(row)}
        for name in [*spec["neurons"], "y"]:
            value(name, known)
        outputs.append(known["y"])
        if step < adapt_steps:
            past = [*past, known][-spec["m"] :]
            for index in plastic:
                ends = [[then[synapses[index][end]] for then in past] for end in ("from", "to")]
                r = correlation(spec["correlation"], *ends)
                weights[index] += (-weights[index] - spec["beta"] * r) / spec["tau"]
    return outputs, [weights[index] for index in plastic]


def random_spec(rng, inputs=3, hidden=None, activations=tuple(ACTIVATIONS), **overrides):
    """Neurons and synapses come in no useful order, and some neurons are dead or have no input."""
    hidden = [f"n{index}" for index in range(rng.integers(7) if hidden is None else hidden)]
    sources, synapses = [*(f"x{index}" for index in range(inputs)), "bias"], []
    for target in [*hidden, "y"]:
        for source in sources:
            if rng.random() < 2.5 / len(sources):
                synapses.append({"from": source, "to": target, "weight": rng.uniform(-0.7, 0.7)})
            if rng.random() < 1.2 / len(sources):
                synapses.append({"from": source, "to": target, "plastic": True})
        sources.append(target)
    rng.shuffle(synapses)
    rng.shuffle(hidden)
    return {
        "inputs": inputs,
        "neurons": {name: str(rng.choice(activations)) for name in hidden},
        "synapses": synapses,
        "correlation": str(rng.choice(["product", "pearson"])),
        "beta": rng.uniform(0.1, 0.8),
        "tau": rng.uniform(30, 100),
        "m": int(rng.choice([2, 3, 5, 9, 20])),
    } | overrides


def linear_spec(fixed, plastic, **parameters):
    """No hidden neurons: ``fixed`` maps sources to weights, and ``plastic`` lists sources."""
    synapses = [{"from": source, "to": "y", "weight": weight} for source, weight in fixed.items()]
    synapses += [{"from": source, "to": "y", "plastic": True} for source in plastic]
    defaults = {"inputs": 2, "neurons": {}, "correlation": "pearson", "beta": 1.0, "tau": 10.0, "m": 5}
    return defaults | parameters | {"synapses": synapses}
