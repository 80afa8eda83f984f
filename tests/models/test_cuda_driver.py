"""As much of a real launch as can be tried without a card: NVRTC, a mock driver, and the sanitisers."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import oracle
import pytest
import torch

from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.models.dpc.cuda import emulation, interface, launch

# The tests of the C++ that reach every edge of its arrays.
EDGES = "own_series or frozen_plain or too_large or no_synapses"


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_each_kernel_compiles_without_barriers_or_spills(driver, dtype, architecture):
    for kernel in interface.KERNELS:
        image, log = driver.compiled(kernel, dtype, architecture)
        assert image.startswith(b"\x7fELF") and f"entry function '{kernel}' for 'sm_{architecture}'" in log
        assert set(re.findall(r"(\d+) (?:bytes spill|barriers)", log)) == {"0"} and "warning" not in log


def test_a_card_that_nvrtc_does_not_know_is_named(driver):
    with pytest.raises(RuntimeError, match=r"cannot compile join\.cu for sm_11: .*gpu-architecture"):
        driver.compiled("join", torch.float32, 11)


class MockDriver:
    """Two cards. As the real one does, it holds each function to its context. It runs a launch on the CPU."""

    def __init__(self, real):
        self.CUresult, self.CUstream, self.CU_STREAM_LEGACY = (
            real.CUresult,
            real.CUstream,
            real.CU_STREAM_LEGACY,
        )
        self.success = self.status = real.CUresult.CUDA_SUCCESS
        self.stack, self.loaded, self.streams = [], [], []

    def cuInit(self, flags):
        return (self.success,)

    def cuDeviceGet(self, index):
        return self.success, index

    def cuDevicePrimaryCtxRetain(self, device):
        return self.success, f"context {device}"

    def cuCtxPushCurrent(self, context):
        self.stack.append(context)
        return (self.success,)

    def cuCtxPopCurrent(self):
        return self.success, self.stack.pop()

    def cuModuleLoadData(self, image):
        self.loaded.append((self.stack[-1], *image))
        return self.status, self.loaded[-1]

    def cuModuleGetFunction(self, module, name):
        assert name.decode() == module[1]
        return self.success, module

    def cuLaunchKernel(self, function, blocks, *rest):
        *shape, shared_bytes, stream, addresses, extra = rest
        context, kernel, dtype, _ = function
        assert context == self.stack[-1] and shape == [1, 1, 32, 1, 1] and extra == 0
        assert type(blocks) is type(shared_bytes) is int and 0 < blocks < 2**31 and shared_bytes <= 48 * 1024
        self.streams.append(int(stream))
        first = ctypes.c_void_p.from_address(addresses).value
        call = np.array((ctypes.c_int64 * len(interface.layout(dtype))).from_address(first))
        emulation.launch(kernel, dtype, None, blocks, shared_bytes, call)
        return (self.success,)


@pytest.fixture
def mock(driver, compiler, monkeypatch):
    """Sends launches on tensors of the CPU to the card numbered ``mock.index``, on ``mock.stream``."""
    mock = MockDriver(driver.driver)
    mock.index = mock.stream = 0

    def on_card(kernel, dtype, _, *rest):
        driver.launch(kernel, dtype, torch.device("cuda", mock.index), *rest)

    monkeypatch.setattr(driver, "driver", mock)
    monkeypatch.setattr(driver, "compiled", lambda *given: driver.Compiled(given, ""))
    monkeypatch.setattr(launch, "EMULATED", True)
    monkeypatch.setattr(launch, "_runner", lambda _: SimpleNamespace(launch=on_card))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: [(8, 0), (9, 0)][index])
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=mock.stream))
    for cached in (caches := (driver._function, driver._context)):
        cached.cache_clear()
    yield mock
    for cached in caches:
        cached.cache_clear()


def peaks_and_the_oracles(count, steps):
    rng = np.random.default_rng(count)
    fixed = oracle.linear_spec({"x0": 2.0}, [], inputs=3)
    specs, x = [fixed, *(oracle.general_spec(rng, None) for _ in range(count))], rng.normal(size=(steps, 3))
    population = DPCPopulation.from_networks(map(DPCNetwork.from_dict, specs))
    peaks, _ = population.peaks(torch.tensor(x), [(1, steps)], backend="cuda")
    return peaks[:, 0], [np.abs(oracle.run(spec, x)[0][1:]).max() for spec in specs]


def test_each_card_loads_a_kernel_once_and_launches_in_its_own_context_on_torchs_stream(mock):
    for mock.index, mock.stream, count, steps in [(0, 0, 3, 9), (1, 2**40, 5, 4), (0, 7, 40, 21)]:
        mock.streams.clear()
        np.testing.assert_allclose(*peaks_and_the_oracles(count, steps), atol=1e-8)
        assert set(mock.streams) == {mock.stream or mock.CU_STREAM_LEGACY} and not mock.stack
    cards = [("context 0", 80), ("context 1", 90)]
    expected = [
        (context, name, torch.float64, own) for context, own in cards for name in sorted(interface.KERNELS)
    ]
    assert sorted(mock.loaded) == expected


@pytest.mark.parametrize(
    ("status", "error"),
    [("CUDA_ERROR_OUT_OF_MEMORY", torch.OutOfMemoryError), ("CUDA_ERROR_INVALID_IMAGE", RuntimeError)],
)
def test_a_drivers_error_is_raised_and_leaves_the_context_as_it_was(mock, status, error):
    mock.status = getattr(mock.CUresult, status)
    with pytest.raises(error, match=status):
        peaks_and_the_oracles(1, 3)
    assert not mock.stack


@pytest.mark.parametrize(
    "wrong",
    [torch.zeros(2, 2), torch.zeros(2, 2).int().T, torch.zeros(2, 2, dtype=torch.int32, device="meta")],
)
def test_a_tensor_that_a_kernel_would_misread_is_refused(wrong):
    with pytest.raises(TypeError, match=r"activation must be contiguous torch\.int32 on cpu"):
        interface.packed({"activation": wrong}, torch.zeros(1, 1, 1))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it preloads the sanitiser as Linux does")
def test_the_kernels_pass_under_the_address_and_undefined_behaviour_sanitisers(compiler):
    libraries = [
        subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = os.environ | {
        "CXXFLAGS": "-fsanitize=address,undefined -fno-sanitize-recover=all",
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    tests = str(Path(__file__).with_name("test_cuda_source.py"))
    command = [sys.executable, "-m", "pytest", "-qsx", "-p", "no:cacheprovider", "-k", EDGES, tests]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout[-3000:] + done.stderr[-3000:]
