"""Choosing what to write."""

import os
from typing import Any

from neuroevo._runtime.atomic import write_atomically
from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.errors import InputError, require_library, require_one_of
from neuroevo.export.c_source import c_source
from neuroevo.models import DPCNetwork
from neuroevo.models.ebfdd.network import KernelNetwork


def export_model(model: Any, path: str | os.PathLike[str], to: str) -> None:
    """Write a detector from ``evolve`` as "c", or that, a ``DPCNetwork`` or an EBFDD as "onnx"."""
    require_one_of("to", to, ("c", "onnx"))
    if to == "c":
        if not isinstance(model, DPCDetector):
            raise InputError("only a DPC detector from `neuroevo evolve` can be written as C")
        write_atomically(path, c_source(model).encode())
        return
    if not isinstance(model, DPCDetector | DPCNetwork | KernelDetector | KernelNetwork):
        raise InputError("only DPC networks and EBFDD, as from `evolve` and `train`, can be written as ONNX")
    require_library("onnx", "onnx")
    from neuroevo.export import onnx_models

    if isinstance(model, DPCDetector | DPCNetwork):
        graph = onnx_models.of_dpc(model)
    else:
        graph = onnx_models.of_kernels(model)
    write_atomically(path, graph.SerializeToString())
