"""Tuning the weights of a fixed structure by CMA-ES, as EANT2 does (Siebel and Sommer, 2007)."""

from collections.abc import Callable, Sequence

import numpy as np

from neuroevo.neat import genome
from neuroevo.neat.genome import Genomes

# CMA-ES needs two values to move, and a few samples to rank.
FEWEST_WEIGHTS, FEWEST_SAMPLES = 2, 5
# The first spread of the samples, as a share of the search's weight step.
SPREAD = 0.1


def refine(
    leaders: Genomes,
    size: int,
    score: Callable[[Genomes], np.ndarray],
    steps: int,
    spread: float,
    seeds: Sequence[int],
) -> None:
    """Gives each run's leader the best weights found. ``score`` takes ``size`` copies of each, run by run."""
    from cmaes import CMA

    runs, genes = len(leaders.counts), leaders.genes
    is_used = np.arange(genes.shape[1]) < leaders.counts[:, None]
    is_free = is_used & genes["enabled"] & ~genes["plastic"] & ~genes["pinned"]
    tuners = {
        run: CMA(genes["weight"][run, is_free[run]], spread, seed=seeds[run], population_size=size - 1)
        for run in range(runs)
        if is_free[run].sum() >= FEWEST_WEIGHTS
    }
    for _ in range(steps if tuners else 0):
        # The first copy is the best so far, scored afresh, since the fitness may be noisy.
        copies = genome.take(leaders, np.arange(runs).repeat(size))
        weights = copies.genes["weight"].reshape(runs, size, -1)
        samples = {run: np.array([tuner.ask() for _ in range(size - 1)]) for run, tuner in tuners.items()}
        for run, drawn in samples.items():
            weights[run][1:, is_free[run]] = drawn
        scores = score(copies)
        for run, tuner in tuners.items():
            tuner.tell(
                list(zip(samples[run], np.argsort(np.argsort(-scores[run, 1:], kind="stable")), strict=True))
            )
            genes["weight"][run] = weights[run, scores[run].argmax()]
