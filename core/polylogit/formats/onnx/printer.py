"""A model's expression as ONNX operators, in float64, followed by its link and its decision rule."""

import json

import numpy as np
from onnx import TensorProto, helper

from polylogit.expression import (
    Concatenation,
    Elementwise,
    Expression,
    LevelColumn,
    Lookup,
    NumberColumn,
    Operand,
    Take,
    WeightedSum,
)
from polylogit.fitted import FittedModel
from polylogit.formats.onnx.graph import Graph
from polylogit.formats.onnx.levels import level_codes

_OPSET, _IR_VERSION = 20, 9  # the first with regular expressions

# Other functions have the same name in ONNX, with a capital.
_OPERATORS = {
    "absolute": "Abs",
    "divide": "Div",
    "greater_equal": "GreaterOrEqual",
    "isnan": "IsNaN",
    "less_equal": "LessOrEqual",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "subtract": "Sub",
}


def export(model: FittedModel) -> bytes:
    """One input for each feature, under its name; the outputs `predict` and `predict_proba`."""
    graph = Graph([feature.name for feature in model.features])
    for feature, column in zip(model.features, model.column_expressions, strict=True):
        graph.input(
            feature.name, TensorProto.STRING if isinstance(column, LevelColumn) else TensorProto.DOUBLE
        )
    scores = _Printer(graph).value(model.expression())
    if len(model.classes) == 2:  # the softmax of ±s/2 is the sigmoid of ±s
        scores = graph("Mul", scores, model.class_signs / 2)
    probabilities = graph("Softmax", graph("Transpose", scores), axis=1)
    classes = np.array(model.classes)
    if classes.dtype.kind not in "bi":  # text, or integers beyond 64 bits
        classes = np.array([str(label) for label in model.classes], dtype=object)
    labels = graph("Gather", classes, _decisions(graph, probabilities, model))
    graph.output("predict", labels, helper.np_dtype_to_tensor_dtype(classes.dtype))
    graph.output("predict_proba", probabilities, TensorProto.DOUBLE, len(classes))
    file = helper.make_model(
        graph.finish(),
        producer_name="polylogit",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    helper.set_model_props(file, {"classes": json.dumps(model.classes)})
    return bytes(file.SerializeToString())


class _Printer:
    """Adds each node of a tree to the graph once, however many others use it."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._names: dict[int, str] = {}

    def value(self, node: Operand) -> str:
        if not isinstance(node, Expression):
            return self._graph.constant(node)
        if id(node) not in self._names:
            self._names[id(node)] = self._add(node)
        return self._names[id(node)]

    def _add(self, node: Expression) -> str:
        graph = self._graph
        match node:
            case NumberColumn(name, markers):
                for marker in markers:
                    name = graph("Where", graph("Equal", name, marker), np.nan, name)
                return graph("Unsqueeze", name, [0])
            case LevelColumn():
                return graph("Unsqueeze", level_codes(graph, node), [0])
            case Elementwise(function, operands):
                return graph(_OPERATORS.get(function, function.capitalize()), *map(self.value, operands))
            case Take(source, rows):
                return graph("Gather", self.value(source), rows)
            case Concatenation(parts):
                return graph("Concat", *map(self.value, parts), axis=0)
            case WeightedSum(weights, source):
                return graph("MatMul", weights, self.value(source))
            case Lookup(table, code):
                codes = graph("Cast", graph("Squeeze", self.value(code), [0]), to=TensorProto.INT64)
                return graph("Gather", table, codes, axis=1)
        raise TypeError(f"{type(node).__name__} has no ONNX form")


def _decisions(graph: Graph, probabilities: str, model: FittedModel) -> str:
    if len(model.classes) > 2:
        return graph("ArgMax", probabilities, axis=1, keepdims=0)
    positive, threshold = model.rule.positive, float(model.rule.threshold)
    is_positive = graph("GreaterOrEqual", graph("Gather", probabilities, positive, axis=1), threshold)
    return graph("Where", is_positive, positive, 1 - positive)
