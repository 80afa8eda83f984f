"""Where running sums, flat signals and divergence could go wrong."""

import numpy as np
import oracle
import pytest
import torch

both_precisions = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


def final_r(backend, x, dtype, **parameters):
    """With tau = beta = 1, a plastic weight is exactly -R of the last step."""
    spec = oracle.linear_spec({"x0": 1.0}, ["x1", "bias"], tau=1.0, **parameters)
    _, state = backend.network(spec)(backend.tensor(x, dtype), backend=backend.name)
    return (-state.plastic_weights).flatten().tolist()


@both_precisions
@pytest.mark.parametrize("level", [0.0, 0.1, 12345.678])
def test_flat_sensor_gives_exactly_zero_once_a_spike_has_left(backend, dtype, level):
    x = np.column_stack([np.random.default_rng(0).normal(size=15), np.full(15, level)])
    x[9, 1] = 1e9
    assert final_r(backend, x, dtype) == [0, 0]
    assert final_r(backend, x[:-1], dtype)[0] != 0


@both_precisions
def test_flat_sensor_gives_exactly_zero_after_a_million_steps(backend, dtype):
    if backend.slow:
        pytest.skip("a million steps")
    x = np.random.default_rng(0).normal(3, 100, (1_000_000, 2))
    x[-5:, 1] = 0.1
    assert final_r(backend, x, dtype) == [0, 0]


@pytest.mark.parametrize("rule", ["pearson", "product"])
def test_sums_do_not_drift_over_a_million_steps(backend, rule):
    if backend.slow:
        pytest.skip("a million steps")
    spec = oracle.linear_spec({"x0": 1.0}, ["x1"], correlation=rule, beta=0.01, tau=2.0)
    x = np.random.default_rng(0).normal(3, 1, (1_000_000, 2))
    y, _ = backend.network(spec)(backend.tensor(x), backend=backend.name)
    # The network forgets within a few hundred steps, so the oracle can start late.
    np.testing.assert_allclose(y[-50:].cpu(), oracle.run(spec, x[-500:])[0][-50:], rtol=0, atol=1e-8)


@pytest.mark.parametrize("rule,column", [("pearson", 0), ("pearson", 1), ("product", 0)])
def test_a_spike_leaves_no_error_behind(backend, rule, column):
    spec = oracle.linear_spec({"x0": 1.0}, ["x1"], correlation=rule, beta=1e-3, tau=1.0, m=2)
    x = np.random.default_rng(1).normal(size=(40, 2))
    x[5, column] = 1e9
    y, _ = backend.network(spec)(backend.tensor(x), backend=backend.name)
    np.testing.assert_allclose(y.cpu(), oracle.run(spec, x)[0], rtol=1e-12, atol=1e-8)


def test_small_changes_on_a_large_offset(backend):
    spec = oracle.linear_spec({"x0": 1.0}, ["x1"], beta=0.01)
    x = np.random.default_rng(2).normal(size=(40, 2)) * [1, 0.15] + [0, 1000]
    y, _ = backend.network(spec)(backend.tensor(x), backend=backend.name)
    np.testing.assert_allclose(y.cpu(), oracle.run(spec, x)[0], rtol=0, atol=1e-8)


@both_precisions
def test_pearson_of_two_samples_is_a_sign_and_never_more(backend, dtype):
    spec = oracle.linear_spec({"x0": 1.0}, ["x1"], tau=1.0, m=2)
    x = backend.tensor(np.random.default_rng(3).normal(size=(16, 6, 2)), dtype)
    sizes = backend.network(spec)(x, backend=backend.name)[1].plastic_weights.abs()
    assert sizes.min() > 0.999 and sizes.max() <= 1


@both_precisions
def test_saturated_step_neuron_learns_nothing(backend, dtype):
    spec = oracle.linear_spec({"x0": 1.0}, ["h"], neurons={"h": "step"})
    spec["synapses"] += [
        {"from": "bias", "to": "h", "weight": 9.0},
        {"from": "x1", "to": "h", "plastic": True},
    ]
    x = backend.tensor(np.random.default_rng(4).normal(size=(20, 2)), dtype)
    assert not backend.network(spec)(x, backend=backend.name)[1].plastic_weights.any()


def test_divergence_stays_with_its_network(backend):
    rng = np.random.default_rng(5)
    wild = oracle.linear_spec({"x0": 1.0}, ["x0", "x1"], correlation="product", beta=1e30, tau=1.0, m=2)
    tame = oracle.linear_spec({"x0": 1.0}, ["x1"], correlation="product")
    x = rng.normal(size=(30, 2))
    population = backend.population([tame, wild, tame])
    peaks, _ = population.peaks(backend.tensor(x), [(0, 30)], backend=backend.name)
    assert peaks[1].isnan().all()
    np.testing.assert_allclose(peaks[[0, 2], 0].cpu(), np.abs(oracle.run(tame, x)[0]).max(), atol=1e-8)


def test_product_rule_settles_at_ridge_regression(backend):
    if backend.slow:
        pytest.skip("needs many thousands of steps")
    rng = np.random.default_rng(6)
    x = rng.normal(size=(200_000, 2)) @ np.array([[1, 0.8], [0, 0.6]]) + 0.3
    spec = oracle.linear_spec({"x0": 1.0}, ["x0", "x1"], correlation="product", beta=2.0, tau=20_000.0)
    _, state = backend.network(spec)(backend.tensor(x), backend=backend.name)
    expected = np.array([1, 0]) @ np.linalg.inv(np.eye(2) + 2 * x.T @ x / len(x))
    np.testing.assert_allclose(np.add(state.plastic_weights.flatten().tolist(), [1, 0]), expected, atol=0.01)
