"""Compiling the C++ kernels with NVRTC, and launching them on torch's stream. It needs no C compiler."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from cuda.bindings import driver, nvrtc

from .interface import BLOCK, SOURCE, options

# Left to fuse at will, the compiler could round y one way in one kernel and another way in the next.
FLAGS = ("--fmad=false", "--ptxas-options=--verbose")


class Compiled(NamedTuple):
    image: bytes
    log: str  # with the registers and spills


def launch(
    kernel: str, dtype: torch.dtype, card: torch.device, blocks: int, shared_bytes: int, call: np.ndarray
) -> None:
    # Torch's default stream is the legacy one, but the bindings can be set to read 0 as the thread's own.
    stream = driver.CUstream(torch.cuda.current_stream(card).cuda_stream or driver.CU_STREAM_LEGACY)
    # The address of each argument. The driver copies the one struct before it returns.
    addresses = np.array([call.ctypes.data], np.uint64)
    with _current(card.index):
        function, shape = _function(kernel, dtype, card.index), (blocks, 1, 1, BLOCK, 1, 1)
        _checked(driver.cuLaunchKernel(function, *shape, shared_bytes, stream, addresses.ctypes.data, 0))


@functools.cache
def compiled(kernel: str, dtype: torch.dtype, architecture: int) -> Compiled:
    """Sizes are arguments, so nothing else asks for another compilation. It needs no card."""
    source, headers = SOURCE / f"{kernel}.cu", sorted(SOURCE.glob("*.h"))
    texts, names = [header.read_bytes() for header in headers], [header.name.encode() for header in headers]
    program = _checked(
        nvrtc.nvrtcCreateProgram(source.read_bytes(), source.name.encode(), len(headers), texts, names)
    )
    try:
        flags = [flag.encode() for flag in (*options(dtype), *FLAGS, f"--gpu-architecture=sm_{architecture}")]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
        log = _read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode().strip("\0\n")
        if status != 0:
            raise RuntimeError(f"NVRTC cannot compile {source.name} for sm_{architecture}: {log}")
        return Compiled(_read(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@functools.cache
def _function(kernel: str, dtype: torch.dtype, index: int) -> Any:
    """It belongs to that card's context, which must be current. Its module stays loaded."""
    major, minor = torch.cuda.get_device_capability(index)
    module = _checked(driver.cuModuleLoadData(compiled(kernel, dtype, 10 * major + minor).image))
    return _checked(driver.cuModuleGetFunction(module, kernel.encode()))


@contextlib.contextmanager
def _current(index: int) -> Iterator[None]:
    """A thread may have another card's context, or none if torch has yet to launch from it."""
    _checked(driver.cuCtxPushCurrent(_context(index)))
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()


@functools.cache
def _context(index: int) -> Any:
    """The card's primary context, which is the one that torch uses."""
    _checked(driver.cuInit(0))
    return _checked(driver.cuDevicePrimaryCtxRetain(_checked(driver.cuDeviceGet(index))))


def _read(program: Any, size: Any, fill: Any) -> bytes:
    buffer = bytearray(_checked(size(program)))
    _checked(fill(program, buffer))
    return bytes(buffer)


def _checked(result: tuple[Any, ...]) -> Any:
    """The bindings return a status, and then any value."""
    status, *values = result
    if status != 0:
        is_full = status is driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY
        raise (torch.OutOfMemoryError if is_full else RuntimeError)(f"CUDA reports {status.name}")
    return values[0] if values else None
