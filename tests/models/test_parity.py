"""Every back end against the published vectors and the oracle."""

import json
from pathlib import Path

import numpy as np
import oracle
import pytest
import torch

VECTORS = json.loads((Path(__file__).parents[1] / "samples" / "dpc.json").read_text())


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.cpu().numpy(), np.asarray(expected), rtol=0, atol=1e-8)


@pytest.mark.parametrize("case", VECTORS, ids=lambda case: case["name"])
def test_vectors(backend, case):
    network, x, split = backend.network(case["network"]), backend.tensor(case["x"]), case["adapt_steps"]
    adapting, state = network(x[:split], backend=backend.name)
    frozen, after = network(x[split:], state, adapt=False, backend=backend.name)
    assert_close(torch.cat([adapting, frozen]), case["y"])
    assert_close(state.plastic_weights.flatten(), case["final_plastic_weights"])
    assert all(map(torch.equal, state, after))


def test_random_topologies(backend):
    rng = np.random.default_rng(0)
    networks, steps = (13, 45) if backend.slow else (131, 301)
    specs = [oracle.random_spec(rng) for _ in range(networks)]
    x = rng.uniform(-1, 1, (steps, 3))
    y, _ = backend.population(specs)(backend.tensor(x), backend=backend.name)
    assert_close(y, [oracle.run(spec, x)[0] for spec in specs])


def test_window_longer_than_a_chunk(backend):
    if backend.slow:
        pytest.skip("only the CPU kernel works in chunks, and the others are slow here")
    rng = np.random.default_rng(1)
    specs = [oracle.random_spec(rng, hidden=2, m=m) for m in (2, 127, 128, 129, 300)]
    x = rng.uniform(-1, 1, (700, 3))
    y, _ = backend.population(specs)(backend.tensor(x), backend=backend.name)
    assert_close(y, [oracle.run(spec, x)[0] for spec in specs])


def test_float32_follows_float64_on_smooth_networks(backend):
    rng = np.random.default_rng(2)
    specs = [oracle.random_spec(rng, activations=("linear", "gaussian", "abs"), m=9) for _ in range(5)]
    x = rng.uniform(-1, 1, (30, 3))
    y, state = backend.population(specs)(backend.tensor(x, torch.float32), backend=backend.name)
    assert y.dtype == state.plastic_weights.dtype == torch.float32
    np.testing.assert_allclose(y.cpu(), [oracle.run(spec, x)[0] for spec in specs], atol=1e-4)


def test_own_series_of_unequal_length(backend):
    rng = np.random.default_rng(3)
    specs = [oracle.random_spec(rng) for _ in range(3)]
    lengths = [20, 0, 7, 1] if backend.slow else [260, 0, 128, 1]
    x, series = rng.uniform(-1, 1, (4, lengths[0] + 5, 3)), [[0, 2], [1, 0], [3, 2]]
    population, call = backend.population(specs), {"series": series, "backend": backend.name}
    padded = np.where(np.arange(x.shape[1])[:, None] < np.array(lengths)[:, None, None], x, np.nan)
    y, state = population(backend.tensor(padded), lengths=lengths, **call)
    more, _ = population(backend.tensor(x[:, -5:]), state, **call)
    for network, slot in np.ndindex(3, 2):
        rows, length = x[series[network][slot]], lengths[series[network][slot]]
        expected, _ = oracle.run(specs[network], [*rows[:length], *rows[-5:]])
        assert_close(torch.cat([y[network, slot, :length], more[network, slot]]), expected)
        assert not y[network, slot, length:].any()


def test_pieces_may_change_back_end(backend):
    rng = np.random.default_rng(4)
    specs = [oracle.random_spec(rng) for _ in range(6)]
    population, x = backend.population(specs), rng.uniform(-1, 1, (40, 3))
    state, pieces = None, []
    for index, piece in enumerate(backend.tensor(x).tensor_split([1, 1, 4, 17, 30])):
        y, state = population(piece, state, backend="reference" if index == 3 else backend.name)
        pieces.append(y)
    assert_close(torch.cat(pieces, 1), [oracle.run(spec, x)[0] for spec in specs])


@pytest.mark.parametrize("adapt", [True, False])
def test_peaks(backend, adapt):
    rng = np.random.default_rng(5)
    steps = 30 if backend.slow else 400
    specs, x = [oracle.random_spec(rng) for _ in range(4)], rng.uniform(-1, 1, (2, steps, 3))
    segments = np.sort(rng.integers(0, steps + 1, (2, 12, 2)))
    segments[0, :3] = [(0, steps), (5, 5), (steps - 1, steps)]
    population = backend.population(specs)
    peaks, _ = population.peaks(backend.tensor(x), segments, adapt=adapt, backend=backend.name)
    for network, series in np.ndindex(4, 2):
        scores = np.abs(oracle.run(specs[network], x[series], steps if adapt else 0)[0])
        assert_close(peaks[network, series], [scores[a:b].max(initial=0) for a, b in segments[series]])


def test_wide_table_in_any_memory_order(backend):
    rng = np.random.default_rng(6)
    spec, x = oracle.random_spec(rng, inputs=500, hidden=3), rng.uniform(-1, 1, (20, 500))
    for table in (backend.tensor(x), backend.tensor(x.T.copy()).T):
        assert_close(backend.network(spec)(table, backend=backend.name)[0], oracle.run(spec, x)[0])


@pytest.mark.parametrize("fixed,plastic", [({}, []), ({"x1": 2.0}, []), ({}, ["x0"])])
def test_networks_that_lack_a_kind_of_synapse(backend, fixed, plastic):
    spec, x = oracle.linear_spec(fixed, plastic), np.arange(8.0).reshape(4, 2)
    assert_close(backend.network(spec)(backend.tensor(x), backend=backend.name)[0], oracle.run(spec, x)[0])


def test_a_result_does_not_depend_on_the_batch(backend):
    if backend.name == "reference":
        pytest.skip("torch adds padded sums in an order of its own choice")
    rng = np.random.default_rng(7)
    networks, steps = (6, 20) if backend.slow else (150, 500)
    specs = [oracle.random_spec(rng) for _ in range(networks)] + [oracle.random_spec(rng, hidden=12)]
    x = backend.tensor(rng.uniform(-1, 1, (steps, 3)), torch.float32)
    together, _ = backend.population(specs)(x, backend=backend.name)
    for index in range(0, networks, networks // 3):
        assert torch.equal(backend.population([specs[index]])(x, backend=backend.name)[0][0], together[index])
