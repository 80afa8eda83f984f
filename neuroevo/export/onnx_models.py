"""DPC networks and kernel networks as ONNX. Each takes float32 ``x [rows, ·]``, and computes in float64."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from onnx import ModelProto

from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.export.onnx_graph import BOOL, DOUBLE, FLOAT, Graph
from neuroevo.models import DPCNetwork
from neuroevo.models.dpc.constants import ACTIVATIONS, FLAT, PAD
from neuroevo.models.dpc.spec import parse
from neuroevo.models.ebfdd.network import KernelNetwork

OPERATIONS = {"linear": "Identity", "abs": "Abs", "tanh": "Tanh", "sigmoid": "Sigmoid", "sine": "Sin"}


def of_kernels(model: KernelDetector | KernelNetwork) -> ModelProto:
    kernels = model if isinstance(model, KernelDetector) else KernelDetector.uncalibrated(model)
    g = Graph("kernels")
    x = g("Cast", g.input(["rows", kernels.n_features_in_], FLOAT, "x"), to=DOUBLE)
    whitened = g("MatMul", g("Sub", x, kernels.means[:, None]), kernels.whitening.swapaxes(1, 2))
    logits = g(
        "Sub", kernels.log_weights[:, None], g("Mul", g("ReduceSumSquare", whitened, [2], keepdims=0), 0.5)
    )
    largest = g("ReduceMax", logits, [0], keepdims=0)
    nearness = g(
        "Add", largest, g("Log", g("ReduceSum", g("Exp", g("Sub", logits, largest)), [0], keepdims=0))
    )
    g.output(g("Neg", nearness), ["rows"], FLOAT, "score")
    if isinstance(model, KernelDetector):
        return g.model(threshold=model.threshold_)
    g.output(g("Mul", g("Tanh", g("Mul", g("Exp", nearness), 2 / 3)), 1.7159), ["rows"], FLOAT, "y")
    return g.model()


def of_network(model: DPCNetwork, stateful: bool) -> ModelProto:
    """A state is one vector, of zeros at first. Without one, each call starts from an empty history."""
    g, network, outputs = Graph("series"), parse(model.to_dict())[0], model.outputs
    x = g("Cast", g.input(["rows", model.inputs], FLOAT, "x"), to=DOUBLE)
    weights = np.zeros(len(network["plastic_target"]))
    step, starts = _step(network, model.inputs, outputs or 1, weights, "adapt" if stateful else True)
    sizes = [*map(len, starts)]
    state = g.input([sum(sizes)], DOUBLE, "state") if stateful else np.concatenate(starts)
    *ends, y = _scan(g, step, g.several("Split", len(sizes), state, sizes), x)
    g.output(y if outputs else g("Squeeze", y, [1]), ["rows", outputs] if outputs else ["rows"], FLOAT, "y")
    if stateful:
        g.input([], BOOL, "adapt")
        g.output(g("Concat", *ends, axis=0), [sum(sizes)], DOUBLE, "next_state")
    return g.model()


def of_detector(model: DPCDetector) -> ModelProto:
    """Each call starts from an empty history."""
    g, network = Graph("series"), parse(model.network_.to_dict())[0]
    table, weights, adapts = model.parts()
    x = g("Cast", g.input(["rows", model.n_features_in_], FLOAT, "x"), to=DOUBLE)
    time = g("Range", 0, g("Gather", g("Shape", x), 0), 1)
    then = g("Max", g("Sub", g("Unsqueeze", time, [1]), list(table.lags)), 0)
    lagged = g("Gather", g("Div", g("Sub", x, table.offset), table.scale), then)
    columns = g("Reshape", g("Transpose", lagged, perm=[0, 2, 1]), [-1, table.columns])
    step = _step(network, table.columns, model.network_.outputs or 1, weights.astype(np.float64), adapts)
    y = _scan(g, *step, columns)[-1]
    g.output(g("ReduceMax", g("Abs", y), [1], keepdims=0), ["rows"], FLOAT, "score")
    return g.model(threshold=model.threshold_, warmup=model.warmup_)


def _scan(g: Graph, step: Graph, starts: Sequence[Any], x: str) -> list[str]:
    """What the step carries after the last row, and then ``y [rows, outputs]``."""
    return g.several("Scan", len(starts) + 1, *starts, x, body=step.proto(), num_scan_inputs=1)


def _step(
    network: Mapping[str, Any], inputs: int, outputs: int, weights: np.ndarray, adapts: bool | str
) -> tuple[Graph, list[np.ndarray]]:
    """One row's graph, in which every value has the shape ``[1]``, and the start of each vector it carries.

    ``adapts`` may name a bool of the outer graph.
    """
    g, starts, updates = Graph("step"), [], {}

    def carried(start: np.ndarray) -> str:
        starts.append(start)
        name = g.input(start.shape)
        updates[name] = name
        return name

    synapses = [
        (source, target, carried(np.zeros(delay)) if delay else None)
        for kind in ("fixed", "plastic")
        for source, target, delay in zip(
            *(network[f"{kind}_{key}"] for key in ("source", "target", "delay")), strict=True
        )
    ]
    plastic = [carried(weights[at : at + 1]) for at in range(len(weights))]
    lasts = [carried(np.zeros(1)) if leak > 1 else "" for leak in network["leak"]]
    windows = [[carried(np.zeros(network["m"])) for _ in "ab"] for _ in plastic if adapts]
    count, row = carried(np.zeros(1)), g.input([inputs])
    factors, values = [*network["fixed_weight"], *plastic], list[str]()

    def read(source: int, line: str | None = None) -> Any:
        if line:
            return g("Gather", line, [-1])
        return (
            g("Gather", row, [source])
            if source < inputs
            else values[source - inputs - 1]
            if source > inputs
            else [1.0]
        )

    def pushed(value: Any, line: str) -> str:
        updates[line] = g("Slice", g("Concat", value, line, axis=0), [0], [-1])
        return updates[line]

    for neuron, (code, leak, last) in enumerate(
        zip(network["activation"], network["leak"], lasts, strict=True)
    ):
        terms = [
            g("Mul", factor, read(a, line))
            for factor, (a, b, line) in zip(factors, synapses, strict=True)
            if b == neuron
        ]
        values.append(_activated(g, g("Sum", [0.0], *terms), ACTIVATIONS[code]))
        if last:
            values[-1] = updates[last] = g("Add", last, g("Div", g("Sub", values[-1], last), leak))
    m = float(network["m"])
    updates[count] = g("Min", g("Add", count, 1.0), m)
    filled = g("Cast", g("Less", g("Range", 0.0, m, 1.0), updates[count]), to=DOUBLE)
    shares = g("Div", filled, updates[count])
    gate = 1.0 if network["modulator"] == PAD else g("Min", g("Max", values[network["modulator"]], 0.0), 1.0)
    for weight, (a, b), (source, target, line) in zip(
        plastic, windows, synapses[len(network["fixed_weight"]) :], strict=False
    ):
        r = _correlation(g, pushed(read(source, line), a), pushed(values[target], b), shares, network)
        beta, tau = (network[key] * network[f"{key}_scale"][target] for key in ("beta", "tau"))
        updates[weight] = g(
            "Sub", weight, g("Mul", gate, g("Div", g("Add", weight, g("Mul", r, beta)), max(tau, 1.0)))
        )
    if isinstance(adapts, str):
        for name in (count, *plastic, *chain(*windows)):
            updates[name] = g("Where", adapts, updates[name], name)
    for source, _, line in synapses:
        if line:
            pushed(read(source), line)
    for start, update in zip(starts, updates.values(), strict=True):
        g.output(update, start.shape)
    g.output(g("Concat", *values[-outputs:], axis=0), [outputs])
    return g, starts


def _activated(g: Graph, total: str, activation: str) -> str:
    if activation in OPERATIONS:
        return g(OPERATIONS[activation], total)
    if activation in ("step", "relu"):
        return (
            g("Cast", g("Greater", total, 0.0), to=DOUBLE) if activation == "step" else g("Max", total, 0.0)
        )
    square = g("Mul", total, total)
    return square if activation == "square" else g("Exp", g("Neg", square))


def _correlation(g: Graph, a: str, b: str, shares: str, network: Mapping[str, Any]) -> str:
    def mean(values: str) -> str:
        return g("ReduceSum", g("Mul", values, shares))

    means = mean(a), mean(b)
    if not network["pearson"]:
        parts = mean(g("Mul", a, b)), *means, [1.0]
        return g(
            "Sum", *(g("Mul", factor, part) for factor, part in zip(network["hebb"], parts, strict=True))
        )
    centred = [g("Sub", window, middle) for window, middle in zip((a, b), means, strict=True)]
    variances = [mean(g("Mul", window, window)) for window in centred]
    floors = [g("Mul", g("Add", g("Mul", middle, middle), 1.0), FLAT) for middle in means]
    varies = g("And", *(g("Greater", *pair) for pair in zip(variances, floors, strict=True)))
    spread = g("Max", g("Sqrt", g("Mul", *variances)), FLAT)
    return g("Mul", g("Cast", varies, to=DOUBLE), g("Div", mean(g("Mul", *centred)), spread))
