"""Training: alone, in a batch, on a stream and behind an encoder."""

import copy

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from neuroevo.bench.ebfdd_cases import poor_start
from neuroevo.models.ebfdd import EBFDD, RBFDD, DeepEBFDD, fit_together


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("network", [EBFDD, RBFDD])
@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam, torch.optim.RMSprop, torch.optim.LBFGS])
def test_any_optimiser_lowers_the_cost(network, kind):
    x = noise(60, 3)
    model = network.from_data(x)
    optimiser, before = kind(model.parameters(), lr=0.01), model.cost(x).item()

    def closure():
        optimiser.zero_grad()
        cost = model.cost(x)
        cost.backward()
        return cost

    for _ in range(3):
        optimiser.step(closure)
    assert model.cost(x).item() < before


def test_training_repairs_spherical_kernels_on_elongated_data():
    aucs = poor_start(seed=123)
    assert aucs["EBFDD trained from it"] > max(aucs["spherical start"], aucs["RBFDD trained from it"]) + 0.1


def test_a_batch_gives_what_each_model_gets_alone():
    cases = [
        (EBFDD, 60, {"learning_rate": 0.02}),
        (EBFDD, 45, {"learning_rate": 0.005, "weight_decay": 0, "size_penalty": 5}),
        (EBFDD, 60, {"kernels": 2}),
        (RBFDD, 60, {}),
        (RBFDD, 50, {"spread": 3}),
        (EBFDD, 60, {"preset": "authors", "epochs": 1}),
        (EBFDD, 60, {"preset": "authors", "epochs": 1, "learning_rate": 0.1}),
    ]
    tables = [noise(rows, 3, seed=seed) for seed, (_, rows, _) in enumerate(cases)]
    models = [
        network.from_data(tables[seed], seed=seed, **{"kernels": 4, "steps": 8} | settings)
        for seed, (network, _, settings) in enumerate(cases)
    ]
    alone = [copy.deepcopy(model).fit(table) for model, table in zip(models, tables, strict=True)]
    fit_together(models, tables)
    for model, expected in zip(models, alone, strict=True):
        assert model.mean_offsets.abs().max() > 0
        torch.testing.assert_close(model.state_dict(), expected.state_dict(), atol=1e-10, rtol=1e-8)
    with pytest.raises(ValueError, match="one table for each model"):
        fit_together(models, tables[:2])


def test_a_seed_repeats_and_global_random_state_is_left_alone():
    x = noise(80, 3)
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()
    first, again, other = (EBFDD.from_data(x, seed=seed, steps=3).fit(x).novelty(x) for seed in (1, 1, 2))
    torch.testing.assert_close(first, again)
    assert not torch.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_equal(np.random.get_state(), numpy_state)


def test_a_state_dict_restores_a_model():
    x = noise(80, 3)
    model, restored = EBFDD.from_data(x, kernels=4).fit(x), EBFDD(4, 3).double()
    restored.load_state_dict(model.state_dict())
    assert restored.cost(x) == model.cost(x)


@pytest.mark.parametrize("network", [EBFDD, RBFDD])
def test_partial_fit_follows_a_jump_and_forgets_the_old_region(network):
    old, new = noise(100, 2), noise(200, 2, seed=1) + 30
    model = network.from_data(old, kernels=4, memory=100)
    model.partial_fit(new[:1]).partial_fit(new[1:50])
    between = model.novelty([[15, 15]])
    assert model.novelty(old).median() < between and model.novelty(new[100:]).median() < between
    model.partial_fit(new[50:100])
    assert model.novelty(new[100:]).max() < model.novelty(old).min()


def test_partial_fit_copes_with_fewer_distinct_rows_than_kernels():
    model = EBFDD.from_data(noise(100, 2), memory=10).partial_fit(np.ones((10, 2)))
    here, there = model.novelty([[1, 1], [2, 2]])
    assert here < there < np.inf


def hidden_line(seed):
    """Normal rows lie near a line that half the columns share. Novel rows are farther along it."""
    random = np.random.default_rng(seed)
    position = np.concatenate([random.uniform(-1, 1, 300), random.uniform(1.5, 2, 100)])
    rows = random.normal(size=(400, 60))
    rows[:, :30] += position[:, None]
    return rows[:200], rows[200:], np.arange(200) >= 100


def linear_encoder():
    encoder = nn.Linear(60, 2)
    encoder.weight.data = torch.tensor(noise(2, 60) / 8, dtype=torch.float32)
    encoder.bias.data.zero_()
    return encoder


def test_the_guard_keeps_a_trained_encoder_from_collapse():
    train, test, novel = hidden_line(0)
    guarded, unguarded = (
        DeepEBFDD.from_data(train, linear_encoder(), guard=guard, kernels=3).fit(train, 200, 0.01)
        for guard in (100, 0)
    )
    widths = [model.encoder(torch.tensor(train).float()).std(dim=0).min() for model in (guarded, unguarded)]
    assert widths[1] < 0.5 < 1 < widths[0]
    assert roc_auc_score(novel, guarded.novelty(test).detach()) > 0.9


def test_a_frozen_encoder_keeps_its_weights_and_statistics():
    images = noise(40, 1, 4, 4)
    encoder = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten())
    before = copy.deepcopy(encoder.state_dict())
    model = DeepEBFDD.from_data(images, encoder, frozen=True).fit(images).train()
    rows = torch.tensor(images, requires_grad=True)
    model.cost(rows).backward()
    torch.testing.assert_close(encoder.state_dict(), before, atol=0, rtol=0)
    assert model.head.mean_offsets.abs().max() > 0 and rows.grad.abs().max() > 0
    assert model(images).shape == (40,)


def test_an_encoder_must_give_flat_codes():
    with pytest.raises(ValueError, match="Flatten"):
        DeepEBFDD.from_data(noise(20, 1, 4, 4), nn.Conv2d(1, 2, 3))
