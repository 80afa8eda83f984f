"""DPCNetwork and DPCPopulation as torch modules."""

import copy
import multiprocessing

import numpy as np
import oracle
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from neuroevo.models import DPCNetwork, DPCPopulation

seeds = st.integers(0, 2**32)


def random_population(seed, count=4, **options):
    rng = np.random.default_rng(seed)
    specs = [oracle.random_spec(rng, **options) for _ in range(count)]
    return DPCPopulation.from_networks(map(DPCNetwork.from_dict, specs))


def series(*shape):
    return torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, (*shape, 3)))


@given(seeds)
def test_a_dictionary_comes_back_as_given(seed):
    spec = oracle.random_spec(np.random.default_rng(seed))
    assert DPCNetwork.from_dict(spec).to_dict() == spec
    assert DPCNetwork.from_dict(spec | {"threshold": 0.3}).to_dict()["threshold"] == 0.3


@given(seeds, st.lists(st.integers(0, 300), max_size=6))
def test_any_pieces_give_the_whole(seed, cuts):
    population, x = random_population(seed), series(300)
    whole, final = population(x)
    state, pieces = None, []
    for piece in x.tensor_split(sorted(cuts)):
        y, state = population(piece, state)
        pieces.append(y)
    torch.testing.assert_close(
        (torch.cat(pieces, 1), *state), (whole, *final), rtol=1e-8, atol=1e-8, equal_nan=True
    )


@given(seeds)
def test_a_member_taken_out_gives_the_same_output(seed):
    population, x = random_population(seed), series(50).float()
    assert torch.equal(torch.stack([network(x)[0] for network in population]), population(x)[0])


def test_shapes():
    population = random_population(0)
    assert population(series(9))[0].shape == (4, 9)
    assert population(series(2, 9))[0].shape == (4, 2, 9)
    assert population(series(2, 9), series=[0, 1, 1, 0])[0].shape == (4, 9)
    assert population.peaks(series(9), [(0, 3)])[0].shape == (4, 1)
    assert population.peaks(series(2, 9), [])[0].shape == (4, 2, 0)
    assert population[-1](series(2, 9))[0].shape == (2, 9)


def test_a_call_leaves_its_state_argument_alone_and_one_state_starts_many_series():
    population, x = random_population(1), series(3, 20)
    _, state = population(x[0])
    before = copy.deepcopy(state)
    y, _ = population(x, state)
    assert all(map(torch.equal, state, before))
    assert torch.equal(y[:, 2], population(x[2], state)[0])


def test_dead_structure_is_left_out_of_a_population():
    spec = oracle.linear_spec({"x0": 1.0}, [], neurons={"dead": "relu"})
    spec["synapses"].append({"from": "x1", "to": "dead", "plastic": True})
    sizes = DPCPopulation.from_networks([DPCNetwork.from_dict(spec)]).sizes()
    assert {name: int(size) for name, size in sizes.items()} == {"hidden": 0, "fixed": 1, "plastic": 0}


def test_state_dict_and_to():
    first, second = (
        DPCNetwork.from_dict(oracle.linear_spec({"x0": w}, ["x1"], m=m)) for w, m in [(1, 3), (2, 7)]
    )
    second.load_state_dict(first.state_dict())
    assert second.to_dict() == first.to_dict()
    assert second.to(torch.float32).fixed_weight.dtype == torch.float32
    assert torch.equal(second(series(9)[:, :2])[0], first(series(9)[:, :2])[0])


def test_a_state_dict_that_points_outside_the_network_is_refused():
    network = DPCNetwork.from_dict(oracle.linear_spec({"x0": 1.0}, ["x1"]))
    with pytest.raises(ValueError, match="feed-forward"):
        network.load_state_dict(network.state_dict() | {"fixed_source": torch.tensor([[99]])})


@pytest.mark.parametrize("rule", ["product", "pearson"])
def test_gradients_match_finite_differences(rule):
    population = random_population(3, 2, correlation=rule, activations=("gaussian", "square"), hidden=2, m=5)
    x = series(8)

    def output(weights):
        return torch.func.functional_call(population, {"fixed_weight": weights}, (x,))[0]

    assert torch.autograd.gradcheck(output, population.fixed_weight.clone().requires_grad_(), fast_mode=True)


def test_thread_count_changes_no_bit():
    population, x = random_population(4, 150), series(400).float()
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(population(x)[0])
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True)


def last_outputs():
    return random_population(5, 100)(series(500))[0].numpy()[:, -1]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_kernel_runs_in_a_forked_child():
    expected = last_outputs()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(last_outputs).get(60), expected)


@pytest.mark.parametrize(
    "change,message",
    [
        ({"m": 1}, "m must be"),
        ({"tau": 0.5}, "tau must be"),
        ({"beta": float("nan")}, "beta must be"),
        ({"correlation": "spearman"}, "spearman"),
        ({"gamma": 1}, "gamma"),
        ({"neurons": {"h": "swish"}}, "swish"),
        ({"neurons": {"x0": "step"}}, "cannot be named"),
        ({"synapses": [{"from": "x2", "to": "y", "weight": 1}]}, "x0 to x1"),
        ({"synapses": [{"from": "x0", "to": "y"}]}, "finite weight"),
        ({"synapses": [{"from": "x0", "to": "y", "plastic": True}] * 2}, "twice"),
        ({"neurons": {"h": "step"}, "synapses": [{"from": "h", "to": "h", "weight": 1}]}, "cycle"),
    ],
)
def test_a_bad_dictionary_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        DPCNetwork.from_dict(oracle.linear_spec({"x0": 1.0}, []) | change)


@pytest.mark.parametrize(
    "call,message",
    [
        (lambda p: p(series(5)[:, :2]), "shape"),
        (lambda p: p(series(5).long()), "float32"),
        (lambda p: p(series(2, 5), lengths=[5, 6]), "lengths"),
        (lambda p: p(series(2, 5), series=[0, 1, 2, 0]), "series"),
        (lambda p: p.peaks(series(5), [(0, 6)]), "segments"),
        (lambda p: p.peaks(series(5), [(3, 2)]), "stop before"),
        (lambda p: p(series(5), random_population(9, 3)(series(5))[1]), "other networks"),
        (lambda p: p(series(5), backend="tpu"), "tpu"),
    ],
)
def test_a_bad_call_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(random_population(0))
