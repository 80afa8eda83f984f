"""Searches that grow memory and several outputs, weigh several objectives, or refine their weights."""

import numpy as np
import oracle
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import InputError, Search
from neuroevo.models import DPCNetwork
from neuroevo.neat import pareto

EVERYTHING = {
    **dict.fromkeys(("recurrent", "leaky", "neuron_plasticity", "modulation"), True),
    **{
        "outputs": 2,
        "max_delay": 3,
        "correlations": ["pearson", "hebbian"],
        "activations": ["tanh", "sine", "step"],
    },
    **{
        "population": 30,
        "add_node": 0.1,
        "parameter_mutation": 0.8,
        "interspecies": 0.3,
        "beta_range": [0.01, 0.5],
    },
}


def grown(seed, generations=25, **settings):
    """Under a fitness that favours size a little, with many ties."""
    search, random = Search(3, seed, **EVERYTHING | settings), np.random.default_rng(seed)
    for _ in range(generations):
        size = sum(search.ask().sizes().values()).numpy()
        search.tell(random.integers(3, size=len(size)) + (size > np.median(size)))
    return search


def test_a_search_grows_every_part_that_it_is_asked_to():
    specs = [network.to_dict() for network in grown(0, 40).ask()]
    synapses = [synapse for spec in specs for synapse in spec["synapses"]]
    assert {"leaks", "beta_scales", "tau_scales", "modulator"} <= {key for spec in specs for key in spec}
    assert {synapse.get("delay", 0) for synapse in synapses} == {0, 1, 2, 3}
    assert any(synapse["from"].startswith("y") for synapse in synapses)
    assert any("hebb" in network.to_dict() for network in grown(0, correlations=["hebbian"]).ask())


@given(st.integers(0, 1000))
def test_grown_networks_are_sound_equal_the_oracle_and_resume(seed):
    search, x = grown(seed), torch.tensor(np.random.default_rng(seed).normal(size=(6, 3)))
    population, resumed = search.ask(), Search(3, seed, **EVERYTHING)
    population.load_state_dict(population.state_dict())
    np.testing.assert_allclose(population(x)[0][-1], oracle.run(population[-1].to_dict(), x)[0], atol=1e-8)
    resumed.load_state_dict(search.state_dict())
    for own in (search, resumed):
        own.tell(np.arange(30))
    torch.testing.assert_close(resumed.ask().state_dict(), search.ask().state_dict())


def test_a_search_starts_from_a_grown_network():
    start, x = grown(1).champion, torch.linspace(-1, 1, 30, dtype=torch.float64).view(10, 3)
    unmutated = EVERYTHING | {"weight_step": 0, "replace_value": 0}
    torch.testing.assert_close(Search(3, start=start, **unmutated).ask()[0](x)[0], start(x)[0])
    with pytest.raises(InputError, match="cannot grow"):
        Search(2, start=DPCNetwork.from_dict(oracle.linear_spec({"x0": 1}, [], leaks={"y": 2})))
    with pytest.raises(InputError, match="has 2 outputs"):
        Search(3, start=start)


def test_a_search_without_those_parts_keeps_its_state_keys():
    assert not [key for key in Search(2).state_dict() if "delay" in key or "leak" in key or "front" in key]
    assert "fixed_delay" not in Search(2).ask().state_dict()


def test_it_evolves_a_memory_of_the_last_input():
    x, search = (
        torch.tensor(np.random.default_rng(0).normal(size=(40, 1))),
        Search(1, outputs=2, recurrent=True),
    )
    wanted = torch.cat([x, torch.cat([x[:1] * 0, -x[:-1]])], 1)
    for _ in range(60):
        search.tell(-(search.ask()(x, adapt=False)[0] - wanted).square().mean((1, 2)))
    assert search.champion_scores[0] > -0.01


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=30))
def test_the_first_front_is_what_nothing_beats(points):
    unbeaten = {p for p in points if not any(q != p and all(np.greater_equal(q, p)) for q in points)}
    standing = pareto.standing(np.array(points, float))
    assert sorted(p for p, own in zip(points, standing, strict=True) if own >= 0) == sorted(unbeaten)


def test_a_front_spans_a_trade_off_and_survives_a_checkpoint():
    def objectives(networks):
        y = networks(torch.ones(1, 1, dtype=torch.float64), adapt=False)[0]
        return -(y - torch.tensor([0.0, 2.0])).square()

    search, resumed = (Search(1, runs=2, objectives=2, population=40) for _ in range(2))
    for _ in range(25):
        search.tell(objectives(search.ask()))
    resumed.load_state_dict(search.state_dict())
    networks, scores = resumed.front(1)
    np.testing.assert_allclose(objectives(networks), scores)
    assert (
        len(scores) > 20
        and scores[0, 0] > -0.01
        and scores[-1, 1] > -0.01
        and (np.diff(scores[:, 1]) > 0).all()
    )
    with pytest.raises(InputError, match=r"\[80, 2\]"):
        search.tell(np.zeros(80))


def test_refining_fits_the_weights_of_each_runs_best_and_no_run_depends_on_another():
    x = torch.tensor(np.random.default_rng(0).normal(size=(30, 3)))

    def fitness(networks):
        return -(networks(x, adapt=False)[0] - x @ torch.tensor([0.3, -2, 1.1]).double()).square().mean(1)

    both, alone = (Search(3, runs=runs, population=30, start_fixed=True) for runs in (2, [1]))
    for search in (both, alone):
        search.tell(fitness(search.ask()))
        search.refine(fitness, steps=60)
    assert fitness(both.ask())[[0, 30]].min() > -1e-4
    assert both.ask()[30].to_dict() == alone.ask()[0].to_dict()
