"""A small builder of ONNX graphs, in which a value is known by its name."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

_ROWS = "rows"


class Graph:
    def __init__(self, reserved: Sequence[str]) -> None:
        """`reserved` are the names that inputs will have. No other value is given one of them."""
        self._reserved = set(reserved)
        self._names = (name for index in count() if (name := f"v{index}") not in self._reserved)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, name: str, kind: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, [_ROWS]))
        return name

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        while name in self._reserved:
            name += "_"
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, [_ROWS, *shape]))

    def __call__(self, operator: str, *operands: str | ArrayLike, **attributes: Any) -> str:
        """Adds a node and names its result. An operand that is not a name becomes a constant."""
        inputs = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        self._nodes.append(helper.make_node(operator, inputs, [result := next(self._names)], **attributes))
        return result

    def finish(self) -> GraphProto:
        return helper.make_graph(self._nodes, "polylogit", self._inputs, self._outputs, self._constants)

    def constant(self, values: ArrayLike) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(values), name := next(self._names)))
        return name
