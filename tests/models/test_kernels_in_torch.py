"""Kernel networks among torch's own tools."""

import io

import pytest
import torch
from torch import nn

from neuroevo.models import EBFDD, RBFDD, DeepEBFDD, fit_together
from neuroevo.models.ebfdd import network

KINDS = pytest.mark.parametrize("kind", [EBFDD, RBFDD])
HALVES = pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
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
@HALVES
def test_autocast_changes_nothing(kind, half):
    def results():
        model, rows = kind.from_data(X, steps=3).fit(X), X.to(half)
        fit_together([model], [rows])
        model.partial_fit(rows, 2)
        return model(rows), model.cost(rows), model.covariances, model.means

    with torch.autocast("cpu", half):
        found = results()
    torch.testing.assert_close(found, results(), rtol=0, atol=0)


def deep(scale=1.0):
    encoder = nn.Linear(3, 2, bias=False)
    encoder.weight.data = scale * X[:2]
    return DeepEBFDD.from_data(X, encoder, kernels=3, steps=3)


@HALVES
def test_a_deep_model_fits_the_same_under_autocast(half):
    with torch.autocast("cpu", half):
        found = deep().fit(X, steps=5)
    torch.testing.assert_close(found.state_dict(), deep().fit(X, steps=5).state_dict(), rtol=0, atol=0)


@HALVES
def test_only_a_deep_models_encoder_runs_in_half_precision(half):
    model, rows = deep(scale=200), X.clone().requires_grad_()
    model.decoder.data += 0.37
    with torch.autocast("cpu", half):
        codes, found = model.encoder(rows), (model(rows), model.cost(rows))
    model.encoder.register_forward_hook(lambda *_: codes.float())
    assert codes.dtype == half
    torch.testing.assert_close(found, (model(rows), model.cost(rows)), rtol=0, atol=0)
    assert torch.autograd.grad(found[0].sum(), rows)[0].abs().sum() > 0


@KINDS
def test_torch_func_works_past_one_chunk(kind, monkeypatch):
    monkeypatch.setattr(network, "CHUNK_VALUES", 1)
    model, rows = kind.from_data(X), X.clone().requires_grad_()
    model.novelty(rows).sum().backward()
    torch.testing.assert_close(torch.func.grad(lambda x: model.novelty(x).sum())(X), rows.grad)
    torch.testing.assert_close(torch.func.vmap(model)(X.reshape(2, 150, 3)).flatten(), model(X))
