"""Each rule of NEAT for DPC networks, seen from outside the compiled code."""

import numpy as np
import pytest
from genomes import MUTATIONS, STILL, THESIS, Y, assert_well_formed, gene, genomes, plant
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import Search

H = 2**50


def children(parents, fitness=None, parameters=None, copies=400, **settings):
    search = Search(2, **STILL | {"population": len(parents) * copies} | settings)
    plant(search, parents * copies, parameters)
    search.tell(np.tile(fitness or [1.0] * len(parents), copies))
    return genomes(search), search


def test_start_genomes():
    for network in Search(3, **THESIS).ask():
        synapses = {(s["from"], s["to"], "plastic" in s) for s in network.to_dict()["synapses"]}
        assert synapses == {(f"x{i}", "y", True) for i in range(3)} | {
            ("x0", "y", False),
            ("bias", "y", False),
        }


@pytest.mark.parametrize("plastic", [False, True])
def test_add_node(plastic):
    old = gene(1, weight=0.0 if plastic else 0.7, plastic=plastic)
    young, _ = children([[gene(0, weight=0.2), old]], add_node=1.0)
    split = [child for child in young if old._replace(enabled=False) in child]
    assert 150 < len(split) < 250
    (neuron,) = {g.target for child in split for g in child} - {Y}
    for child in split:
        new = {(g.source, g.target, g.plastic, g.weight) for g in child if g.born}
        assert new == {(1, neuron, False, 1.0), (neuron, Y, plastic, old.weight)}


def test_a_split_has_one_id_in_every_search_and_a_second_split_has_another():
    first, second = (children([[gene(0, weight=0.2)]], add_node=1.0, seed=seed)[0][-1] for seed in (1, 2))
    assert first == second
    again, _ = children([[g._replace(enabled=True) for g in first]], add_node=1.0)
    assert {len({g.target for g in child}) for child in again[1:]} == {3}


def test_the_other_kind_of_synapse_is_another_gene():
    young, _ = children([[gene(0, weight=0.2)]], add_connection=1.0)
    added = [(g.source, g.plastic) for child in young for g in child if g.born]
    assert set(added) == {(0, True), (1, True), (1, False), (2, True), (2, False)}
    assert np.mean([plastic for _, plastic in added]) == pytest.approx(0.5, abs=0.08)


def test_weights_step_or_are_replaced():
    young, _ = children([[gene(0, weight=10.0)]], copies=2000, weight_mutation=0.8)
    weights = np.array([child[0].weight for child in young])
    assert np.mean(weights == 10) == pytest.approx(0.2, abs=0.03)
    assert np.mean(abs(weights) <= 1) == pytest.approx(0.08, abs=0.02)
    assert 0.49 < abs(weights[weights > 1] - 10).max() <= 0.5


def test_parameters_step_or_are_replaced_within_their_ranges():
    start = np.array([5, 100, 20, 0.5])
    _, search = children([[gene(0)]], None, [*start, 1], 2000, parameter_mutation=1.0)
    values = search.state_dict()["genomes.parameters"][:, :4]
    assert np.mean(abs(values - start)[:, 1:3] <= 0.5, 0) == pytest.approx([0.9, 0.9], abs=0.03)
    low, high = np.array([THESIS[f"{name}_range"] for name in ("beta", "tau", "m", "threshold")]).T
    assert (values >= low).all() and (values <= high).all() and (values.std(0) > 0.1).all()


def test_matching_genes_are_picked_or_averaged_and_the_rest_come_from_the_fitter():
    fitter = [gene(0, weight=1.0), gene(1, weight=1.0), gene(0, plastic=True)]
    other = [gene(0, weight=3.0), gene(1, weight=3.0), gene(1, plastic=True)]
    young, _ = children([fitter, other], [2.0, 1.0], copies=1500, mutation_only=0.0)
    crossed = [child for child in young if {g.weight for g in child if not g.plastic} in ({1, 3}, {2})]
    assert {tuple(g.source for g in child if g.plastic) for child in crossed} == {(0,)}
    # Half the matings are between unlike parents, and half of the picks mix their two weights.
    averaged = sum(child[0].weight == 2 for child in crossed)
    assert (averaged / 3000, (len(crossed) - averaged) / 3000) == pytest.approx((0.2, 0.15), abs=0.03)


def test_on_a_tie_unmatched_genes_come_at_random():
    parents = [[gene(0, weight=1.0), gene(0, plastic=True)], [gene(0, weight=3.0), gene(1, plastic=True)]]
    young, _ = children(parents, mutation_only=0.0, average_genes=1.0)
    crossed = [child for child in young if child[0].weight == 2]
    assert {tuple(g.source for g in child if g.plastic) for child in crossed} == {(), (0,), (1,), (0, 1)}


def test_a_gene_disabled_in_one_parent_mostly_stays_so():
    parents = [[gene(0, weight=1.0), gene(1, enabled=False)], [gene(0, weight=3.0), gene(1)]]
    young, _ = children(parents, copies=1500, mutation_only=0.0, average_genes=1.0)
    assert np.mean([not c[1].enabled for c in young if c[0].weight == 2]) == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("share,count", [(0.99, 2), (1.01, 1)])
def test_distance(share, count):
    first = [gene(0, weight=1.0), gene(1, weight=0.0), gene(2, born=2)]
    second = [gene(0, weight=1.5), gene(1, weight=1.5), gene(0, plastic=True, born=3), gene(1, plastic=True)]
    weights = {
        "excess": 7.0,
        "disjoint": 3.0,
        "weight": 0.4,
        "beta": 2.0,
        "tau": 0.1,
        "m": 0.5,
        "threshold": 5.0,
    }
    distance = 7 * 1 + 3 * 2 + 0.4 * 1 + 2 * 1 + 0.1 * 20 + 0.5 * 3 + 5 * 0.25
    search = Search(2, **STILL | {"population": 40} | {f"{k}_distance": v for k, v in weights.items()})
    plant(search, [first, second] * 20, [[1, 10, 5, 0.5, 1], [2, 30, 8, 0.75, 1]] * 20)
    search.load_state_dict(search.state_dict() | {"compatibility": np.array([share * distance])})
    search.tell(np.ones(40))
    assert search.species.max() + 1 == count


def test_the_compatibility_threshold_holds_the_species_count():
    search, rng, counts = Search(4, runs=10, **THESIS), np.random.default_rng(0), []
    for _ in range(120):
        search.tell(rng.random(500))
        counts.append(search.species.max(1) + 1)
    assert np.mean(counts[60:]) == pytest.approx(4, abs=0.7)


def test_species_share_fitness_and_large_ones_keep_their_champion():
    search = Search(2, **STILL | {"population": 40, "weight_mutation": 1.0, "replace_value": 0.0})
    plant(
        search,
        [[gene(0, weight=100.0 + i)] for i in range(35)] + [[gene(0, weight=-100.0 - i)] for i in range(5)],
    )
    search.load_state_dict(search.state_dict() | {"species": np.array([[0] * 35 + [1] * 5])})
    search.tell([1.0] * 34 + [1.01] + [3.0] * 5)
    weights = np.array([child[0].weight for child in genomes(search)])
    assert ((weights > 0).sum(), (weights < 0).sum()) == (10, 30)
    assert weights[weights % 1 == 0].tolist() == [134]


def test_parents_come_evenly_from_the_surviving_share():
    young, _ = children([[gene(0, weight=float(i))] for i in range(4)], [1.0, 2.0, 3.0, 40.0], survival=0.5)
    shares = np.bincount([int(child[0].weight) for child in young]) / len(young)
    assert shares == pytest.approx([0, 0, 0.5, 0.5], abs=0.04)


@given(
    st.integers(0, 2**32),
    st.fixed_dictionaries({name: st.sampled_from([0.0, 0.3, 1.0]) for name in [*MUTATIONS, "mutation_only"]}),
    st.sampled_from([None, 1]),
    st.booleans(),
)
def test_genomes_stay_well_formed_under_any_operators(seed, rates, pinned, bias):
    settings = rates | {
        "population": 12,
        "survival": 1.0,
        "interspecies": 0.5,
        "bias": bias,
        "start_inputs": 2,
    }
    search, rng = Search(5, seed, pinned=pinned, **settings), np.random.default_rng(seed)
    for _ in range(25):
        search.tell(rng.integers(2, size=12))  # ties give the least tidy crossovers
    for genome in genomes(search):
        assert_well_formed(genome, 5)
        assert bias or all(g.source != 5 for g in genome)
        if pinned:
            assert [g[:5] for g in genome if g.source == pinned] == [(pinned, Y, False, 1.0, True)]


def test_what_cannot_affect_y_is_not_compiled():
    search = Search(2, **STILL | {"population": 1})
    plant(search, [[gene(0, weight=0.5), gene(1, H), gene(0, H, plastic=True), gene(H, enabled=False)]])
    assert search.ask()[0].to_dict()["synapses"] == [{"from": "x0", "to": "y", "weight": 0.5}]
