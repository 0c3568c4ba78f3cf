"""The steps of prediction as ONNX operators, in float64: encode, expand, score, decide.

As in the core, arrays between the inputs and the scores hold one term a row and one observation a column.
"""

import json
from itertools import groupby, pairwise

import numpy as np
from onnx import TensorProto, helper

from polylogit.basis.basis import SQUASH_LIMIT
from polylogit.basis.polynomial import Polynomial
from polylogit.features.feature import NumberFeature
from polylogit.formats.onnx.graph import Graph
from polylogit.formats.onnx.levels import level_indexes
from polylogit.model import Model
from polylogit.table.cells import as_number

_OPSET, _IR_VERSION = 20, 9  # the first with regular expressions


def export(model: Model) -> bytes:
    """One input for each feature, under its name; the outputs `predict` and `predict_proba`."""
    graph = Graph([feature.name for feature in model.features])
    for feature in model.features:
        graph.input(
            feature.name, TensorProto.DOUBLE if isinstance(feature, NumberFeature) else TensorProto.STRING
        )
    terms = _terms(graph, _inputs(graph, model), model.polynomial)
    scores = graph("Add", graph("MatMul", model.weights[:, 1:], terms), model.weights[:, :1])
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


def _inputs(graph: Graph, model: Model) -> str:
    """What `Encoder.encode` gives: numbers, then levels, then missing-value indicators."""
    encoder = model.encoder
    numbers, indicators = _numbers(graph, model) if encoder.numbers else ([], [])
    levels = [
        graph("Gather", table, level_indexes(graph, category.name, category, model.options.na_values), axis=1)
        for category, table in zip(encoder.categories, encoder.level_tables, strict=True)
    ]
    return graph("Concat", *numbers, *levels, *indicators, axis=0)


def _numbers(graph: Graph, model: Model) -> tuple[list[str], list[str]]:
    encoder = model.encoder

    def standardised(values: str, inputs: slice) -> str:
        return graph("Div", graph("Sub", values, encoder.offset[inputs, None]), encoder.scale[inputs, None])

    raw = graph("Concat", *(graph("Unsqueeze", number.name, [0]) for number in encoder.numbers), axis=0)
    is_missing = graph("IsNaN", raw)
    for marker in map(as_number, model.options.na_values):
        if marker is not None:
            is_missing = graph("Or", is_missing, graph("Equal", raw, marker))
    filled = graph("Where", is_missing, [[number.mean] for number in encoder.numbers], raw)
    reach = np.array([model.reader.reach(number) for number in encoder.numbers])
    held = graph("Min", graph("Max", filled, reach[:, :1]), reach[:, 1:])
    numbers = standardised(held, slice(len(encoder.numbers)))
    if encoder.scaling == "bounded":
        numbers = graph("Mul", graph("Tanh", graph("Div", numbers, SQUASH_LIMIT)), SQUASH_LIMIT)
    if not (indicated := encoder.indicated_numbers):
        return [numbers], []
    flags = graph("Cast", graph("Gather", is_missing, indicated), to=TensorProto.DOUBLE)
    return [numbers], [standardised(flags, slice(-len(indicated), None))]


def _terms(graph: Graph, inputs: str, polynomial: Polynomial) -> str:
    """Each degree is the product of some rows of the inputs with some rows of the degree below."""
    by_degree = [list(terms) for _, terms in groupby(polynomial.terms, len)]
    values = [inputs]
    for below, terms in pairwise(by_degree):
        row_of = {term: row for row, term in enumerate(below)}
        firsts = graph("Gather", inputs, [term[0] for term in terms])
        rests = graph("Gather", values[-1], [row_of[term[1:]] for term in terms])
        values.append(graph("Mul", firsts, rests))
    return graph("Concat", *values, axis=0)


def _decisions(graph: Graph, probabilities: str, model: Model) -> str:
    if len(model.classes) > 2:
        return graph("ArgMax", probabilities, axis=1, keepdims=0)
    positive, threshold = model.decision_rule()
    is_positive = graph("GreaterOrEqual", graph("Gather", probabilities, positive, axis=1), float(threshold))
    return graph("Where", is_positive, positive, 1 - positive)
