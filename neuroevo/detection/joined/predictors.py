"""Putting a linear predictor and its evolved correction together as one DPC network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from neuroevo.detection.joined.model import Predictor, Tap
from neuroevo.detection.joined.ridge import Line
from neuroevo.models import DPCNetwork

# An adapting stream's rule. The rate β/τ is shared among a predictor's inputs, which may all pull one way.
FOLLOW_RATE, FOLLOW_TAU, FOLLOW_WINDOW = 0.03, 10_000.0, 8


class Correction:
    """An evolved network without its pinned input: what it adds to the predicted value, in that value's units."""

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
        network = DPCNetwork.from_dict(_spec(taps, self.neurons, self.weights, plastic=[]))
        y = network(torch.from_numpy(np.nan_to_num(table).astype(np.float32)).T, adapt=False)[0].numpy()
        return np.where(np.isfinite(table).all(0), y, np.nan)


def make_predictor(
    taps: Sequence[Tap], line: Line, correction: Correction | None = None, plastic: bool = True
) -> Predictor:
    """``y`` is the first tap, plus the correction, less the line on the other taps, over the line's error."""
    weights = dict(correction.weights) if correction else {}
    for source, weight in zip([*taps, "bias"], [1.0, *-line.weights, -line.bias], strict=False):
        weights[source, "y"] = weights.get((source, "y"), 0) + weight
    weights = {ends: weight / line.error if ends[1] == "y" else weight for ends, weight in weights.items()}
    every_tap = list(dict.fromkeys([*taps, *(correction.taps if correction else [])]))
    neurons = correction.neurons if correction else {}
    return Predictor(tuple(every_tap), _spec(every_tap, neurons, weights, taps[1:] if plastic else []))


def _spec(
    taps: Sequence[Tap],
    neurons: dict[str, str],
    weights: dict[tuple[Tap | str, str], float],
    plastic: Sequence[Tap],
) -> dict[str, Any]:
    names: dict[Tap | str, str] = {tap: f"x{place}" for place, tap in enumerate(taps)}
    fixed = [
        {"from": names.get(a, a), "to": b, "weight": float(weight)} for (a, b), weight in weights.items()
    ]
    return {
        "inputs": len(taps),
        "neurons": neurons,
        "synapses": fixed + [{"from": names[tap], "to": "y", "plastic": True} for tap in plastic],
        "correlation": "pearson",
        "beta": FOLLOW_RATE * FOLLOW_TAU / max(len(plastic), 1),
        "tau": FOLLOW_TAU,
        "m": FOLLOW_WINDOW,
    }
