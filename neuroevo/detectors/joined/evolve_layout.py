"""The first search: which lags, seasons and channels a predictor reads, and the time scales of its errors.

Each candidate's weights are those at which a linear DPC network would settle, so none has to be learnt.
"""

from typing import NamedTuple

import numpy as np

from neuroevo.detectors.joined.channels import periods
from neuroevo.detectors.joined.fitness import residual_fitness
from neuroevo.detectors.joined.model import Tap
from neuroevo.detectors.joined.ridge import Line, Moments
from neuroevo.detectors.joined.settings import Settings
from neuroevo.detectors.joined.trial import Subject, Trial, usable_rows

ORDERS, START_ORDER = (1, 2, 4, 8, 12, 16, 24, 32), 8
# The residual and its energy each keep a fast and a slow average, because real events outrun any guess.
FAST_SPANS, SLOW_SPANS = (2, 4, 8, 16), (32, 64, 128)
SPANS, START_SPANS = (FAST_SPANS, SLOW_SPANS) * 2, (8, 32) * 2
# Slow change is normal for a drifting channel, so it keeps only fast averages.
DRIFT_SPANS, DRIFT_START_SPANS = ((1, 2, 4), (8,)) * 2, (2, 8) * 2
ROWS_PER_LAG = 8
MOST_NEIGHBOURS = 7
POPULATION, PARENTS, GENERATIONS = 24, 6, 10
# Fitness lost for each step of a gene away from the start, so that chance alone moves nothing.
STEP_PENALTY = 0.005
# A closer prediction also exposes kinds of fault that no synthetic event imitates.
ERROR_PENALTY = 0.2


class Layout(NamedTuple):
    taps: list[Tap]  # the first is the one predicted
    spans: tuple[int, ...]  # two for the residual, two for its energy


class LayoutSpace:
    """A genome is a few small numbers: the order, four time scales, and a switch for each group of taps."""

    def __init__(self, subject: Subject) -> None:
        own, longest = subject.index, int(subject.age.max()) + 1
        self.periods = periods(subject.values[own], longest)
        self._orders = [order for order in ORDERS if order <= max(2, longest // ROWS_PER_LAG)]
        seasons = [[Tap(own, period + shift) for shift in (-1, 0, 1, 2)] for period in self.periods]
        neighbours = [[Tap(other, 0), Tap(other, 1)] for other in _neighbours(subject)]
        self._groups = seasons + neighbours
        recent = [Tap(own, lag) for lag in range(self._orders[-1] + 1)]
        self.taps = list(dict.fromkeys(recent + [tap for group in self._groups for tap in group]))
        self._spans: tuple[tuple[int, ...], ...]
        self._spans, starts = (
            (DRIFT_SPANS, DRIFT_START_SPANS) if subject.channel.drifts else (SPANS, START_SPANS)
        )
        self.sizes = np.array([len(self._orders), *map(len, self._spans), *[2] * len(self._groups)])
        order = min(ORDERS.index(START_ORDER), len(self._orders) - 1)
        self.start = np.array([order, *map(tuple.index, self._spans, starts), *[0] * len(self._groups)])

    def layout(self, genome: np.ndarray) -> Layout:
        taps = self.taps[: self._orders[genome[0]] + 1]
        taps += [tap for group, on in zip(self._groups, genome[5:], strict=True) if on for tap in group]
        return Layout(
            list(dict.fromkeys(taps)),
            tuple(spans[gene] for spans, gene in zip(self._spans, genome[1:5], strict=True)),
        )


class LayoutJudge:
    def __init__(self, subject: Subject, taps: list[Tap]) -> None:
        table = subject.table(taps, np.arange(subject.early))
        self._moments = Moments(np.nan_to_num(table[:, usable_rows(table)]))
        self._places = {tap: place for place, tap in enumerate(taps)}

    def line(self, layout: Layout) -> Line:
        """Fitted to the early rows."""
        return self._moments.line(0, [self._places[tap] for tap in layout.taps[1:]])

    def residuals(self, layouts: list[Layout], trial: Trial) -> tuple[np.ndarray, np.ndarray]:
        """``[layouts, the trial's rows]``, each in units of its error on the early rows, and those errors."""
        weights, errors = np.zeros((len(layouts), len(self._places) + 1), np.float32), np.empty(len(layouts))
        for index, layout in enumerate(layouts):
            line, places = self.line(layout), [*(self._places[tap] for tap in layout.taps), -1]
            weights[index, places], errors[index] = (
                np.r_[1, -line.weights, -line.bias] / line.error,
                line.error,
            )
        return weights[:, :-1] @ trial.table + weights[:, -1:], errors

    def fitness(self, layouts: list[Layout], trial: Trial) -> np.ndarray:
        residuals, errors = self.residuals(layouts, trial)
        spans = np.array([layout.spans for layout in layouts])
        return residual_fitness(residuals, spans, trial.roles, trial.fitted) - ERROR_PENALTY * np.log(errors)


def evolve_layout(
    space: LayoutSpace, judge: LayoutJudge, trial: Trial, settings: Settings, random: np.random.Generator
) -> Layout:
    def fitness(genomes: np.ndarray) -> np.ndarray:
        steps = np.abs(genomes - space.start).sum(1)
        return judge.fitness([space.layout(genome) for genome in genomes], trial) - STEP_PENALTY * steps

    parents = space.start[None]
    scores = fitness(parents)
    for _ in range(settings.scaled(GENERATIONS)):
        if settings.parts.search == "random":
            children = random.integers(space.sizes, size=(POPULATION, len(space.sizes)))
        else:
            children = _breed(parents, space.sizes, random)
        genomes, firsts = np.unique(np.concatenate([parents, children]), axis=0, return_index=True)
        scores = np.append(scores, fitness(children))[firsts]
        best = np.argsort(-scores, kind="stable")[:PARENTS]
        parents, scores = genomes[best], scores[best]
    return space.layout(parents[0])


def _breed(parents: np.ndarray, sizes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Uniform crossover, then about two genes take a step."""
    shape = (POPULATION, len(sizes))
    mothers, fathers = parents[random.integers(len(parents), size=(2, POPULATION))]
    children = np.where(random.random(shape) < 0.5, mothers, fathers)
    steps = random.choice([-1, 1], shape) * (random.random(shape) < 2 / len(sizes))
    outside = (children + steps < 0) | (children + steps >= sizes)
    return np.clip(children + np.where(outside, -steps, steps), 0, sizes - 1)


def _neighbours(subject: Subject) -> list[int]:
    """The other channels that move most with this one."""
    own = subject.values[subject.index]
    centred = np.nan_to_num(own - np.nanmean(own))
    ties = np.array([abs(np.nan_to_num(other) @ centred) for other in subject.values])
    ties[subject.index] = 0
    return [int(other) for other in np.argsort(-ties, kind="stable")[:MOST_NEIGHBOURS] if ties[other] > 1e-6]
