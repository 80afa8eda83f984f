"""Each run's networks on that run's labelled recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from neuroevo.errors import InputError
from neuroevo.evolve.fitness import Judge
from neuroevo.evolve.remembering import Remembering
from neuroevo.evolve.scarce_labels import sample_of_units
from neuroevo.models import DPCPopulation
from neuroevo.tasks.labelled import Recording, Split

# A heat is on this share of a generation's series, or on a sample of one recording's events and normal units.
HEAT_SHARE, HEAT_EVENTS = 0.25, 32
# The share of each run that goes on from it. Parents come from the best fifth of a species.
FINALISTS = 0.25


class EventFitness:
    def __init__(self, splits: Sequence[Split], objective: str, device: torch.device, backend: str) -> None:
        def judge(recordings: Callable[[Split], Sequence[Recording]]) -> tuple[Remembering, np.ndarray]:
            """A judge that holds each distinct split once, and each run's rows in it."""
            distinct = {split: recordings(split) for split in dict.fromkeys(splits)}
            each, places = len(distinct[splits[0]]), {split: place for place, split in enumerate(distinct)}
            if any(len(own) != each for own in distinct.values()):
                raise InputError("task: every run's split must have as many recordings as the first")
            held = [(split.table, recording) for split, own in distinct.items() for recording in own]
            rows = np.array([places[split] * each for split in splits])[:, None] + np.arange(each)
            return Remembering(Judge(held, objective, device, backend)), rows

        first = splits[0]
        self._evolve, self._evolve_rows = judge(lambda split: split.evolve)
        is_own = first.validation and first.validation is not first.evolve
        self._validation, self._validation_rows = (
            judge(lambda split: split.validation) if is_own else (self._evolve.afresh(), self._evolve_rows)
        )
        self._count = first.per_generation
        self.steps_per_network = self._count * float(np.mean([len(r.rows) for r in first.evolve]))
        self._heat, self._heat_count = self._evolve.afresh(), int(HEAT_SHARE * self._count)
        if is_own and len(first.evolve) == 1 and first.evolve[0].normal is not None:
            self._heat, self._heat_count = judge(lambda split: [_sample(split)])[0], 1

    def fitness(self, population: DPCPopulation, generation: int) -> np.ndarray:
        return self._evolve(population, self._turn(population, generation))

    def raced(self, population: DPCPopulation, generation: int, costs: np.ndarray, elites: int) -> np.ndarray:
        """Fitness less ``costs``. Those that do badly in a short heat go no further, and rank last."""
        series = self._turn(population, generation)
        if not self._heat_count:
            return self._evolve(population, series) - costs
        heat = self._heat(population, series[:, : self._heat_count]) - costs
        heat = heat.reshape(len(self._evolve_rows), -1)
        places = (
            np.where(np.arange(heat.shape[1]) < elites, -np.inf, -heat).argsort(1, kind="stable").argsort(1)
        )
        goes_on = places < max(FINALISTS * heat.shape[1], elites + 1)
        rows, final = np.flatnonzero(goes_on), np.full(heat.shape, np.nan)
        final[goes_on] = self._evolve(population._part(rows), series[rows]) - costs[rows]
        lowest, highest = np.fmin.reduce(final, 1), np.fmax.reduce(np.where(goes_on, np.nan, heat), 1)
        drop = np.fmax(highest - lowest + 1e-9, 0)
        return np.where(goes_on, final, heat - drop[:, None]).ravel()

    def validate(self, leaders: DPCPopulation) -> np.ndarray:
        return self._validation(leaders, self._validation_rows)

    def of_one_run(self, run: int, networks: DPCPopulation) -> np.ndarray:
        return self._validation(networks, self._validation_rows[[run] * len(networks)])

    def _turn(self, population: DPCPopulation, generation: int) -> np.ndarray:
        runs, available = self._evolve_rows.shape
        turn = self._evolve_rows[:, (generation * self._count + np.arange(self._count)) % available]
        return turn.repeat(len(population) // runs, axis=0)


def _sample(split: Split) -> Recording:
    (recording,), random = split.evolve, np.random.default_rng(0)
    few = replace(recording, events=random.permutation(recording.events)[:HEAT_EVENTS])
    return sample_of_units(few, max(split.table.lags), 0, random)
