"""Genomes stay sound whatever is done to them, in whatever order."""

import numpy as np
import torch
from genomes import MUTATIONS, STILL, Y, assert_well_formed, genomes, same_state
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import Search
from neuroevo.models import DPCNetwork

INPUTS, SIZE = 3, 12
OPERATORS = {name: {name: 1.0} for name in MUTATIONS} | {
    "crossover": {"mutation_only": 0.0, "crossover_only": 1.0, "interspecies": 0.5, "stay_disabled": 0.5}
}
BASE = STILL | {"population": SIZE, "survival": 1.0, "activations": ["linear", "relu", "gaussian"]}
X = torch.from_numpy(np.random.default_rng(0).normal(size=(8, INPUTS)))


@settings(max_examples=50)
@given(
    st.lists(st.sampled_from(sorted(OPERATORS)), min_size=10, max_size=40),
    st.integers(0, 2**32),
    st.sampled_from([None, 1]),
)
def test_any_sequence_of_operators_keeps_genomes_sound(operators, seed, pinned):
    search, random = Search(INPUTS, seed, pinned=pinned, **BASE), np.random.default_rng(seed)
    for operator in operators:
        before, search = search, Search(INPUTS, seed, pinned=pinned, **BASE | OPERATORS[operator])
        search.load_state_dict(before.state_dict())
        assert same_state(search, before)
        search.tell(random.random(SIZE))
        assert len(genomes(search)) == SIZE
        for genome in genomes(search):
            assert_well_formed(genome, INPUTS)
            from_pin = [(g.target, g.plastic, g.weight, g.enabled) for g in genome if g.source == pinned]
            assert from_pin == [(Y, False, 1.0, True)] * (pinned is not None)

    population = search.ask()
    for network, y in zip(population, population(X, adapt=False)[0], strict=True):
        torch.testing.assert_close(DPCNetwork.from_dict(network.to_dict())(X, adapt=False)[0], y)
