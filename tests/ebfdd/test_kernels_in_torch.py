"""Kernel networks among torch's own tools."""

import io

import pytest
import torch
from torch import nn

from neuroevo.models import EBFDD, RBFDD
from neuroevo.models.ebfdd import network

KINDS = pytest.mark.parametrize("kind", [EBFDD, RBFDD])
X = torch.randn(300, 3, generator=torch.Generator().manual_seed(0))


def through_a_file(state):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


@KINDS
@pytest.mark.parametrize("carry", [through_a_file, dict], ids=["with metadata", "without"])
@pytest.mark.parametrize("presets", [("authors", "default"), ("default", "authors"), ("authors", "authors")])
def test_a_state_dict_means_the_same_in_a_model_of_another_preset(kind, carry, presets):
    saved, fresh = (nn.Sequential(kind.from_data(X, preset=preset, kernels=5)) for preset in presets)
    saved[0].fit(X)
    fresh.load_state_dict(carry(saved.state_dict()))
    torch.testing.assert_close(fresh(X), saved(X))


def test_metadata_settles_it_where_the_penalties_cannot():
    saved = EBFDD.from_data(X, preset="authors", size_penalty=0, weight_penalty=0).fit(X)
    fresh = EBFDD.from_data(X, kernels=5)
    fresh.load_state_dict(through_a_file(saved.state_dict()))
    torch.testing.assert_close(fresh(X), saved(X))


@KINDS
def test_any_leading_axes_are_rows(kind):
    model, batch = kind.from_data(X.reshape(10, 30, 3)), X.reshape(5, 2, 30, 3)
    torch.testing.assert_close(model(batch), kind.from_data(X)(X).reshape(5, 2, 30))
    torch.testing.assert_close(model.cost(batch), model.cost(X))


@KINDS
def test_autocast_changes_nothing(kind):
    plain, rows = kind.from_data(X), X.bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        model = kind.from_data(X)
        found = model(rows), model.cost(rows), model.covariances
    torch.testing.assert_close(found, (plain(rows), plain.cost(rows), plain.covariances))


@KINDS
def test_torch_func_works_past_one_chunk(kind, monkeypatch):
    monkeypatch.setattr(network, "CHUNK_VALUES", 1)
    model, rows = kind.from_data(X), X.clone().requires_grad_()
    model.novelty(rows).sum().backward()
    torch.testing.assert_close(torch.func.grad(lambda x: model.novelty(x).sum())(X), rows.grad)
    torch.testing.assert_close(torch.func.vmap(model)(X.reshape(2, 150, 3)).flatten(), model(X))
