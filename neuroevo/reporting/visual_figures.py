"""Sensitivity curves and receptive fields of networks on the visual task."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from neuroevo.tasks.visual import ENVIRONMENTS, PATTERNS, STEPS


class Trace(NamedTuple):
    """One network, read at even intervals through every environment."""

    sensitivity: np.ndarray  # [readings, masks]
    fields: np.ndarray  # [environments, pixels], the net weight of each pixel as an environment ends


def sensitivity_figure(traces: Mapping[str, Trace]) -> Figure:
    panels = {title: dict(zip(PATTERNS, trace.sensitivity.T, strict=True)) for title, trace in traces.items()}
    return curves_figure(panels, "sensitivity", shared_legend=True)


def curves_figure(
    panels: Mapping[str, Mapping[str, np.ndarray]], measure: str, shared_legend: bool = False
) -> Figure:
    figure = Figure(figsize=(11, 0.8 + 2.1 * len(panels)), layout="constrained")
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (title, curves) in zip(column, panels.items(), strict=True):
        for label, values in curves.items():
            axes.plot(
                np.linspace(0, len(ENVIRONMENTS), len(values) + 1)[1:], values, label=label, linewidth=1
            )
        for edge in range(1, len(ENVIRONMENTS)):
            axes.axvline(edge, color="#dddddd", linewidth=0.8, zorder=0)
        axes.set(
            title=title, ylabel=measure, xlim=(0, len(ENVIRONMENTS)), ylim=(0, 1.6 if shared_legend else 1.3)
        )
        if not shared_legend:
            axes.legend(loc="lower left", frameon=False)
    axes.set_xticks(np.arange(len(ENVIRONMENTS)) + 0.5, ENVIRONMENTS)
    axes.set_xlabel(f"environment shown, for {STEPS:,} steps each")
    if shared_legend:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    return figure


def fields_figure(traces: Mapping[str, Trace]) -> Figure:
    figure = Figure(figsize=(11, 0.2 + 1.65 * len(traces)), layout="constrained")
    for row, (title, trace) in zip(
        figure.subfigures(len(traces), squeeze=False)[:, 0], traces.items(), strict=True
    ):
        panels, limit = row.subplots(1, len(ENVIRONMENTS)), np.abs(np.nan_to_num(trace.fields)).max()
        for axes, name, weights in zip(panels, ENVIRONMENTS, trace.fields, strict=True):
            image = axes.imshow(weights.reshape(4, 4), cmap="RdBu_r", vmin=-limit, vmax=limit)
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel(name, size=9)
        row.colorbar(image, ax=panels, label="net weight", pad=0.01, aspect=10)
        row.suptitle(title)
    return figure


def noise_figure(levels: Sequence[float], panels: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, curves) in zip(row, panels.items(), strict=True):
        for order, (label, fitness) in enumerate(curves.items()):
            axes.plot(levels, fitness, ".-" if order else "k--", label=label, linewidth=1.2)
        axes.set(title=title, xlabel="noise level tested")
        axes.grid(alpha=0.3)
    row[0].set_ylabel("fitness")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False, fontsize=9
    )
    return figure
