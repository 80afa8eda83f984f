"""Start networks, self-adaptation, and the pruning of champions."""

import numpy as np
import oracle
import pytest
import torch
from genomes import STILL, THESIS, assert_well_formed, gene, genomes, plant, same_state
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import InputError, Search
from neuroevo.models import DPCNetwork
from neuroevo.neat.pruning import pruned

START = {
    "inputs": 2,
    "neurons": {"h": "abs"},
    "synapses": [
        {"from": "x1", "to": "h", "weight": 3.0},
        {"from": "h", "to": "y", "weight": -2.0},
        {"from": "x0", "to": "y", "plastic": True},
    ],
    "correlation": "product",
    "beta": 0.4,
    "tau": 20.0,
    "m": 3,
}


def wiring(spec):
    return sorted((s["from"][0], s["to"][0], "plastic" in s) for s in spec["synapses"])


@pytest.mark.parametrize("parameter_mutation", [0.0, 0.8])
def test_the_first_generation_is_mutated_copies_of_the_start(parameter_mutation):
    settings = STILL | {"replace_value": 0.0, "parameter_mutation": parameter_mutation}
    search = Search(2, start=DPCNetwork.from_dict(START), **settings)
    specs = [network.to_dict() for network in search.ask()]
    assert all(wiring(spec) == wiring(START) and list(spec["neurons"].values()) == ["abs"] for spec in specs)
    steps = np.array([[s["weight"] for s in spec["synapses"][:2]] for spec in specs]) - [3, -2]
    assert 0.4 < abs(steps).max() <= 0.5 and len(np.unique(steps)) == steps.size
    assert ({(spec["beta"], spec["tau"]) for spec in specs} == {(0.4, 20.0)}) == (parameter_mutation == 0)


def test_a_start_gets_a_gate_where_modulation_is_asked_for():
    search = Search(2, start=DPCNetwork.from_dict(START), modulation=True, population=10)
    assert all("modulator" in network.to_dict() for network in search.ask())


def test_descendants_of_a_start_keep_the_rules():
    search, rng = Search(2, start=DPCNetwork.from_dict(START), population=30), np.random.default_rng(0)
    for _ in range(30):
        search.tell(rng.random(30))
    for genome in genomes(search):
        assert_well_formed(genome, 2)


@pytest.mark.parametrize(
    "changes,arguments,message",
    [
        ({"inputs": 3}, {}, "start has 3 inputs"),
        ({"tau": 1e6}, {}, r"tau 1e\+06, and the search's tau_range is \[1, 10000\]"),
        ({"synapses": START["synapses"][2:], "neurons": {}}, {}, "a fixed synapse into every neuron"),
        ({}, {"pinned": 0}, "either start or pinned"),
    ],
)
def test_an_unusable_start_is_refused(changes, arguments, message):
    with pytest.raises(InputError, match=message):
        Search(2, start=DPCNetwork.from_dict(START | changes), **arguments)


def test_self_adaptation_moves_the_structural_rate_to_where_it_pays():
    def rate(reward):
        search = Search(8, runs=4, population=60, self_adaptation=0.5, add_node=0.0, add_branch=0.05)
        for _ in range(20):
            search.tell(reward * search.ask().sizes()["hidden"])
        return search.state_dict()["genomes.parameters"][:, 5].mean()

    assert rate(1) > rate(-1) + 0.5


def test_a_self_adaptive_search_resumes_only_as_one():
    first, second = (Search(2, population=10, self_adaptation=0.5) for _ in range(2))
    first.tell(np.arange(10))
    second.load_state_dict(first.state_dict())
    for search in (first, second):
        search.tell(np.arange(10))
    assert same_state(first, second)
    with pytest.raises(InputError, match="self_adaptation"):
        Search(2, population=10).load_state_dict(first.state_dict())


@given(st.integers(0, 2**32))
def test_pruning_changes_no_output(seed):
    rng = np.random.default_rng(seed)
    spec, rows = oracle.random_spec(rng, inputs=1, m=5), rng.normal(size=(25, 1))
    # Sparse fixed wiring leaves some neurons with nothing but constants to read.
    spec["synapses"] = [
        s for s in spec["synapses"] if "plastic" in s or s["from"] != "x0" or rng.random() < 0.5
    ]
    network = DPCNetwork.from_dict(spec)
    y, wanted = (each(torch.from_numpy(rows))[0] for each in (pruned(network), network))
    np.testing.assert_allclose(y, wanted, rtol=1e-6, atol=1e-9)


def test_pruning_removes_what_pearsons_rule_cannot_move():
    synapses = [
        {"from": "bias", "to": "constant", "weight": -3.0},
        {"from": "x1", "to": "constant", "plastic": True},
        {"from": "x1", "to": "dead end", "weight": 1.0},
        {"from": "constant", "to": "y", "weight": 2.0},
        {"from": "constant", "to": "y", "plastic": True},
        {"from": "bias", "to": "y", "plastic": True},
        {"from": "x0", "to": "y", "weight": 1.0},
        {"from": "x1", "to": "y", "plastic": True},
    ]
    spec = START | {"neurons": {"constant": "abs", "dead end": "step"}, "synapses": synapses}
    kept = pruned(DPCNetwork.from_dict(spec | {"correlation": "pearson"})).to_dict()
    assert kept["neurons"] == {}
    assert kept["synapses"] == [*synapses[-2:], {"from": "bias", "to": "y", "weight": 6.0}]
    assert pruned(DPCNetwork.from_dict(spec)).to_dict()["neurons"] == {"constant": "abs"}


@pytest.mark.parametrize("settings", [{}, {"recurrent": True, "outputs": 2}, THESIS, {"pinned": 0}], ids=str)
def test_no_plastic_synapse_ever_grows_where_none_is_wanted(settings):
    eager = {"population": 40, "plastic_share": 0.9, "add_connection": 0.5, "start_fixed": False}
    search = Search(2, **settings | eager | {"plastic": False})
    for _ in range(15):
        search.tell(search.ask().fixed_weight.sin().sum(1))
        assert not search.state_dict()["genomes.plastic"].any()


def test_plastic_synapses_do_not_come_in_by_a_start_or_a_state():
    with pytest.raises(InputError, match="plastic=False"):
        Search(2, start=DPCNetwork.from_dict(START), plastic=False)
    with pytest.raises(InputError, match="plastic=False"):
        Search(2, plastic=False).load_state_dict(Search(2).state_dict())


def test_genomes_stop_growing_when_growth_gains_nothing():
    def sizes(**settings):
        search, rng = Search(2, runs=4, population=30, **settings), np.random.default_rng(0)
        for _ in range(600):
            search.tell(rng.random(120))
        return search.state_dict()["genomes.counts"].mean()

    assert sizes() < 60 and sizes(free_genes=0) > 100


def test_a_differential_step_follows_the_line_between_two_of_a_species():
    search = Search(2, **STILL | {"population": 200, "differential": 1.0})
    plant(search, [[gene(0, weight=t), gene(1, weight=1 - 2 * t)] for t in np.linspace(0, 1, 200)])
    search.tell(1 + np.arange(200))
    weights = np.array([[own.weight for own in child] for child in genomes(search)])
    np.testing.assert_allclose(weights[:, 1], 1 - 2 * weights[:, 0], atol=1e-12)
    # Towards the fitter, by 0.7 of a mean gap of a third.
    assert weights[:, 0].mean() == pytest.approx(0.5 + 0.7 / 3, abs=0.07)


def test_a_controller_gets_defaults_of_its_own_unless_they_are_given():
    def widest(**settings):
        return Search(3, **settings).ask().fixed_weight.abs().max()

    assert max(widest(start_fixed=True), widest(recurrent=True, weight_decades=0.0)) <= 1
    assert widest(recurrent=True) > 5
