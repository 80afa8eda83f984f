"""A DPC network or detector as one file of C99. No name from the model is written into it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.resources import files
from typing import Any

import jinja2

from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.models import DPCNetwork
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


def of_network(network: DPCNetwork) -> str:
    """In float64, as a population's stepper is."""
    return _source("network", network, lambda column: f"x[{column}]", True, real="double")


def of_detector(detector: DPCDetector) -> str:
    """Its state is float32, as the search's was."""
    table, plastic_weights, adapts = detector.parts()
    lags = table.lags
    return _source(
        "detector",
        detector.network_,
        lambda column: f"past(s, {column // len(lags)}, {lags[column % len(lags)]})",
        adapts,
        real="float",
        detector=detector,
        table=table,
        plastic_weights=plastic_weights,
    )


def _source(form: str, model: DPCNetwork, reading: Callable[[int], str], adapts: bool, **more: Any) -> str:
    """``reading`` gives the C for one of the network's inputs."""
    network, inputs = parse(model.to_dict())[0], model.inputs

    def present(source: int) -> str:
        if source >= inputs:
            return f"s->value[{source - inputs - 1}]" if source > inputs else "1"
        return reading(source)

    synapses, lines = list(_synapses(network)), 0
    for synapse in synapses:
        synapse["present"], synapse["line"] = present(synapse["source"]), lines
        lines += synapse["delay"]
        synapse["read"] = f"s->line[{lines - 1}]" if synapse["delay"] else synapse["present"]
    neurons = [
        {
            "formula": FORMULAS[ACTIVATIONS[code]],
            "leak": leak,
            "terms": [term for term in synapses if term["target"] == at],
        }
        for at, (code, leak) in enumerate(zip(network["activation"], network["leak"], strict=True))
    ]
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files("neuroevo.export") / name).read_text("utf-8")),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["listed"] = _listed
    return environment.get_template(f"{form}.c.jinja").render(
        network=network,
        neurons=neurons,
        inputs=inputs,
        outputs=model.outputs or 1,
        synapses=synapses,
        lines=lines,
        learners=[term for term in synapses if "link" in term] if adapts else [],
        modulator=None if network["modulator"] == PAD else network["modulator"],
        reads_inputs=any(term["source"] < inputs for term in synapses),
        flat=FLAT,
        **more,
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
                tau = min(max(tau, 1.0), sys.float_info.max)
                yield synapse | {"weight": f"s->weight[{at}]", "link": at, "beta": beta, "tau": tau}


def _listed(values: Iterable[float]) -> str:
    return ", ".join(repr(float(value)) for value in values)
