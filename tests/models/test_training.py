"""β and τ under an optimiser."""

import copy
import math
from pathlib import Path

import numpy as np
import oracle
import pytest
import torch
from torch.func import functional_call

from neuroevo.models import DPCNetwork, DPCPopulation

X = torch.tensor(np.random.default_rng(0).normal(size=(30, 2))).cumsum(0).sin()
LARGEST = torch.finfo(torch.float32).max
STRAYS = pytest.mark.parametrize(
    ("stray", "bound"), [(0.2, 1), (-40, 1), (-math.inf, 1), (math.nan, 1), (math.inf, LARGEST)]
)


def spec(**parameters):
    return oracle.linear_spec({"x0": 1.0}, ["x0", "x1"], **{"beta": 0.5, "tau": 4.0} | parameters)


def network(**parameters):
    return DPCNetwork.from_dict(spec(**parameters))


def strayed(module, stray):
    """As an optimiser leaves it: by way of parameters(), with no reading of ``tau``."""
    dict(module.named_parameters())["tau"].data.fill_(stray)
    return module


def train(module, optimiser, wanted, steps):
    for _ in range(steps):
        optimiser.zero_grad()
        (module(X)[0] - wanted).square().mean().backward()
        optimiser.step()


def test_gradients_are_opt_in():
    own = network()
    assert [name for name, _ in own.named_parameters()] == ["fixed_weight", "beta", "tau"]
    assert not own(X)[0].requires_grad


@pytest.mark.parametrize("many", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_adam_finds_another_networks_beta_and_tau(many):
    own = (DPCPopulation.from_networks([network()]) if many else network()).requires_grad_()
    train(own, torch.optim.Adam(own.parameters(), 0.1), network(beta=0.9, tau=6.0)(X)[0], 200)
    assert (own.beta.item(), own.tau.item()) == pytest.approx((0.9, 6.0), 0.02)


def test_tau_stops_at_its_bound_and_leaves_when_the_gradient_turns():
    own = network().requires_grad_()
    optimiser = torch.optim.SGD([own.tau], 1e4)
    train(own, optimiser, network(tau=1.0)(X)[0], 1)
    assert own.tau.item() == 1
    optimiser.param_groups[0]["lr"] = 0.1
    train(own, optimiser, network(tau=5.0)(X)[0], 1)
    assert own.tau.item() > 1


@pytest.mark.parametrize("scales", [{}, {"tau_scales": {"y": 3.0}}], ids=["plain", "general"])
def test_every_back_end_reads_a_stray_tau_at_its_bound(backend, scales):
    found = strayed(backend.network(spec(**scales)), -40)(X[:4].to(backend.device), backend=backend.name)[0]
    np.testing.assert_allclose(found.cpu(), oracle.run(spec(tau=1.0, **scales), X[:4])[0], 1e-9)


@STRAYS
def test_everything_else_reads_it_there_too(stray, bound):
    def one():
        return strayed(network().requires_grad_(), stray)

    expected = oracle.run(spec(tau=bound), X)[0]
    assert one().tau.item() == one().state_dict()["tau"].item() == bound
    assert one().to_dict() == copy.deepcopy(one()).to_dict() == spec(tau=bound)
    (loaded := network()).load_state_dict(one().state_dict())
    np.testing.assert_allclose(loaded(X)[0], expected, 1e-9, 1e-12)
    stepper = strayed(DPCPopulation.from_networks([network()]), stray).stepper()
    np.testing.assert_allclose([stepper.step(row[None]).item() for row in X], expected, 1e-9, 1e-12)


@STRAYS
def test_a_callers_own_tau_is_bounded_without_being_changed(stray, bound):
    tau = torch.tensor([stray], dtype=torch.float64)
    y, _ = functional_call(network(), {"tau": tau}, X)
    torch.testing.assert_close(y, network(tau=bound)(X)[0])
    np.testing.assert_array_equal(tau, [stray])


def test_torch_func_gives_a_stray_tau_the_gradient_at_its_bound():
    slope = torch.func.grad(lambda tau: functional_call(network(), {"tau": tau}, X[:6])[0].sum())
    assert slope(torch.tensor([-3.0])) == slope(torch.tensor([1.0])) != 0


def test_beta_and_tau_may_be_assigned():
    own, raw = network(), torch.zeros(1, requires_grad=True)
    own.beta, own.tau = torch.tensor([0.25]), 2 + raw.exp()
    torch.testing.assert_close(y := own(X)[0], network(beta=0.25, tau=3.0)(X)[0])
    assert torch.autograd.grad(y.sum(), raw)[0] != 0
    assert own.state_dict().keys() == network().state_dict().keys()


def test_tau_may_be_parametrised():
    own = network(tau=3.0)
    torch.nn.utils.parametrize.register_parametrization(own, "tau", torch.nn.Softplus())
    torch.testing.assert_close(own(X)[0], network(tau=math.log(1 + math.exp(3)))(X)[0])


def test_modules_and_state_dicts_from_a_release_load_and_train():
    sample = torch.load(Path(__file__).parents[1] / "samples" / "dpc-modules.pt", weights_only=False)
    for own, state, y in zip(sample["modules"], sample["state_dicts"], sample["y"], strict=True):
        torch.testing.assert_close((own(sample["x"])[0], dict(own.state_dict())), (y, state))
        optimiser = torch.optim.Adam(own.requires_grad_().parameters())
        own(sample["x"])[0].square().sum().backward()
        optimiser.step()
        assert (own.beta != state["beta"]).all() and (own.tau != state["tau"]).all()
        own.load_state_dict(state)
        torch.testing.assert_close(own(sample["x"])[0], y)
