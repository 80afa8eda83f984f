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
ALL_ACTIVATIONS = ACTIVATIONS | {
    "tanh": math.tanh,
    "sigmoid": lambda s: (1 + math.tanh(s / 2)) / 2,
    "sine": math.sin,
}


def correlation(rule, first, second, hebb=None):
    if rule == "hebbian":
        return fmean(
            hebb[0] * a * b + hebb[1] * a + hebb[2] * b + hebb[3] for a, b in zip(first, second, strict=True)
        )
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

    names = [f"y{index}" for index in range(spec["outputs"])] if "outputs" in spec else ["y"]
    outputs, steps, windows = [], [], {index: [] for index in plastic}

    def ago(name, delay):
        return steps[-1 - delay][name] if delay < len(steps) else 0.0

    def read(synapse):
        return ago(synapse["from"], synapse["delay"]) if synapse.get("delay") else value(synapse["from"])

    def value(name):
        if name not in steps[-1]:
            total = sum(
                weight * read(s) for s, weight in zip(synapses, weights, strict=True) if s["to"] == name
            )
            fresh, leak = (
                ALL_ACTIVATIONS[spec["neurons"].get(name, "linear")](total),
                spec.get("leaks", {}).get(name),
            )
            steps[-1][name] = fresh / leak + (1 - 1 / leak) * ago(name, 1) if leak else fresh
        return steps[-1][name]

    for step, row in enumerate(rows):
        steps.append({"bias": 1.0} | {f"x{index}": float(x) for index, x in enumerate(row)})
        for name in [*spec["neurons"], *names]:
            value(name)
        outputs.append([*map(value, names)] if "outputs" in spec else value("y"))
        gate = min(max(value(spec["modulator"]), 0), 1) if "modulator" in spec else 1
        for index in plastic if step < adapt_steps else ():
            target = synapses[index]["to"]
            windows[index] = [*windows[index], (read(synapses[index]), value(target))][-spec["m"] :]
            r = correlation(spec["correlation"], *zip(*windows[index], strict=True), spec.get("hebb"))
            beta, tau = (spec[key] * spec.get(f"{key}_scales", {}).get(target, 1) for key in ("beta", "tau"))
            weights[index] += gate * (-weights[index] - beta * r) / max(tau, 1)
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


def general_spec(rng, outputs=2, activations=tuple(ALL_ACTIVATIONS), inputs=3):
    """With delays in any direction, leaks, and each kind of plasticity, in a mixture that varies."""
    # A loop through a square soon overflows.
    spec = random_spec(rng, inputs, activations=[name for name in activations if name != "square"])
    hidden, names = list(spec["neurons"]), [f"y{index}" for index in range(outputs)] if outputs else ["y"]
    sources, synapses = [*(f"x{index}" for index in range(inputs)), "bias", *hidden, *names], {}
    for synapse in spec["synapses"]:
        synapse["to"] = str(rng.choice(names)) if synapse["to"] == "y" else synapse["to"]
    for _ in range(rng.integers(7)):
        ends = {
            "from": str(rng.choice(sources)),
            "to": str(rng.choice(hidden + names)),
            "delay": int(rng.choice([1, 1, 2, 4])),
        }
        synapses[tuple(ends.values())] = ends | (
            {"plastic": True} if rng.random() < 0.3 else {"weight": rng.uniform(-0.5, 0.5)}
        )
    spec["synapses"] += synapses.values()
    for key, least in (("leaks", 1), ("beta_scales", 0), ("tau_scales", 0.5)):
        if own := {name: least + rng.uniform(0, 2) for name in hidden + names if rng.random() < 0.3}:
            spec[key] = own
    if rng.random() < 0.3:
        spec |= {"correlation": "hebbian", "hebb": rng.uniform(-0.5, 1, 4).tolist()}
    if hidden and rng.random() < 0.4:
        spec["modulator"] = str(rng.choice(hidden))
    return spec | ({"outputs": outputs} if outputs else {})


def linear_spec(fixed, plastic, **parameters):
    """No hidden neurons: ``fixed`` maps sources to weights, and ``plastic`` lists sources."""
    synapses = [{"from": source, "to": "y", "weight": weight} for source, weight in fixed.items()]
    synapses += [{"from": source, "to": "y", "plastic": True} for source in plastic]
    defaults = {"inputs": 2, "neurons": {}, "correlation": "pearson", "beta": 1.0, "tau": 10.0, "m": 5}
    return defaults | parameters | {"synapses": synapses}
