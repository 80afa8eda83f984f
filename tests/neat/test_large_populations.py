"""Breeding on several threads, and species found through sketches."""

import numpy as np
import pytest
import torch
from genomes import STILL, assert_well_formed, genomes, same_state

from neuroevo import Search

COSTS = {"excess_distance": 1.5, "disjoint_distance": 0.7, "weight_distance": 0.4}


def advanced(search, generations):
    for _ in range(generations):
        search.tell(search.ask().fixed_weight.sin().sum(1))
    return search


def test_one_large_run_is_the_same_on_any_number_of_threads_and_when_resumed():
    threads, searches = torch.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            torch.set_num_threads(count)
            searches.append(advanced(Search(3, population=1100, species=12, differential=0.2), 4))
        resumed = Search(3, population=1100, species=12, differential=0.2)
        resumed.load_state_dict(searches[0].state_dict())
        assert all(
            same_state(advanced(resumed, 4) if at == 0 else resumed, advanced(own, 4))
            for at, own in enumerate(searches)
        )
    finally:
        torch.set_num_threads(threads)
    for genome in genomes(resumed):
        assert_well_formed(genome, 3)


def test_broods_do_not_repeat_one_another():
    search = Search(
        2, **STILL | {"population": 1024, "species": 1, "compatibility": 1e9, "weight_mutation": 1.0}
    )
    search.tell(np.ones(1024))
    assert len({tuple(gene.weight for gene in genome) for genome in genomes(search)}) == 1024


def distance(first, second):
    a, b = ({(g.source, g.target, g.plastic): g for g in genome} for genome in (first, second))
    total = 0.0
    for ours, theirs in ((a, b), (b, a)):
        newest = max(gene.born for gene in theirs.values())
        for key in ours.keys() - theirs.keys():
            total += COSTS["excess_distance" if ours[key].born > newest else "disjoint_distance"]
    gaps = [abs(a[key].weight - b[key].weight) for key in a.keys() & b.keys() if not key[2]]
    return total + COSTS["weight_distance"] * sum(gaps) / max(len(gaps), 1)


@pytest.mark.parametrize("limit", [0.5, 6.0, 12.0])
def test_each_genome_joins_the_first_species_in_reach_or_at_the_cap_the_nearest(limit):
    """Each parent is a species of its own, and so represents it."""
    size, target = 40, 12
    unrelated = Search(3, runs=size, population=10, plastic=False, add_connection=0.5)
    for _ in range(12):
        unrelated.tell(np.arange(10 * size) % 10)
    state = unrelated.state_dict()
    state |= {key.replace("champions", "genomes"): own for key, own in state.items() if "champions." in key}
    search = Search(3, population=size, species=target, plastic=False, elites=0, **COSTS)
    own = search.state_dict() | {key: value for key, value in state.items() if key.startswith("genomes.")}
    search.load_state_dict(own | {"species": np.arange(size)[None], "compatibility": np.array([limit])})
    founders = genomes(search)
    search.tell(np.ones(size))

    expected = []
    for genome in genomes(search):
        gaps = [distance(genome, founder) for founder in founders]
        near = [at for at, gap in enumerate(gaps) if gap <= limit]
        if not near and len(founders) < 4 * target:
            near, founders = [len(founders)], [*founders, genome]
        expected.append(near[0] if near else np.argmin(gaps))
    assert search.species[0].tolist() == np.unique(expected, return_inverse=True)[1].tolist()
