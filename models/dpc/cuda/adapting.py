"""Launching the Triton kernel, which runs plain networks that learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import triton

from .interface import BLOCK
from .kernel import OPTIONS, step_cells
from .planning import Group

INTERPRETED = not isinstance(step_cells, triton.JITFunction)
MOST_WARPS = 8
# One warp a program, so that no cell waits for another warp. The interpreter pays by the program instead.
THREADS = 1024 if INTERPRETED else BLOCK
# Its arguments that the C++ kernels know by another name.
RENAMED = {
    "activations": "activation",
    "fixed_sources": "fixed_source",
    "fixed_targets": "fixed_target",
    "fixed_weights": "fixed_weight",
    "plastic_sources": "plastic_source",
    "plastic_targets": "plastic_target",
    "pearsons": "pearson",
    "windows": "m",
}


def launch(fields: Mapping[str, Any], group: Group) -> None:
    given = arguments(fields, group)
    # The interpreter runs on NumPy, which warns of divergence.
    with np.errstate(all="ignore"):
        step_cells[(triton.cdiv(given["cell_count"], given["CELLS"]),)](**given)


def arguments(fields: Mapping[str, Any], group: Group) -> dict[str, Any]:
    cells, per_program = fields["cells"][group.cells], max(THREADS // group.lanes, 1)
    special = {
        "cells": cells,
        "cell_count": len(cells),
        "cuts": fields.get("cuts", fields["lengths"]),
        "CELLS": min(per_program, triton.next_power_of_2(len(cells))) if INTERPRETED else per_program,
        "LANES": group.lanes,
        "PEAKS": "cuts" in fields,
        "num_warps": min(max(group.lanes // BLOCK, 1), MOST_WARPS),
    }
    shared = {name: fields[RENAMED.get(name, name)] for name in step_cells.arg_names if name not in special}
    return shared | special | OPTIONS
