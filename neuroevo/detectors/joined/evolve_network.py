"""The second search: NEAT grows a DPC network on what the linear predictor leaves, on the fused kernel."""

from typing import Any

import numpy as np
import torch

from neuroevo.detectors.joined.evolve_layout import Layout, LayoutJudge
from neuroevo.detectors.joined.fitness import residual_fitness
from neuroevo.detectors.joined.settings import Settings
from neuroevo.detectors.joined.trial import Trial
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.search import Search

GENERATIONS = 10
SEARCH: dict[str, Any] = {
    "population": 24,
    "species": 2,
    "add_branch": 0.3,
    "start_inputs": 2,
    # Small, because a network starts as a correction to a predictor that is already good.
    "weight_range": 0.5,
    "weight_step": 0.3,
    "beta_range": [0.01, 10.0],
    "tau_range": [100.0, 10000.0],
    "m_range": [4.0, 32.0],
}
SIZE_PENALTY = 0.0002
# What the champion must add on events that it was not selected on.
LEAST_GAIN = 0.02


def evolve_network(
    layout: Layout, judge: LayoutJudge, trial: Trial, check: Trial, settings: Settings, seed: int
) -> dict[str, Any] | None:
    """The champion, with its plastic weights fixed where they settled, or None if it does not help.

    It reads the trial's taps, except that ``x0`` is the linear residual, which it passes straight to ``y``.
    """
    search, random = Search(len(trial.taps), seed, pinned=0, **SEARCH), np.random.default_rng(seed)
    inputs = _inputs(layout, judge, trial)
    best, champion = -np.inf, None
    for _ in range(settings.scaled(GENERATIONS)):
        population, state = search.ask(), None
        if settings.parts.plasticity:
            state = population(inputs[: trial.fitted])[1]
        sizes = population.sizes()
        fitness = _fitness(population(inputs, state, adapt=False)[0], layout, trial)
        fitness -= SIZE_PENALTY * (sizes["fixed"] + sizes["plastic"]).numpy()
        if fitness.max() > best:
            best, champion = fitness.max(), (population, int(fitness.argmax()))
        # Random search makes the same moves, blind to their fitness.
        search.tell(random.random(len(fitness)) if settings.parts.search == "random" else fitness)
    if champion is None:
        return None
    network = _settled(*champion, inputs[: trial.fitted if settings.parts.plasticity else 0])
    inputs = _inputs(layout, judge, check)
    y = DPCNetwork.from_dict(network)(inputs, adapt=False)[0]
    plain, corrected = _fitness(torch.stack([inputs[:, 0], y]), layout, check)
    return network if corrected > plain + LEAST_GAIN else None


def _inputs(layout: Layout, judge: LayoutJudge, trial: Trial) -> torch.Tensor:
    return torch.from_numpy(np.concatenate([judge.residuals([layout], trial)[0], trial.table[1:]])).T


def _fitness(y: torch.Tensor, layout: Layout, trial: Trial) -> np.ndarray:
    """Each ``y`` is scaled to the unit error that its averages start from. An overflow scores worst."""
    scaled = (y / y[:, : trial.fitted].std(1, keepdim=True).clamp_min(1e-3)).numpy()
    fitness = residual_fitness(scaled, np.tile(layout.spans, (len(y), 1)), trial.roles, trial.fitted)
    return np.where(np.isfinite(scaled).all(1), fitness, -np.inf)


def _settled(population: DPCPopulation, index: int, inputs: torch.Tensor) -> dict[str, Any]:
    network = population[index]
    spec, settled = network.to_dict(), iter(network(inputs)[1].plastic_weights.flatten().tolist())
    weights: dict[tuple[str, str], float] = {}
    for synapse in spec["synapses"]:
        ends = synapse["from"], synapse["to"]
        weights[ends] = weights.get(ends, 0) + (
            next(settled) if synapse.get("plastic") else synapse["weight"]
        )
    return spec | {"synapses": [{"from": a, "to": b, "weight": weight} for (a, b), weight in weights.items()]}
