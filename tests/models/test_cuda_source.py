"""The C++ kernels, through the planning and packing of a real launch. Without a card they run on the CPU."""

import numpy as np
import oracle
import pytest
import torch

from neuroevo.bench.speed import workload
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.models.dpc import cuda, reference
from neuroevo.models.dpc.cuda import launch, planning
from neuroevo.models.dpc.tensors import DPCState, Padded, Work, blank_state, history_size, no_extras

both_precisions = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
SMOOTH = ("linear", "abs", "gaussian", "tanh", "sigmoid", "sine")


def call_of(specs, x, adapt=True, general=True):
    """Every network on every series of ``x``. Plain networks that learn are made general, to take the C++."""
    population, x = DPCPopulation.from_networks(map(DPCNetwork.from_dict, specs)), torch.as_tensor(x)
    networks = Padded(*(own.detach() for own in population._padded))
    extras = population._extras or (no_extras(networks) if general else None)
    lengths, series = torch.full((len(x),), x.shape[1]), torch.arange(len(x)).expand(len(specs), -1)
    work = Work(x, lengths, series, None, adapt, extras, population.outputs or 1)
    return networks, work, blank_state(networks, len(x), x.dtype, history_size(networks, extras))


def run(card, networks, work, state):
    """As a search calls it, with the networks on the host."""
    there = work._replace(
        x=work.x.to(card), segments=None if work.segments is None else work.segments.to(card)
    )
    out, after = cuda.run(networks, there, DPCState(*(own.to(card) for own in state)))
    return out.cpu(), DPCState(*(own.cpu() for own in after))


def launches(networks, work, state):
    """Each kernel, and whether its workspace fits shared memory."""
    groups = planning.plan(networks, work, launch.WANTED_THREADS).groups
    return {(group.kernel, group.block_bytes <= planning.SHARED_BYTES) for group in groups}


def assert_same(actual, expected, tolerance=1e-8):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def memoryless_spec(rng, outputs=2, **options):
    spec = oracle.general_spec(rng, outputs, **options)
    spec.pop("leaks", None)
    return spec | {"synapses": [own for own in spec["synapses"] if not own.get("delay")]}


def mixed_specs(rng, count, **options):
    return [(memoryless_spec if at % 2 else oracle.general_spec)(rng, **options) for at in range(count)]


def test_random_networks_in_pieces_equal_the_oracle(card):
    rng = np.random.default_rng(0)
    specs, x = mixed_specs(rng, 70), rng.normal(size=(1, 150, 3))
    (networks, work, state), parts, kernels = call_of(specs, x), [], set()
    for at, piece in enumerate(work.x.tensor_split([1, 1, 4, 41, 90, 93], 1)):
        call = networks, work._replace(x=piece, lengths=torch.tensor([piece.shape[1]]), adapt=at < 5), state
        y, state = run(card, *call)
        parts.append(y[:, 0])
        kernels |= {kernel for kernel, _ in launches(*call)}
    assert kernels == {"spread", "stepwise"}
    expected = [oracle.run(spec, x[0], 90)[0] for spec in specs]
    np.testing.assert_allclose(torch.cat(parts, 1), expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.parametrize("wants_peaks", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-8), (torch.float32, 1e-3)])
def test_own_series_lengths_segments_and_state_equal_the_reference(
    card, adapt, wants_peaks, dtype, tolerance
):
    rng = np.random.default_rng(1)
    x = torch.tensor(rng.normal(size=(4, 3, 44)), dtype=dtype).mT[:, ::2]
    networks, work, state = call_of(mixed_specs(rng, 12, activations=SMOOTH), x)
    state = reference.run(networks, work._replace(lengths=torch.tensor([9, 2, 0, 5])), state)[1]
    x[2, 6, 1] = x[0, 15:] = torch.nan
    segments = torch.tensor(np.sort(rng.integers(0, 23, (4, 9, 2)))) if wants_peaks else None
    series, lengths = torch.tensor(rng.integers(4, size=(12, 4))), torch.tensor([15, 0, 22, 1])
    work = work._replace(lengths=lengths, series=series, segments=segments, adapt=adapt)
    before = [own.clone() for own in state]
    found = run(card, networks, work, state)
    assert_same(found, reference.run(networks, work, state), tolerance)
    assert found[0].isnan().any() and all(map(torch.equal, state, before))


@pytest.mark.parametrize("wanted_threads", [1, launch.WANTED_THREADS])
def test_frozen_plain_networks_spread_over_time_equal_the_oracle(card, monkeypatch, wanted_threads):
    monkeypatch.setattr(launch, "WANTED_THREADS", wanted_threads)
    rng = np.random.default_rng(2)
    specs, x = [oracle.random_spec(rng) for _ in range(8)], rng.uniform(-1, 1, (1, 20 + 333, 3))
    state = reference.run(*call_of(specs, x[:, :20], general=False))[1]
    networks, work, _ = call_of(specs, x[:, 20:], adapt=False, general=False)
    expected = np.array([oracle.run(spec, x[0], 20)[0][20:] for spec in specs])
    y, after = run(card, networks, work, state)
    np.testing.assert_allclose(y[:, 0], expected, atol=1e-8)
    assert all(map(torch.equal, state, after))
    segments = [(0, 333), (7, 7), (332, 333), (127, 130), *np.sort(rng.integers(0, 334, (30, 2))).tolist()]
    peaks, _ = run(card, networks, work._replace(segments=torch.tensor([segments])), state)
    wanted = [np.abs(expected[:, a:b]).max(1, initial=0) for a, b in segments]
    np.testing.assert_allclose(peaks[:, 0].T, wanted, atol=1e-8)


def test_networks_too_large_for_shared_memory_or_for_one_grid(card, monkeypatch):
    monkeypatch.setattr(launch, "SCRATCH_BYTES", 1)
    monkeypatch.setattr(launch, "MOST_BLOCKS", 2)
    rng = np.random.default_rng(3)
    deep = oracle.random_spec(rng, inputs=300, hidden=150, activations=SMOOTH)
    wide = oracle.linear_spec({f"x{at}": 0.1 for at in range(300)}, [], inputs=300)
    slow = oracle.linear_spec({"x299": 1.0}, ["x7"], inputs=300)
    slow["synapses"].append({"from": "y", "to": "y", "weight": 0.5, "delay": 255})
    learner = oracle.linear_spec({"x0": 1.0}, [f"x{at}" for at in range(40)], inputs=300, beta=0.1)
    specs, x = (
        [deep, wide, slow, learner, oracle.linear_spec({"x5": 2.0}, [], inputs=300)],
        rng.normal(size=(40, 12, 300)),
    )
    call = call_of(specs, x)
    assert launches(*call) >= {("spread", False), ("stepwise", False), ("spread", True)}
    expected = [[oracle.run(spec, x[at])[0] for at in (0, 39)] for spec in specs]
    np.testing.assert_allclose(run(card, *call)[0][:, [0, 39], :, 0], expected, atol=1e-8)
    x = rng.normal(size=(1, 600, 300))
    np.testing.assert_allclose(
        run(card, *call_of([slow], x))[0].flatten(), oracle.run(slow, x[0])[0], atol=1e-8
    )


@pytest.mark.parametrize("adapt", [True, False])
def test_a_networks_bits_do_not_depend_on_its_batch(card, adapt):
    rng = np.random.default_rng(4)
    specs, x = mixed_specs(rng, 60), rng.normal(size=(2, 300, 3)).astype(np.float32)
    together, _ = run(card, *call_of(specs, x, adapt))
    for at in range(0, 60, 7):
        assert_same(run(card, *call_of([specs[at]], x[1:], adapt))[0][0, 0], together[at, 1], 0)


@both_precisions
@pytest.mark.parametrize("level", [0.0, 0.1, 12345.678])
@pytest.mark.parametrize("steps", [15, 100_000])
def test_a_flat_sensor_gives_exactly_zero_once_a_spike_has_left(card, dtype, level, steps):
    """With tau = beta = 1, a plastic weight is -R of the last step."""
    spec = oracle.linear_spec({"x0": 1.0}, ["x1", "bias"], tau=1.0)
    x = torch.tensor(np.random.default_rng(0).normal(3, 100, (1, steps, 2)), dtype=dtype)
    x[0, -15:, 1], x[0, -6, 1] = level, 1e9
    assert not run(card, *call_of([spec], x))[1].plastic_weights.any()
    assert run(card, *call_of([spec], x[:, :-1]))[1].plastic_weights[0, 0, 0] != 0


@pytest.mark.parametrize(
    "rule",
    [
        {"correlation": "pearson"},
        {"correlation": "product"},
        {"correlation": "hebbian", "hebb": [0, 1, 0, 2]},
    ],
)
def test_sums_keep_no_error_from_a_spike_an_offset_or_a_long_run(card, rule):
    x = np.random.default_rng(5).normal(size=(1, 200_000, 2)) * [1, 0.15] + [0, 10]
    x[0, -700, 1], x[0, -650, 0] = 1e9, 1e9
    spec = oracle.linear_spec({"x0": 1.0}, ["x1"], beta=1e-25, tau=2.0, m=7, **rule)
    # The network forgets within a few hundred steps, so the oracle can start late.
    for stop in (-800, -500, None):
        weights = run(card, *call_of([spec], x[:, :stop]))[1].plastic_weights.flatten()
        np.testing.assert_allclose(weights, oracle.run(spec, x[0, :stop][-400:])[1], rtol=1e-8)


@both_precisions
def test_divergence_stays_with_its_network(card, dtype):
    wild = oracle.linear_spec({"x0": 1.0}, ["x0", "x1"], correlation="product", beta=1e30, tau=1.0, m=2)
    tame = oracle.linear_spec({"x0": 1.0}, ["x1"], correlation="product")
    x = torch.tensor(np.random.default_rng(6).normal(size=(1, 30, 2)), dtype=dtype)
    networks, work, state = call_of([tame, wild, tame], x)
    peaks, _ = run(card, networks, work._replace(segments=torch.tensor([[[0, 30]]])), state)
    assert peaks[1].isnan().all()
    np.testing.assert_allclose(peaks[[0, 2], 0, 0], np.abs(oracle.run(tame, x[0])[0]).max(), atol=1e-5)


@pytest.mark.parametrize("general", [True, False])
def test_no_synapses_no_steps_and_no_segments(card, general):
    networks, work, state = call_of([oracle.linear_spec({}, [])], torch.ones(1, 5, 2), general=general)
    nothing, empty = work._replace(x=work.x[:, :0], lengths=torch.tensor([0])), torch.zeros(1, 1, 2).long()
    for own in (work, nothing, work._replace(segments=empty[:, :0]), nothing._replace(segments=empty)):
        assert_same(run(card, networks, own, state), reference.run(networks, own, state))


def test_a_network_that_a_word_cannot_address_is_refused(card, monkeypatch):
    monkeypatch.setattr(planning, "MOST_SLOTS", 2)
    with pytest.raises(ValueError, match="1 networks are too large"):
        run(card, *call_of([oracle.linear_spec({"x0": 1.0}, [])], torch.ones(1, 5, 2)))


@pytest.mark.slow
@pytest.mark.parametrize("loops", [False, True], ids=["frozen", "plastic loops"])
def test_ten_thousand_networks_on_the_reference_series(card, loops):
    specs, x = workload.reference_specs(50), workload.reference_series().double()[None]
    specs = [workload.with_loops(spec, True) for spec in specs] if loops else specs
    networks, work, _ = call_of(specs, x, adapt=loops, general=False)
    rows, segments = (
        torch.arange(10_000) % 50,
        torch.arange(0, 1900, 50)[None, :, None] + torch.tensor([0, 50]),
    )
    networks = Padded(*(own[rows] for own in networks))
    extras = work.extras and work.extras._make(own[rows] for own in work.extras)
    work = work._replace(series=work.series[rows], segments=segments, extras=extras)
    peaks, _ = run(card, networks, work, blank_state(networks, 1, x.dtype, history_size(networks, extras)))
    assert_same(peaks, peaks[:50][rows], 0)
    expected = [oracle.run(spec, x[0].tolist(), 1900 * loops)[0] for spec in specs[:5]]
    np.testing.assert_allclose(peaks[:5, 0], np.abs(expected).reshape(5, -1, 50).max(2), atol=1e-8)
