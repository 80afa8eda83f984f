"""A drawing of a DPC network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

POSITIVE, NEGATIVE, PLASTIC = "#2166ac", "#444444", "#e66101"


def network_figure(spec: dict[str, Any], input_names: Sequence[str]) -> Figure:
    """``spec`` lists its neurons in topological order. Inputs that nothing reads are left out."""
    layers = _layers(spec)
    places = {
        node: (depth, 1 - (row + 0.5 + 0.2 * (depth % 2)) / (len(layer) + 0.2))
        for depth, layer in enumerate(layers)
        for row, node in enumerate(layer)
    }
    size = max(7, 1.5 * len(layers)), max(4, 1 + 0.45 * max(map(len, layers)))
    figure = Figure(figsize=np.minimum(size, 24).tolist(), layout="constrained")
    axes = figure.subplots()
    boxes = {}
    for node, place in places.items():
        is_input = node in layers[0] and node != "bias"
        label = input_names[int(node[1:])] if is_input else spec["neurons"].get(node, node)
        colour = "#f0f0f0" if node in layers[0] else "#fee8c8" if node == "y" else "#deebf7"
        box = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": "#777777"}
        text = axes.text(*place, label, ha="center", va="center", size=9, bbox=box, parse_math=False)
        boxes[node] = text.get_bbox_patch()
    # Arrows stop at the boxes, whose extents are known only once they are drawn.
    axes.set(xlim=(-0.5, len(layers) - 0.6), ylim=(0, 1))
    axes.set_axis_off()
    figure.draw_without_rendering()

    for synapse in spec["synapses"]:
        source, target, weight = synapse["from"], synapse["to"], synapse.get("weight")
        bend = 0.14 if weight is None else -0.1 * (places[target][0] - places[source][0] > 1)
        arrow = FancyArrowPatch(
            places[source],
            places[target],
            patchA=boxes[source],
            patchB=boxes[target],
            arrowstyle="-|>",
            mutation_scale=9,
            connectionstyle=f"arc3,rad={bend}",
            color=PLASTIC if weight is None else POSITIVE if weight > 0 else NEGATIVE,
            linestyle="--" if weight is None else "-",
            linewidth=1.3 if weight is None else 0.4 + min(abs(weight), 2),
            alpha=0.8,
        )
        axes.add_patch(arrow)
    kinds: list[tuple[str, str, Any]] = [
        ("fixed, positive", POSITIVE, "-"),
        ("fixed, negative", NEGATIVE, "-"),
        ("plastic", PLASTIC, "--"),
    ]
    handles = [Line2D([], [], label=label, color=colour, linestyle=style) for label, colour, style in kinds]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(
        f"{spec['correlation']} rule, β = {spec['beta']:.3g}, τ = {spec['tau']:.4g}, m = {spec['m']}"
    )
    return figure


def _layers(spec: dict[str, Any]) -> list[list[str]]:
    depths: dict[str, int] = {}
    for neuron in [*spec["neurons"], "y"]:
        sources = [synapse["from"] for synapse in spec["synapses"] if synapse["to"] == neuron]
        depths[neuron] = 1 + max((depths.get(source, 0) for source in sources), default=0)
    read = {synapse["from"] for synapse in spec["synapses"]} - depths.keys()
    inputs = sorted(read, key=lambda name: spec["inputs"] if name == "bias" else int(name[1:]))
    later = range(1, max(depths.values()) + 1)
    return [inputs, *([neuron for neuron in depths if depths[neuron] == depth] for depth in later)]
