"""Short cuts in a search that must not change what a network's fitness is."""

import numpy as np
import torch

from neuroevo import Search
from neuroevo.evolve.event_fitness import EventFitness
from neuroevo.evolve.remembering import Remembering, fingerprints
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.tasks.mackey_glass import MackeyGlass

X = torch.randn(2, 30, 3, generator=torch.Generator().manual_seed(0))


def test_only_new_networks_are_scored_and_each_gets_its_own_score():
    def score(population, series):
        scored.append(len(population))
        return population(X, series=series)[0].sum((1, 2))

    search, scored, remembering = (
        Search(3, runs=2, population=30, recurrent=True, leaky=True),
        [],
        Remembering(score),
    )
    series = np.repeat([[0], [1]], 30, axis=0)
    for generation in range(15):
        fitness = remembering(population := search.ask(), series)
        assert scored[-1] <= 60 - 4 * bool(generation)
        np.testing.assert_array_equal(fitness, score(population, series))
        search.tell(fitness)


def test_a_fingerprint_ignores_padding_and_nothing_else():
    synapses = [{"from": "x0", "to": "y", "weight": 1.0}, {"from": "x1", "to": "y", "weight": 2.0}]
    spec = {"inputs": 3, "synapses": synapses, "correlation": "pearson", "beta": 1.0, "tau": 5.0, "m": 4}
    swapped = [synapses[0] | {"weight": 2.0}, synapses[1] | {"weight": 1.0}]
    changes = [{}, {"beta": 5.0, "tau": 1.0}, {"m": 5}, {"threshold": 1.0}, {"correlation": "product"}]
    changes += [
        {"synapses": own} for own in (swapped, [*synapses, {"from": "x2", "to": "y", "plastic": True}])
    ]
    networks = [DPCNetwork.from_dict(spec | change) for change in changes]
    keys = fingerprints(DPCPopulation.from_networks(networks), np.zeros((7, 1), int))
    alone = [fingerprints(DPCPopulation.from_networks(networks[:1]), np.array([[at]]))[0] for at in (0, 1)]
    assert len({*keys, alone[1]}) == 8 and alone[0] == keys[0]


def test_a_race_gives_finalists_and_elites_their_fitness_and_ranks_the_rest_below():
    measure = EventFitness(
        MackeyGlass(8, 8, 1, 1).splits(0, [0, 1], False), "auroc", torch.device("cpu"), "auto"
    )
    population, costs = Search(4, runs=2, population=40).ask(), np.linspace(0, 0.01, 80)
    raced, whole = (
        own.reshape(2, 40)
        for own in (measure.raced(population, 0, costs, 2), measure.fitness(population, 0) - costs)
    )
    for ours, theirs in zip(raced, whole, strict=True):
        finalists = np.argsort(-ours)[:10]
        np.testing.assert_array_equal(ours[finalists], theirs[finalists])
        assert {0, 1, theirs.argmax()} <= set(finalists)
