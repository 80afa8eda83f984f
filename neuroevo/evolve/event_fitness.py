"""Each run's networks on that run's labelled recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from neuroevo.errors import InputError
from neuroevo.evolve.fitness import EventScorer
from neuroevo.evolve.remembering import Remembering
from neuroevo.evolve.scarce_labels import sample_of_units
from neuroevo.models import DPCPopulation
from neuroevo.tasks.labelled import Recording, Split

# Racing starts on this share of a generation's series, or on a sample of one recording's events and units.
RACING_SHARE, RACING_EVENTS = 0.25, 32
# The share of each run that goes on from there. Parents come from the best fifth of a species.
FINALISTS = 0.25


class EventFitness:
    def __init__(self, splits: Sequence[Split], objective: str, device: torch.device, backend: str) -> None:
        def scorer(recordings: Callable[[Split], Sequence[Recording]]) -> tuple[Remembering, np.ndarray]:
            """A scorer that holds each distinct split once, and each run's rows in it."""
            distinct = {split: recordings(split) for split in dict.fromkeys(splits)}
            each, places = len(distinct[splits[0]]), {split: place for place, split in enumerate(distinct)}
            if any(len(listed) != each for listed in distinct.values()):
                raise InputError("task: every run's split must have as many recordings as the first")
            held = [(split.table, recording) for split, listed in distinct.items() for recording in listed]
            rows = np.array([places[split] * each for split in splits])[:, None] + np.arange(each)
            return Remembering(EventScorer(held, objective, device, backend)), rows

        first = splits[0]
        self._evolve, self._evolve_rows = scorer(lambda split: split.evolve)
        is_separate = first.validation and first.validation is not first.evolve
        self._validation, self._validation_rows = (
            scorer(lambda split: split.validation)
            if is_separate
            else (self._evolve.afresh(), self._evolve_rows)
        )
        self._count = first.per_generation
        self.steps_per_network = self._count * float(np.mean([len(r.rows) for r in first.evolve]))
        self._racing, self._racing_series = self._evolve.afresh(), int(RACING_SHARE * self._count)
        if is_separate and len(first.evolve) == 1 and first.evolve[0].normal is not None:
            self._racing, self._racing_series = scorer(lambda split: [_sample(split)])[0], 1

    def fitness(self, population: DPCPopulation, generation: int) -> np.ndarray:
        return self._evolve(population, self._turn(population, generation))

    def raced(self, population: DPCPopulation, generation: int, costs: np.ndarray, elites: int) -> np.ndarray:
        """Fitness less ``costs``. Those that do badly in a short first round go no further, and rank last."""
        series = self._turn(population, generation)
        if not self._racing_series:
            return self._evolve(population, series) - costs
        first = self._racing(population, series[:, : self._racing_series]) - costs
        first = first.reshape(len(self._evolve_rows), -1)
        places = (
            np.where(np.arange(first.shape[1]) < elites, -np.inf, -first).argsort(1, kind="stable").argsort(1)
        )
        goes_on = places < max(FINALISTS * first.shape[1], elites + 1)
        rows, final = np.flatnonzero(goes_on), np.full(first.shape, np.nan)
        final[goes_on] = self._evolve(population._part(rows), series[rows]) - costs[rows]
        lowest, highest = np.fmin.reduce(final, 1), np.fmax.reduce(np.where(goes_on, np.nan, first), 1)
        drop = np.fmax(highest - lowest + 1e-9, 0)
        return np.where(goes_on, final, first - drop[:, None]).ravel()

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
    few = replace(recording, events=random.permutation(recording.events)[:RACING_EVENTS])
    return sample_of_units(few, max(split.table.lags), 0, random)
