"""Awkward data gives finite, ordered scores, and unusable data a clear error."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from neuroevo.models.ebfdd import EBFDD, RBFDD


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


AWKWARD = {
    "constant columns": np.column_stack([noise(60, 2), np.full(60, 0.1), np.zeros(60)]),
    "duplicate rows": np.repeat(noise(3, 4), 30, axis=0),
    "identical rows": np.full((20, 3), 7.0),
    "one row": noise(1, 3),
    "one feature": noise(50, 1),
    "fewer rows than features": noise(8, 40),
    "500 features": noise(12, 500),
}


@pytest.mark.parametrize("network", [EBFDD, RBFDD])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize(
    "settings", [{"steps": 5}, {"preset": "authors", "epochs": 2}], ids=["default", "authors"]
)
def test_awkward_data_gives_finite_ordered_scores(network, dtype, case, settings):
    x = AWKWARD[case].astype(dtype)
    model = network.from_data(x, **settings).fit(x)
    normal = model.novelty(x)
    away = model.novelty(np.stack([x[0] + distance for distance in (30, 1e3, 1e9)]))
    assert normal.numpy(force=True).dtype == dtype
    assert normal.isfinite().all() and away.isfinite().all()
    assert normal.max() < away[0] < away[1] < away[2]


def test_a_change_in_a_constant_column_is_novel():
    x = AWKWARD["constant columns"]
    model = EBFDD.from_data(x)
    assert model.novelty(x[:1] + np.array([0, 0, 5, 0])) > model.novelty(x).max()


def test_a_far_row_in_tiny_units_leaves_scores_and_gradients_finite():
    x = (noise(60, 3) * 1e-15).astype(np.float32)
    model, rows = EBFDD.from_data(x), np.vstack([x, np.full((1, 3), 1e9)])
    model.cost(rows).backward()
    assert model.novelty(rows).isfinite().all() and model.novelty(rows).argmax() == 60
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@given(powers=st.lists(st.integers(-20, 20), min_size=3, max_size=3))
def test_scores_do_not_depend_on_the_columns_units(powers):
    x = noise(40, 3)
    other = (x + 10) * 2.0 ** np.array(powers)
    torch.testing.assert_close(EBFDD.from_data(other).novelty(other), EBFDD.from_data(x).novelty(x))


def test_autograd_keeps_no_rows_by_kernels_tensor_when_scoring():
    model, rows, kept = EBFDD.from_data(noise(300, 8)), noise(10_000, 8), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()) or t, lambda t: t):
        model.novelty(rows)
    assert 0 < sum(kept) < 2 * rows.size


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.empty((0, 3)), "empty"),
        ([[1, 2, 3], [1, np.nan, 3]], r"x\[1, 1\] is nan"),
        (torch.tensor([[0, 0, -np.inf]]), r"x\[0, 2\] is -inf"),
        ([1, 2, 3], r"shape \[rows, "),
        ([["a", "b", "c"]], "numbers"),
    ],
)
def test_unusable_rows_are_refused_everywhere(x, message):
    model = EBFDD.from_data(noise(20, 3))
    for call in EBFDD.from_data, model, model.novelty, model.cost, model.fit, model.partial_fit:
        with pytest.raises(ValueError, match=message):
            call(x)


def test_the_wrong_number_of_features_is_refused():
    with pytest.raises(ValueError, match=r"\[rows, 3\], not \[5, 1\]"):
        EBFDD.from_data(noise(20, 3)).novelty(noise(5, 1))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kernels", 0),
        ("steps", 1.5),
        ("shrinkage", 2),
        ("spread", 0),
        ("learning_rate", float("nan")),
        ("optimiser", "adam"),
        ("preset", "best"),
        ("seed", -1),
        ("kernals", 3),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        EBFDD.from_data(noise(20, 3), **{name: value})
