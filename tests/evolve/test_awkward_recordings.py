"""Events that are longer than any normal stretch, and networks that blow up."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
import torch

from neuroevo.evolve import assessment
from neuroevo.evolve.fitness import EventScorer
from neuroevo.evolve.problem import Problem
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks import InputTable, LabelledTask, Recording, Split


def recording(events):
    rows = np.random.default_rng(0).normal(size=(1000, 1))
    for start, stop in events:
        rows[start:stop] += 6
    return Recording(rows, 300, np.array(events))


@dataclass
class Given(LabelledTask):
    own: Recording
    validated: bool

    def splits(self, seed, runs, thesis):
        table = InputTable.standardising(self.own.rows[:300], [0, 1])
        return [Split(table, ["x"], [self.own], 1, [self.own] * self.validated, [self.own])]


@pytest.mark.parametrize("validated", [False, True])
@pytest.mark.parametrize("events", [[[570, 970]], [[305, 1000]], [[320, 325], [400, 990]]])
def test_a_search_copes_with_events_longer_than_any_normal_stretch(events, validated):
    task = Given(recording(events), validated)
    problem = Problem(task, SearchSettings(population=20), 0, [0], False, torch.device("cpu"))
    for _ in range(3):
        problem.advance()
    measures = assessment.measures_on_test(problem.detector(0, problem.search.champion), problem.splits[0])
    assert measures["event_auroc"] > 0.7


def test_a_chain_of_squares_is_less_fit_than_the_plain_score():
    def chain(length):
        names = ["x0", *(f"h{at}" for at in range(length)), "y"]
        synapses = [{"from": a, "to": b, "weight": 1.0} for a, b in pairwise(names)]
        spec = {"inputs": 1, "neurons": dict.fromkeys(names[1:-1], "square"), "synapses": synapses}
        return DPCNetwork.from_dict(spec | {"correlation": "pearson", "beta": 1, "tau": 10, "m": 2})

    own = recording([[400, 410], [700, 710]])
    scorer = EventScorer(
        [(InputTable.standardising(own.rows[:300], [0]), own)], "auroc", torch.device("cpu"), "auto"
    )
    plain, chained = scorer(DPCPopulation.from_networks([chain(0), chain(4)]), np.zeros((2, 1), int))
    assert plain > 1 and chained < 0.1
