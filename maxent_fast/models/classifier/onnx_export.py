"""A classifier as an ONNX graph: the encoding of its columns, a product with the weights, and a softmax."""

import json
import unicodedata
from typing import Any

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.inputs import dense
from maxent_fast.files import FilePath, replacing
from maxent_fast.tables.cells import level_name
from maxent_fast.tables.schema import Schema, indicator_name

try:
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError("to_onnx needs the onnx package: pip install 'maxent-fast[onnx]'") from error

# ONNX Runtime has run these since 2022.
OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8
# A protocol buffer holds at most 2 GiB.
MAX_BYTES = 2e9
OUTPUTS = ("label", "probabilities")


class _Graph:
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.inputs: list[Any] = []
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def input(self, name: str, dtype: Any, width: int) -> str:
        if name in OUTPUTS or not name:
            raise ValueError(f"A column named {name!r} cannot be an input of the graph. Rename it, and fit again.")
        self.inputs.append(_tensor(name, dtype, width))
        return name

    def constant(self, values: Any) -> str:
        values, name = np.asarray(values), f"maxent_fast/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def numbers(self, values: Any) -> str:
        return self.constant(np.asarray(values, self.dtype))

    def node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"maxent_fast/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output


def write_onnx(model: Any, path: FilePath, as_matrix: bool, dtype: Any) -> None:
    if dtype not in ("float64", "float32", np.float64, np.float32):
        raise ValueError(f"dtype must be 'float64' or 'float32'; got {dtype!r}.")
    graph, n_labels = _Graph(np.dtype(dtype)), len(model.classes_)
    if (n_bytes := n_labels * model.coef_.shape[1] * graph.dtype.itemsize) > MAX_BYTES:
        raise ValueError(f"As a table the weights take {n_bytes / 1e9:.1f} GB, and an ONNX file holds at most 2 GB.")
    # With two labels, the first has no weights.
    missing = (n_labels - len(model.intercept_), 0)
    weights = np.pad(dense(model.coef_).T, ((0, 0), missing))
    scores, schema = graph.numbers(np.pad(model.intercept_, missing)), model.schema_
    if as_matrix or schema is None or schema.declared_categories is None:
        terms = [graph.node("MatMul", graph.input("X", graph.dtype, len(weights)), graph.numbers(weights))]
    else:
        terms = _column_terms(graph, schema, weights)
    for term in terms:
        scores = graph.node("Add", scores, term)
    labels = _storable(model.classes_)
    graph.node("Gather", graph.constant(labels), graph.node("ArgMax", scores, axis=1, keepdims=0), output="label")
    graph.node("Softmax", scores, axis=1, output="probabilities")
    outputs = [_tensor("label", labels.dtype), _tensor("probabilities", graph.dtype, n_labels)]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, type(model).__name__, graph.inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="maxent_fast",
    )
    helper.set_model_props(proto, {"classes": json.dumps(labels.tolist())})
    with replacing(path) as file:
        file.write(proto.SerializeToString())


def _column_terms(graph: _Graph, schema: Schema, weights: Array) -> list[str]:
    """What the numbers, and each column of categories, add to the scores."""
    if schema.texts:
        raise ValueError(f"The column {next(iter(schema.texts))!r} is free text, which the graph cannot analyse.")
    numbers, terms, vocabulary = list(schema.numbers), [], schema.vocabulary
    if schema.is_positional and not schema.categories:
        X = graph.input("X", graph.dtype, len(numbers))
    else:
        for column in schema.inputs:
            graph.input(column, graph.dtype if column in schema.numbers else object, 1)
        X = graph.node("Concat", *numbers, axis=1) if numbers else ""
    # The last row stands for whatever has no weight.
    weights = np.pad(weights, ((0, 1), (0, 0)))
    if numbers and schema.means is not None:
        is_missing = graph.node("IsNaN", X)
        X = graph.node("Where", is_missing, graph.numbers([schema.means.get(name, 0) for name in numbers]), X)
        marks = graph.node("Cast", is_missing, to=helper.np_dtype_to_tensor_dtype(graph.dtype))
        places = [vocabulary.get(indicator_name(name), -1) for name in numbers]
        terms.append(graph.node("MatMul", marks, graph.numbers(weights[places])))
    if numbers:
        terms.append(graph.node("MatMul", X, graph.numbers(weights[list(schema.numbers.values())])))
    for column in schema.inputs:
        if levels := schema.levels.get(column):
            codes = {spelling: code for code, level in enumerate(levels) for spelling in _spellings(level)}
            codes |= {level: code for code, level in enumerate(levels)}
            lookup: Any = {
                "keys_strings": list(codes),
                "values_int64s": list(codes.values()),
                "default_int64": len(levels),
            }
            found = graph.node("LabelEncoder", column, domain="ai.onnx.ml", **lookup)
            table = graph.numbers(weights[[*(vocabulary[f"{column}={level}"] for level in levels), -1]])
            terms.append(
                graph.node("Gather", table, graph.node("Reshape", found, graph.constant(np.array([-1], np.int64))))
            )
    return terms


def _spellings(level: str) -> list[str]:
    """The usual ones among those that the model takes for this level."""
    guesses = (
        level.title(),
        level.upper(),
        unicodedata.normalize("NFD", level),
        *(f"{level}.{'0' * n}" for n in range(1, 17)),
    )
    return [guess for guess in guesses if level_name(guess) == level]


def _storable(classes: Array) -> Array:
    if classes.dtype.kind in "bf":
        return classes.astype(bool if classes.dtype.kind == "b" else np.float64)
    is_whole = classes.dtype.kind in "iu" and int(classes.max()) < 2**63
    return classes.astype(np.int64) if is_whole else np.array(list(map(str, classes)), object)


def _tensor(name: str, dtype: Any, *width: int) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *width])
