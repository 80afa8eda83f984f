"""What only the cuda back end has: sizes of launch, several cards, and a stand-in."""

import gc
import weakref

import numpy as np
import oracle
import pytest
import torch

from neuroevo.bench.speed import workload
from neuroevo.models.dpc import reference
from neuroevo.models.dpc.tensors import DPCState, Work, blank_state

pytest.importorskip("triton")
from neuroevo.models.dpc.cuda import adapting, cards, launch, planning

# Not equal to torch.device("cpu"), so it stands in for a second card.
OTHER = torch.device("cpu", 1)


def small_call(cuda, specs, segments=None, steps=6):
    """Networks part of the way through their windows, each on two of three series."""
    rng = np.random.default_rng(0)
    networks = cuda.population(specs)._padded
    x = cuda.tensor(rng.uniform(-1, 1, (3, steps, specs[0]["inputs"])))
    lengths, series = ([steps, 2, steps - 1], rng.integers(3, size=(len(specs), 2)))
    work = Work(x, cuda.tensor(lengths, torch.int64), cuda.tensor(series, torch.int64), None, True)
    _, state = reference.run(networks, work, blank_state(networks, 2, x.dtype))
    spans = None if segments is None else cuda.tensor(segments, torch.int64).view(1, -1, 2).expand(3, -1, -1)
    return networks, work._replace(segments=spans), state


def random_specs(count):
    rng = np.random.default_rng(1)
    return [oracle.random_spec(rng, hidden=1, m=2 + index % 4) for index in range(count)]


def triton_groups(call):
    return [group for group in planning.plan(*call[:2], 1).groups if group.kernel == "adapting"]


def assert_same(actual, expected, atol=1e-8):
    torch.testing.assert_close(actual, expected, rtol=0, atol=atol, equal_nan=True)


def test_programs_of_one_warp_as_on_a_card(cuda, monkeypatch):
    monkeypatch.setattr(adapting, "THREADS", adapting.BLOCK)
    call = small_call(cuda, random_specs(10))
    assert any((own.cells.stop - own.cells.start) * own.lanes > adapting.BLOCK for own in triton_groups(call))
    assert_same(launch.run(*call), reference.run(*call))


def test_large_networks_beside_a_small_one(cuda):
    names = [f"h{index}" for index in range(19)]
    deep = oracle.linear_spec({"h18": 1.0}, ["h3"], inputs=70, m=3)
    deep["neurons"] = dict(zip(names, ["gaussian", "abs", "linear", "relu"] * 5, strict=False))
    deep["synapses"] += [
        {"from": a, "to": b, "weight": 0.9} for a, b in zip(["x0", *names], names, strict=False)
    ]
    wide = oracle.linear_spec({"x0": 1.0}, [f"x{index}" for index in range(70)], inputs=70)
    call = small_call(cuda, [deep, oracle.linear_spec({"x0": 1.0}, ["x1"], inputs=70), wide], steps=4)
    assert [group.lanes for group in triton_groups(call)] == [128, 8, 4]
    assert_same(launch.run(*call), reference.run(*call))


def test_strided_state_is_read_and_no_argument_changes(cuda):
    networks, work, (weights, history, steps) = small_call(cuda, random_specs(3))
    state = DPCState(weights[:, :1].expand(-1, 2, -1), history[:1].expand(2, -1), steps[:, :1].expand(-1, 2))
    for start in (state, DPCState(*(tensor.contiguous() for tensor in state))):
        given = (*networks, *work[:3], *start)
        before = [tensor.clone() for tensor in given]
        assert_same(launch.run(networks, work, start), reference.run(networks, work, state))
        assert all(map(torch.equal, given, before))


@pytest.mark.parametrize("segments", [[], [(6, 6)], [(4, 6), (0, 6), (2, 2), (1, 4), (4, 6), (3, 5), (2, 3)]])
def test_peaks_over_series_that_end_early_or_hold_nan(cuda, segments):
    networks, work, state = small_call(cuda, random_specs(3), segments)
    work.x[0, 4] = torch.nan
    assert_same(launch.run(networks, work, state), reference.run(networks, work, state))


def test_a_network_with_any_activation_finds_a_kernel_that_knows_it(cuda):
    x = np.random.default_rng(0).normal(size=(4, 2))
    for activation in oracle.ALL_ACTIVATIONS:
        spec = oracle.linear_spec({"h": 1.0}, ["x1"], neurons={"h": activation})
        spec["synapses"].append({"from": "x0", "to": "h", "weight": 0.7})
        y, _ = cuda.network(spec)(cuda.tensor(x), backend="cuda")
        assert_same(y, cuda.tensor(oracle.run(spec, x)[0]))


def test_constants_keep_float64_precision(cuda):
    """Variances either side of the flat floor, nearer to it than its float32 rounding is."""
    spec = oracle.linear_spec({"x0": 1.0}, ["x1"], tau=1.0, m=2)
    sizes = [1e-4 * (1 - 1e-10), 1e-4 * (1 + 1e-10)]
    x = cuda.tensor([[[1, size], [-1, -size]] for size in sizes])
    weights = cuda.network(spec)(x, backend="cuda")[1].plastic_weights
    assert weights.flatten().tolist() == pytest.approx([0, -1])


@pytest.mark.parametrize(
    "count,segments,adapt", [(5, None, True), (2, [(1, 3), (0, 4)], True), (5, [(1, 3)], False)]
)
def test_three_cards_give_the_bits_of_one(cuda, count, segments, adapt):
    networks, work, state = small_call(cuda, random_specs(count), segments, steps=4)
    call = networks, work._replace(adapt=adapt), state
    home = call[1].x.device
    other = OTHER if home.type == "cpu" else torch.device("cuda", torch.cuda.device_count() - 1)
    assert_same(cards.run(*call, [home, other, other]), launch.run(*call), atol=0)


def test_cards_get_equal_work(cuda):
    small, large = (oracle.linear_spec({}, [f"x{i}" for i in range(n)], inputs=16) for n in (4, 16))
    networks, work, _ = small_call(cuda, [large] * 2 + [small] * 8)
    bounds = cards._bounds(networks, work._replace(series=torch.zeros_like(work.series)), 2)
    assert [first for first, _ in bounds] == [0, 2, 10]


@pytest.mark.parametrize(
    "networks,steps,expected",
    [(50, 10**6, [2]), (50_000, 10, [2]), (20_000, 1900, [2, 0]), (50_000, 1900, [2, 0, 1, 3])],
)
def test_only_a_large_call_leaves_its_card_and_only_when_asked(monkeypatch, networks, steps, expected):
    class OnCard:
        device, shape = torch.device("cuda", 2), (1, steps, 4)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    work = Work(OnCard, torch.tensor([steps]), torch.zeros(networks, 1), None, True)
    assert [device.index for device in cards.worth_using(work)] == [2]
    for asked, taken in (("all", expected), ("2", expected[:2])):
        monkeypatch.setenv("NEUROEVO_CARDS", asked)
        assert [device.index for device in cards.worth_using(work)] == taken


def test_a_series_is_copied_once_until_it_changes_and_is_freed_with_it():
    x = torch.arange(24.0).view(12, 2)
    first = cards.resident(x[None], OTHER)
    assert first.data_ptr() != x.data_ptr() and torch.equal(first[0], x)
    assert cards.resident(x[None], OTHER).data_ptr() == first.data_ptr()
    lagged = cards.resident(x[1:].unfold(0, 3, 1), OTHER)
    assert lagged.data_ptr() == first[0, 1].data_ptr() and torch.equal(lagged, x[1:].unfold(0, 3, 1))
    x += 1
    assert torch.equal(cards.resident(x, OTHER), x)
    copy = weakref.ref(cards.resident(x, OTHER).untyped_storage())
    assert copy() is not None
    del x
    gc.collect()
    assert copy() is None


def test_a_series_made_in_inference_mode_is_never_stale():
    with torch.inference_mode():
        x = torch.zeros(3, 2)
        cards.resident(x, OTHER)
        assert torch.equal(cards.resident(x.add_(1), OTHER), x)


def test_data_on_the_cpu_is_refused_outside_the_interpreter(monkeypatch):
    monkeypatch.setattr(launch, "EMULATED", False)
    with pytest.raises(ValueError, match=r"cannot read data on cpu.*\.to\('cuda'\)"):
        workload.reference_population(1)(workload.reference_series(3), backend="cuda")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_a_full_card_matches_the_cpu_kernel_and_repeats_its_bits(monkeypatch):
    """Enough work for races to show, and for every card to take a share."""
    monkeypatch.setenv("NEUROEVO_CARDS", "all")
    population, x = (
        workload.reference_population(2000),
        workload.reference_series(600 * 16).double().view(16, 600, -1),
    )
    segments = [(start, start + 40) for start in range(0, 560, 25)]
    expected, _ = population.peaks(x, segments)
    population, x = population.cuda(), x.cuda()
    first, second = (population.peaks(x, segments) for _ in range(2))
    assert_same(first, second, atol=0)
    # A step neuron whose sum is within rounding of 0 may fire on one back end only.
    agree = (first[0].cpu() - expected).abs().amax(2) <= 1e-8
    assert agree.double().mean() > 0.99
