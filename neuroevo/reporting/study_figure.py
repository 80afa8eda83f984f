"""The spread of each method's runs on each task, against the published means."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

COLOURS = ("#7f7f7f", "#2166ac", "#e66101")


def study_figure(
    runs: Mapping[str, Mapping[str, np.ndarray]], published: Mapping[str, tuple[float, float]]
) -> Figure:
    """``runs`` are PAs by task and method. ``published`` has the thesis's mean and its best rival's."""
    figure = Figure(figsize=(max(7, 1.3 * len(runs)), 4.8), layout="constrained")
    axes, legend = figure.subplots(), {}
    methods = list(dict.fromkeys(method for by_method in runs.values() for method in by_method))
    for place, (task, by_method) in enumerate(runs.items()):
        for method, values in by_method.items():
            order = methods.index(method)
            centre, colour = place + 0.27 * (order - (len(methods) - 1) / 2), COLOURS[order % len(COLOURS)]
            spread = centre + 0.16 * ((np.arange(len(values)) + 0.5) / len(values) - 0.5)
            axes.plot(spread, values, ".", color=colour, markersize=3, alpha=0.5)
            (legend[method],) = axes.plot(
                centre, values.mean(), "o", color=colour, markeredgecolor="white", markersize=8
            )
        marks = {"published mean": ("black", "-"), "published best rival": ("#b2182b", ":")}
        for (label, (colour, style)), value in zip(marks.items(), published[task], strict=True):
            (legend[label],) = axes.plot(
                [place - 0.42, place + 0.42], [value] * 2, style, color=colour, linewidth=1.2
            )
    axes.set_xticks(range(len(runs)), [task.replace("_", "\n") for task in runs])
    axes.set(ylabel="mean PA of a run", title="Each small dot is a run, and each large one their mean")
    axes.grid(axis="y", alpha=0.3)
    figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=5, frameon=False)
    return figure
