"""Incidents found against false alarms, as the budget moves."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def budget_figure(curve: Mapping[float, tuple[int, int]], chosen: tuple[int, int], incidents: int) -> Figure:
    """``curve`` maps the rows between false alarms to those found and those false."""
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes, budgets = figure.subplots(), dict[tuple[int, int], list[float]]()
    for budget, point in curve.items():
        budgets.setdefault(point, []).append(budget)
    if curve:
        found, false = zip(*curve.values(), strict=True)
        axes.plot(false, found, "o-", color="#2166ac", label="budgets, as rows between false alarms")
    for at, ((y, x), alike) in enumerate(budgets.items()):
        text = " to ".join(dict.fromkeys(f"{budget:,.0f}" for budget in (min(alike), max(alike))))
        axes.annotate(text, (x, y), (4, 9 if at % 2 else -16), textcoords="offset points", fontsize=8)
    axes.plot(*chosen[::-1], "*", color="#b2182b", markersize=15, label="the budget in use")
    axes.axhline(incidents, color="#7f7f7f", linestyle=":", label="all incidents")
    most = max(point[1] for point in (chosen, *curve.values()))
    axes.set_xscale("symlog", linthresh=2)
    axes.set_xticks([tick for tick in (0, 1, 2, 5, 10, 20, 50, 100, 1000, 10_000) if tick <= 2 * most + 2])
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlim=(-0.2, 2 * most + 2), ylim=(-0.1 * max(incidents, 1), 1.12 * max(incidents, 1)))
    axes.set(xlabel="false alarms", ylabel="incidents found")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure
