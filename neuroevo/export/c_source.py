"""A DPC detector as one file of C99. No name from the detector's file is written into it."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from typing import Any

import jinja2

from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.models.dpc.constants import ACTIVATIONS, FLAT, PAD
from neuroevo.models.dpc.spec import parse

FORMULAS = {
    "linear": "sum",
    "step": "sum > 0",
    "relu": "sum < 0 ? 0 : sum",
    "abs": "fabs(sum)",
    "square": "sum * sum",
    "gaussian": "exp(-sum * sum)",
    "tanh": "tanh(sum)",
    "sigmoid": "1 / (1 + exp(-sum))",
    "sine": "sin(sum)",
}


def c_source(detector: DPCDetector) -> str:
    spec, (table, plastic_weights, adapts) = detector.network_.to_dict(), detector.parts()
    network, inputs, lags = parse(spec)[0], spec["inputs"], table.lags

    def present(source: int) -> str:
        if source >= inputs:
            return f"s->value[{source - inputs - 1}]" if source > inputs else "1"
        return f"past(s, {source // len(lags)}, {lags[source % len(lags)]})"

    synapses, lines = list(_synapses(network)), 0
    for synapse in synapses:
        synapse["present"], synapse["line"] = present(synapse["source"]), lines
        lines += synapse["delay"]
        synapse["read"] = f"s->line[{lines - 1}]" if synapse["delay"] else synapse["present"]
    neurons = [
        {
            "formula": FORMULAS[ACTIVATIONS[code]],
            "leak": leak,
            "terms": [own for own in synapses if own["target"] == at],
        }
        for at, (code, leak) in enumerate(zip(network["activation"], network["leak"], strict=True))
    ]
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters["listed"] = _listed
    return environment.from_string((files("neuroevo.export") / "detector.c.jinja").read_text("utf-8")).render(
        detector=detector,
        table=table,
        network=network,
        neurons=neurons,
        outputs=spec.get("outputs", 1),
        synapses=synapses,
        lines=lines,
        plastic_weights=plastic_weights,
        learners=[own for own in synapses if "link" in own] * adapts,
        modulator=None if network["modulator"] == PAD else network["modulator"],
        reads_inputs=any(own["source"] < inputs for own in synapses),
        flat=FLAT,
    )


def _synapses(network: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for kind in ("fixed", "plastic"):
        for at, ends in enumerate(
            zip(*(network[f"{kind}_{key}"] for key in ("source", "target", "delay")), strict=True)
        ):
            synapse = dict(zip(("source", "target", "delay"), ends, strict=True))
            if kind == "fixed":
                yield synapse | {"weight": repr(network["fixed_weight"][at])}
            else:
                beta, tau = (network[key] * network[f"{key}_scale"][ends[1]] for key in ("beta", "tau"))
                yield synapse | {"weight": f"s->weight[{at}]", "link": at, "beta": beta, "tau": max(tau, 1.0)}


def _listed(values: Iterable[float]) -> str:
    return ", ".join(repr(float(value)) for value in values)
