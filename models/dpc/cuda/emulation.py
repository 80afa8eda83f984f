"""The C++ kernels on the CPU, to check them without a card. The build heeds ``CXX`` and ``CXXFLAGS``."""

import ctypes
import functools
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch

from .interface import SOURCE, layout, options

# As on a card, only an explicit fma is fused.
FLAGS = ("-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-shared", "-fPIC")


def launch(
    kernel: str, dtype: torch.dtype, card: torch.device, blocks: int, shared_bytes: int, call: np.ndarray
) -> None:
    library = _library(dtype)
    library.run_grid(getattr(library, kernel), blocks, shared_bytes, ctypes.c_void_p(call.ctypes.data))


@functools.cache
def _library(dtype: torch.dtype) -> ctypes.CDLL:
    compiler = shlex.split(f"{os.environ.get('CXX', 'c++')} {os.environ.get('CXXFLAGS', '')}")
    with tempfile.TemporaryDirectory() as folder:
        built, size = Path(folder, "kernels.so"), f"-DCALL_FIELDS={len(layout(dtype))}"
        command = [*compiler, *FLAGS, *options(dtype), size, str(SOURCE / "host.cpp"), "-o", str(built)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"the CUDA kernels do not compile as C++:\n{done.stderr}")
        return ctypes.CDLL(str(built))
