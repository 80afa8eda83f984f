"""Putting a linear predictor and its evolved correction together as one DPC network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from neuroevo.detectors.joined.model import OFFSET_NEURON, Predictor, Tap
from neuroevo.detectors.joined.ridge import Line
from neuroevo.models import DPCNetwork

# In an adapting stream, plastic weights decay over FOLLOW_TAU rows, and an error's mean is cancelled
# over OFFSET_ROWS. Pearson's rule would not do: over a short window it is biased on a channel's own lags.
FOLLOW_TAU, OFFSET_ROWS = 1e6, 64
PACE = 5.0


class Correction:
    """An evolved network without its pinned input: what it adds to the error, in the channel's units."""

    def __init__(self, network: dict[str, Any], taps: Sequence[Tap], unit: float) -> None:
        names = {f"x{place}": tap for place, tap in enumerate(taps)}
        self.neurons: dict[str, str] = network["neurons"]
        self.weights: dict[tuple[Tap | str, str], float] = {
            (names.get(s["from"], s["from"]), s["to"]): s["weight"] * (unit if s["to"] == "y" else 1)
            for s in network["synapses"]
            if s["from"] != "x0" and s["weight"]
        }
        self.taps = list(dict.fromkeys(source for source, _ in self.weights if isinstance(source, Tap)))

    def __call__(self, taps: Sequence[Tap], table: np.ndarray) -> np.ndarray:
        """On a table ``[taps, rows]`` that has the taps it reads."""
        network = DPCNetwork.from_dict(_spec(taps, self.neurons, self.weights))
        y = network(torch.from_numpy(np.nan_to_num(table).astype(np.float32)).T, adapt=False)[0].numpy()
        return np.where(np.isfinite(table).all(0), y, np.nan)


def make_predictor(
    taps: Sequence[Tap], line: Line, correction: Correction | None = None, rate: float = 0.0
) -> Predictor:
    """``y`` is the first tap, plus the correction, less the line on the other taps, over the line's error.

    With a ``rate``, which is β/τ, those other taps and a constant also reach ``y`` through plastic synapses.
    """
    weights = dict(correction.weights) if correction else {}
    sources: list[Tap | str] = [*taps, "bias"]
    for source, weight in zip(sources, [1.0, *-line.weights, -line.bias], strict=True):
        weights[source, "y"] = weights.get((source, "y"), 0) + weight
    weights = {ends: weight / line.error if ends[1] == "y" else weight for ends, weight in weights.items()}
    every_tap = tuple(dict.fromkeys([*taps, *(correction.taps if correction else [])]))
    network = _spec(every_tap, correction.neurons if correction else {}, weights)
    if rate:
        # A network has one rate, so the constant's size is what sets its own pace.
        network["neurons"][OFFSET_NEURON] = "linear"
        network["synapses"].append(
            {"from": "bias", "to": OFFSET_NEURON, "weight": (rate * OFFSET_ROWS) ** -0.5}
        )
        plastic = [OFFSET_NEURON, *(f"x{place}" for place in range(1, len(taps)))]
        network["synapses"] += [{"from": source, "to": "y", "plastic": True} for source in plastic]
        network["beta"] = rate * FOLLOW_TAU
    return Predictor(every_tap, network)


def stable_rate(limits: Sequence[float]) -> float:
    """A step of the product rule overshoots only if all inputs are near their limits, and such rows alarm."""
    return PACE / sum(limit**2 for limit in limits)


def _spec(
    taps: Sequence[Tap], neurons: dict[str, str], weights: dict[tuple[Tap | str, str], float]
) -> dict[str, Any]:
    names: dict[Tap | str, str] = {tap: f"x{place}" for place, tap in enumerate(taps)}
    synapses = [
        {"from": names.get(a, a), "to": b, "weight": float(weight)} for (a, b), weight in weights.items()
    ]
    rule = {"correlation": "product", "beta": 0.0, "tau": FOLLOW_TAU, "m": 2}
    return {"inputs": len(taps), "neurons": dict(neurons), "synapses": synapses, **rule}
