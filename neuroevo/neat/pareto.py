"""Several objectives, ranked as in NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002). Higher is better."""

from typing import NamedTuple

import numpy as np

from neuroevo.neat import genome
from neuroevo.neat.genome import Genomes

# Ranking compares every pair of a run's networks.
MOST_RANKED = 5000


class Archive(NamedTuple):
    """Each run's front so far, in as many places as its population has. An empty place has no genes."""

    genomes: Genomes
    scores: np.ndarray  # [runs, population, objectives], minus infinity in an empty place


def standing(scores: np.ndarray) -> np.ndarray:
    """One number for each of ``[networks, objectives]``: minus its front, plus up to a half for its room.

    A copy of an earlier network's scores counts as beaten by it, or copies would fill the first front.
    """
    usable = np.isfinite(scores).all(1)
    no_worse = (
        np.logical_and.reduce([objective[:, None] >= objective for objective in scores.T]) & usable[:, None]
    )
    beats = no_worse & (~no_worse.T | np.triu(no_worse, 1))
    found, beaten_by, left, rank = np.full(len(scores), -np.inf), beats.sum(0), usable.copy(), 0
    while (front := np.flatnonzero(left & (beaten_by == 0))).size:
        found[front], left[front] = _room(scores[front]) / 2 - rank, False
        beaten_by, rank = beaten_by - beats[front].sum(0), rank + 1
    return found


def _room(scores: np.ndarray) -> np.ndarray:
    """From 0 to 1, which is for the ends of a front."""
    room = np.zeros(len(scores))
    for objective in scores.T:
        order = np.argsort(objective, kind="stable")
        halves = objective[order] / 2
        room[order[1:-1]] += (
            (halves[2:] - halves[:-2]) / ((halves[-1] - halves[0]) or 1) / (scores.shape[1] + 1)
        )
        room[order[[0, -1]]] = np.inf
    return np.minimum(room, 1)


def updated(archive: Archive, young: Genomes, scores: np.ndarray) -> Archive:
    """Of those that nothing beats, the least crowded."""
    runs, size, _ = scores.shape
    both = np.concatenate([archive.scores, scores], 1)
    standings = np.array([standing(of_run) for of_run in both])
    best = np.argsort(-standings, axis=1, kind="stable")[:, :size]
    rows = (best % size + size * np.arange(runs)[:, None]).ravel()
    kept = genome.merge(best.ravel() >= size, genome.take(young, rows), genome.take(archive.genomes, rows))
    is_front = np.take_along_axis(standings, best, 1) >= 0
    kept.counts[~is_front.ravel()] = 0
    return Archive(kept, np.where(is_front[..., None], np.take_along_axis(both, best[..., None], 1), -np.inf))
