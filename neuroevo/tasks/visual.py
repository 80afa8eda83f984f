"""Hosoya, Baccus and Meister's flickering 4 × 4 images, and the thesis's sensitivity fitness (4.3)."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.detectors.input_table import InputTable
from neuroevo.errors import require_between
from neuroevo.models import DPCNetwork, DPCPopulation, DPCState
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.labelled import LabelledTask, OwnFitness, Recording, Split

PATTERNS = {
    "Uniform": "++++ ++++ ++++ ++++",
    "Checker": "+--+ -++- -++- +--+",
    "Vertical": "-++- -++- -++- -++-",
    "Horizontal": "---- ++++ ++++ ----",
    "Left diagonal": "++-- +++- -+++ --++",
    "Right diagonal": "--++ -+++ +++- ++--",
}
MASKS = np.array([[float(f"{sign}1") for sign in rows.replace(" ", "")] for rows in PATTERNS.values()])
ENVIRONMENTS = ("None", "Random", *PATTERNS, "None")
PIXELS, CENTRE, STEPS = 16, (5, 6, 9, 10), 2500
# How many draws of the stimuli each use has. Each has its own random stream.
DRAWS = {"evolve": 8, "validate": 1, "test": 8}
SKETCH_SPEED = 25
# Good networks lie several units of weight from the start, across a valley that small steps seldom cross.
BOLDER: dict[str, Any] = {
    "weight_range": 4.0,
    "weight_step": 2.0,
    "step_decades": 1.0,
    "replace_value": 0.2,
    "size_penalty": 0.002,
    "free_genes": 0,
}
EVENTS, EVENT_STEPS, EVENT_SPACING = 25, 5, 100


def start_network(**changes: Any) -> DPCNetwork:
    """The network of chapter 3, which sums the centre and learns to cancel it."""
    synapses = [{"from": f"x{pixel}", "to": "y", "weight": 1.0} for pixel in CENTRE]
    synapses += [{"from": f"x{pixel}", "to": "y", "plastic": True} for pixel in range(PIXELS)]
    spec = {
        "inputs": PIXELS,
        "synapses": synapses,
        "correlation": "product",
        "beta": 0.4,
        "tau": 500.0,
        "m": 2,
    }
    return DPCNetwork.from_dict(spec | changes)


def stimuli(rng: np.random.Generator, noise: float = 0.0) -> np.ndarray:
    """``[environments, steps, pixels]``. Noise is added everywhere but under Random."""
    shown = noise * rng.normal(size=(len(ENVIRONMENTS), STEPS, PIXELS))
    shown[1] = rng.normal(size=(STEPS, PIXELS))
    shown[2:-1] += rng.normal(size=(len(MASKS), STEPS, 1)) * MASKS[:, None]
    return shown.astype(np.float32)


def sensitivities(population: DPCPopulation, state: DPCState, backend: str = "auto") -> Tensor:
    """``[networks, masks]``: a frozen linear network's standard deviation on each mask, over the start's."""
    y, _ = population(torch.from_numpy(MASKS).to(state.plastic_weights), state, adapt=False, backend=backend)
    return y.abs().double() / len(CENTRE)


def separation(adapted: Tensor) -> Tensor:
    """The fitness, at most 6, from ``[networks, mask adapted to, mask shown]`` sensitivities."""
    matched = adapted.diagonal(dim1=1, dim2=2)
    others = torch.where(adapted > 1, 2 - adapted**4, adapted) * (1 - torch.eye(len(MASKS)).to(adapted))
    return (others.sum(2) / (len(MASKS) - 1) - matched).clamp(min=0).sum(1)


class Sensitivity(OwnFitness):
    def __init__(
        self, noise: float, seed: int, device: torch.device, backend: str, sketch: bool = False
    ) -> None:
        def draw(use: int, index: int) -> Tensor:
            # Zeros change no weight, and the last environment comes after every measurement.
            shown = stimuli(np.random.default_rng([seed, use, index]), noise)[int(noise == 0) : -1]
            return torch.from_numpy(shown).to(device).mT.contiguous().mT

        self._device, self._backend = device, backend
        self._draws = {name: [draw(use, i) for i in range(DRAWS[name])] for use, name in enumerate(DRAWS)}
        self._speed = SKETCH_SPEED if sketch and not noise else 1
        if self._speed > 1:
            # Signs have the same correlations, and none of the bursts that a short run could not average out.
            self._draws["evolve"] = [
                shown[:, : STEPS // self._speed].sign() for shown in self._draws["evolve"]
            ]
        self.steps_per_network = self._draws["evolve"][0][..., 0].numel()

    def fitness(self, population: DPCPopulation, generation: int) -> Tensor:
        if self._speed > 1:
            population = copy.deepcopy(population)
            population.tau.div_(self._speed).clamp_(min=1)
            population.m.floor_divide_(self._speed).clamp_(min=2)
        return self._mean(population, [self._draws["evolve"][generation % DRAWS["evolve"]]])

    def validate(self, leaders: DPCPopulation) -> Tensor:
        return self._mean(leaders, self._draws["validate"])

    def test(self, champions: DPCPopulation) -> Tensor:
        # A champion that diverges on new stimuli tells no masks apart.
        return (
            torch.stack([self._mean(champions, [draw]) for draw in self._draws["test"]]).nan_to_num(0).mean(0)
        )

    def _mean(self, population: DPCPopulation, draws: Sequence[Tensor]) -> Tensor:
        population, scores = population.to(self._device), []
        for shown in draws:
            state, adapted = None, []
            for environment in shown:
                _, state = population.peaks(environment, [], state, backend=self._backend)
                adapted.append(sensitivities(population, state, self._backend))
            scores.append(separation(torch.stack(adapted[-len(MASKS) :], 1)))
        return torch.stack(scores).mean(0)


@dataclass
class Visual(LabelledTask):
    noise: float = 0.0
    sketch: bool = True

    def __post_init__(self) -> None:
        require_between("noise", self.noise, 0, 1000)

    def search_settings(self, given: SearchSettings, thesis: bool) -> SearchSettings:
        """Sensitivity is defined for linear networks without a bias, and has no use for a threshold.

        The ranges widen to hold the start's tau, and the beta of 7.7 that the thesis's best network has.
        Our search takes bolder steps, wherever its settings are the defaults.
        """
        return replace(
            given.preferring(BOLDER),
            activations=["linear"],
            correlations=["hebbian" if "hebbian" in given.correlations else "product"],
            bias=False,
            start_inputs=None,
            objective="auroc",
            threshold_distance=0.0,
            beta_range=[given.beta_range[0], max(given.beta_range[1], 10.0)],
            tau_range=[given.tau_range[0], max(given.tau_range[1], 500.0)],
        )

    def start_network(self) -> DPCNetwork:
        return start_network()

    def own_fitness(self, seed: int, device: torch.device, backend: str) -> Sensitivity:
        return Sensitivity(self.noise, seed, device, backend, self.sketch)

    def splits(self, seed: int, runs: Sequence[int], thesis: bool) -> list[Split]:
        """The saved detector is at home in Uniform, and its events are glimpses of the other masks."""

        def recording(use: int) -> Recording:
            rng, masks = np.random.default_rng([seed, len(DRAWS), use]), np.zeros(2 * STEPS, int)
            starts = STEPS + EVENT_SPACING // 2 + EVENT_SPACING * np.arange(EVENTS)
            masks[starts[:, None] + np.arange(EVENT_STEPS)] = 1 + np.arange(EVENTS)[:, None] % (
                len(MASKS) - 1
            )
            rows = MASKS[masks] * rng.normal(size=(len(masks), 1))
            rows += self.noise * rng.normal(size=rows.shape)
            return Recording(rows, STEPS, np.column_stack([starts, starts + EVENT_STEPS]))

        table, seen = InputTable((0,), np.zeros(PIXELS), np.ones(PIXELS)), recording(0)
        channels = [f"pixel {pixel // 4},{pixel % 4}" for pixel in range(PIXELS)]
        return [Split(table, channels, [seen], 1, [seen], [recording(1)])] * len(runs)
