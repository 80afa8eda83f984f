"""What happens before a card is trusted, and how often a search waits for one. None of it needs a card."""

import warnings
from itertools import product

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from neuroevo import InputError, NoveltyDetector
from neuroevo._runtime.device import resolve_device
from neuroevo.bench.speed import workload
from neuroevo.detectors import ridge
from neuroevo.evolve.problem import Problem
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.models.dpc import backends, proof, uploading
from neuroevo.models.dpc.tensors import Work, blank_state, history_size
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.mackey_glass import MackeyGlass
from neuroevo.tasks.records import Iris

pytest.importorskip("triton")
from neuroevo.models.dpc import cuda
from neuroevo.models.dpc.cuda import adapting, emulation, launch

# Without a card, the kernels run on tensors of the CPU.
CARD = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(autouse=True)
def unproven():
    yield
    for cached in (proof.is_proven, proof.lacking, backends._warn_of):
        cached.cache_clear()


def said_by(call):
    proof.is_proven.cache_clear()
    proof.lacking.cache_clear()
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        results = [call(), call()]
    return results, [str(own.message) for own in said]


@pytest.mark.parametrize("general", [False, True])
def test_the_kernel_passes_its_proof(general):
    assert said_by(lambda: proof.is_proven(CARD, general)) == ([True, True], [])


def test_a_kernel_that_is_slightly_wrong_fails_it(monkeypatch):
    def skewed(networks, work, state):
        return backends.kernel("cpu")(networks._replace(beta=networks.beta * 1.02), work, state)

    monkeypatch.setattr(cuda, "run", skewed)
    results, (message,) = said_by(lambda: proof.is_proven(CARD))
    assert results == [False, False] and "differ from the CPU's, so the CPU kernel is used" in message


@pytest.mark.parametrize(
    ("kernel", "in_scratch", "general"),
    [("spread", True, False), *product(["spread", "stepwise"], [False, True], [True]), ("join", False, True)],
)
def test_the_proof_notices_each_kernel_that_does_nothing(monkeypatch, kernel, in_scratch, general):
    def start(name, x, call, own, start=launch._start):
        if (name, own.get("block_bytes", 0) > launch.SHARED_BYTES) != (kernel, in_scratch):
            start(name, x, call, own)

    monkeypatch.setattr(launch, "_start", start)
    results, (message,) = said_by(lambda: proof.is_proven(CARD, general))
    assert results == [False, False] and "differ from the CPU's" in message


def test_a_triton_that_cannot_build_is_told_of_once(monkeypatch):
    def no_compiler(*_):
        raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")

    monkeypatch.setattr(adapting, "launch", no_compiler)
    results, (message,) = said_by(lambda: proof.is_proven(CARD))
    assert results == [False, False] and "Python.h" in message and "Failed to find C compiler" in message


def test_with_an_old_triton_auto_takes_the_cpu_kernel_and_cuda_the_reference(monkeypatch):
    monkeypatch.setattr("triton.__version__", "3.2.0")
    for name, taken in (("auto", "cpu"), ("cuda", "reference")):
        results, (message,) = said_by(lambda name=name: backends.choose(name, torch.device("cuda")))
        assert results == [taken, taken] and "Triton 3.6 or later is not installed" in message


def test_without_nvidias_bindings_auto_takes_the_cpu_kernel(monkeypatch):
    monkeypatch.setattr(proof, "find_spec", lambda name: None)
    results, (message,) = said_by(lambda: backends.choose("auto", torch.device("cuda"), general=True))
    assert results == ["cpu", "cpu"] and "cuda-bindings is not installed" in message


def test_a_full_card_and_a_mac_are_named(monkeypatch):
    def full(*_, **__):
        raise RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be reported later")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "zeros", full)
    with pytest.raises(InputError, match="the card cuda:0 is full: free it"):
        resolve_device("cuda:0")
    with pytest.warns(UserWarning, match="is full, so the CPU is used"):
        assert resolve_device("auto").type == "cpu"
    with pytest.raises(InputError, match="mps cannot be used"):
        resolve_device("mps")


def test_tensors_come_out_of_one_buffer_as_they_went_in(monkeypatch):
    class Elsewhere:
        type = "elsewhere"

    copies = []
    monkeypatch.setattr(torch.Tensor, "to", lambda own, *_, **__: copies.append(own) or own.clone())
    given = {
        "a": torch.arange(3).int(),
        "b": torch.rand(5, 3).double().T,
        "c": torch.empty(0, 2),
        "d": torch.tensor([True]),
    }
    found = uploading.uploaded(given, Elsewhere)
    assert len(copies) == 1 and all(torch.equal(found[name], own) for name, own in given.items())


class Waits(TorchDispatchMode):
    """Stands for a card with the meta device, whose tensors have no values: each read has to come here."""

    blocking = sorts = 0

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options, first = options or {}, arguments[0] if arguments else None
        if (
            operator is torch.ops.aten._to_copy.default
            and options.get("device", first.device) != first.device
        ):
            self.blocking += not options.get("non_blocking")
            if first.is_meta:
                return torch.rand(first.shape, dtype=options.get("dtype") or first.dtype)
        self.sorts += "sort." in str(operator) and first.is_meta and not first.is_floating_point()
        return operator(*arguments, **options)


@pytest.mark.parametrize("task", [MackeyGlass(8, 8, 1, 1), Iris()], ids=["adapting", "frozen"])
def test_a_generation_waits_for_the_card_at_most_three_times(monkeypatch, task):
    monkeypatch.setattr(launch, "EMULATED", True)
    for runner in (adapting, emulation):
        monkeypatch.setattr(runner, "launch", lambda *_: None)
    # Reads give random values. Some would change how a series is cut up, which is worked out once more.
    torch.manual_seed(0)
    problem = Problem(task, SearchSettings(population=20), 0, [0, 1], False, torch.device("meta"), "cuda")
    with Waits() as first:
        problem.advance()
    with Waits() as later:
        fitness = problem.advance()[1]
    assert np.isfinite(fitness).all() and 1 <= later.blocking <= 3
    assert first.sorts and not later.sorts


@pytest.mark.parametrize("adapt", [True, False])
def test_general_networks_on_the_host_go_up_without_a_wait(monkeypatch, adapt):
    monkeypatch.setattr(launch, "EMULATED", True)
    monkeypatch.setattr(emulation, "launch", lambda *_: None)
    specs = [workload.with_loops(spec, True) for spec in workload.reference_specs(3)]
    population, meta = DPCPopulation.from_networks(map(DPCNetwork.from_dict, specs)), torch.device("meta")
    networks, extras, x = population._padded, population._extras, torch.empty(2, 9, 4, device=meta)
    work = Work(x, torch.tensor([9, 5]), torch.tensor([[0], [1], [0]]), None, adapt, extras)
    state = blank_state(networks, 1, x.dtype, history_size(networks, extras), meta)
    with Waits() as waits:
        y, after = cuda.run(networks, work, state)
    assert waits.blocking == 0 and y.shape == (3, 1, 9, 1) and all(own.is_meta for own in (y, *after))


def test_a_fit_on_a_named_card_gives_the_cpus_scores(monkeypatch):
    asked, rows = [], np.random.default_rng(0).standard_normal((1200, 3)).cumsum(1)
    monkeypatch.setattr(ridge, "resolve_device", lambda name: asked.append(name) or CARD)
    ours, theirs = (NoveltyDetector(effort=0.1, device=name).fit(rows) for name in ("cuda", "auto"))
    np.testing.assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-5)
    assert set(asked) == {"cuda"}
