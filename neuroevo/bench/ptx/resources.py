"""The compiled kernel's registers and spills. Finding them needs Triton, but no card."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

# What ptxas prints of the time loop.
REPORT = re.compile(
    r"entry function 'step_cells' for 'sm_(\d+).*?(\d+) bytes spill stores, (\d+) bytes spill loads"
    r".*?Used (\d+) registers",
    re.DOTALL,
)


class Resources(NamedTuple):
    architecture: str
    registers: int  # a thread
    spill_store_bytes: int
    spill_load_bytes: int


def kernel_resources(
    spec: dict[str, Any], dtype: str = "float32", architectures: Sequence[int] = (80, 90)
) -> list[Resources]:
    """Compiles the variant that a search runs for the network ``spec``: adapting, and giving peaks."""
    environment = os.environ | {
        "TRITON_INTERPRET": "0",
        "TRITON_ALWAYS_COMPILE": "1",
        "TRITON_DUMP_PTXAS_LOG": "1",
    }
    child = subprocess.run(
        [sys.executable, "-m", f"{__package__}.offline"],
        input=json.dumps({"spec": spec, "dtype": dtype, "architectures": list(architectures)}),
        env=environment,
        capture_output=True,
        text=True,
    )
    reports = REPORT.findall(child.stdout)
    if child.returncode or len(reports) != len(architectures):
        raise RuntimeError(f"the CUDA kernel did not compile:\n{child.stdout}{child.stderr}")
    return [
        Resources(f"sm_{architecture}", int(registers), int(stores), int(loads))
        for architecture, stores, loads, registers in reports
    ]
