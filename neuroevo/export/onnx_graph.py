"""Writing an ONNX graph as formulas. Numbers are float64 unless they are given as whole."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET, IR_VERSION = 18, 8
BOOL, FLOAT, DOUBLE = TensorProto.BOOL, TensorProto.FLOAT, TensorProto.DOUBLE

Shape = Sequence[int | str]


class Graph:
    """Values are their names. Any other argument of an operation becomes a constant."""

    def __init__(self, name: str) -> None:
        self._name, self._count = name, itertools.count()
        self._nodes: list[Any] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, shape: Shape, kind: int = DOUBLE, name: str = "") -> str:
        self._inputs.append(helper.make_tensor_value_info(name or self._fresh(), kind, shape))
        return self._inputs[-1].name

    def output(self, value: Any, shape: Shape, kind: int = DOUBLE, name: str = "") -> None:
        self._outputs.append(helper.make_tensor_value_info(name or self._fresh(), kind, shape))
        self._nodes.append(helper.make_node("Cast", [self._named(value)], [self._outputs[-1].name], to=kind))

    def __call__(self, operation: str, *arguments: Any, **attributes: Any) -> str:
        return self.several(operation, 1, *arguments, **attributes)[0]

    def several(self, operation: str, results: int, *arguments: Any, **attributes: Any) -> list[str]:
        names = [self._fresh() for _ in range(results)]
        self._nodes.append(helper.make_node(operation, [*map(self._named, arguments)], names, **attributes))
        return names

    def proto(self) -> GraphProto:
        return helper.make_graph(self._nodes, self._name, self._inputs, self._outputs)

    def model(self, **notes: object) -> ModelProto:
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(
            self.proto(), opset_imports=opsets, ir_version=IR_VERSION, producer_name="neuroevo"
        )
        helper.set_model_props(model, {name: repr(value) for name, value in notes.items()})
        return model

    def _named(self, value: Any) -> str:
        return (
            value
            if isinstance(value, str)
            else self("Constant", value=numpy_helper.from_array(np.asarray(value)))
        )

    def _fresh(self) -> str:
        return f"{self._name}_{next(self._count)}"
