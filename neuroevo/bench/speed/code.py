"""What the compilers made of the kernels: vector instructions on the CPU, registers and spills on CUDA."""

import re
from importlib.util import find_spec
from typing import Any

import numba

from neuroevo.bench.ptx.resources import kernel_resources
from neuroevo.bench.results import Table
from neuroevo.bench.speed import workload
from neuroevo.bench.speed.timing import Bench
from neuroevo.models.dpc.cpu.kernel import run_blocks

# x86 arithmetic: the letter before the last says packed or scalar.
ARITHMETIC = re.compile(r"^\s+v?(?:add|sub|mul|div|sqrt|fn?m(?:add|sub)\d+)([ps])[sd]\s", re.MULTILINE)


def measure(bench: Bench) -> Table:
    workload.reference_population(1)(workload.reference_series(1))
    # Code from the cache cannot be inspected, so it is compiled again.
    cached: Any = run_blocks
    signature = cached.signatures[0]
    kinds = ARITHMETIC.findall(
        numba.njit(signature, error_model="numpy")(cached.py_func).inspect_asm(signature)
    )
    found = f"{kinds.count('p')} vector and {kinds.count('s')} scalar arithmetic instructions"
    rows = [{"kernel": "CPU", "generated code": found if kinds else "not x86, so not counted"}]
    for made in kernel_resources(workload.reference_specs(1)[0]) if find_spec("triton") else []:
        spills = made.spill_store_bytes + made.spill_load_bytes
        found = f"{made.registers} registers a thread, {spills} bytes of spills"
        rows.append({"kernel": f"CUDA, {made.architecture}", "generated code": found})
    return rows
