"""The ONNX graph: the preprocessing, the encoders and the probabilities, all in double precision."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from pipeline.core import __version__
from pipeline.engine import Operation, PlainProgram
from pipeline.files import MISSING, category_key, codes_of
from pipeline.model import PADDING, Model, Preprocessor

_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8  # that of those operator sets, so that older runtimes load it
_UNSEEN, _MISSING = -1, -2  # in place of a category's number


def as_onnx(model: Model) -> ModelProto:
    graph, layout = _Graph(), model.layout
    x = _encoder_inputs(graph, model.preprocessor)
    probabilities = _probabilities(graph, _estimates(graph, model.plain_program, x))
    classes = np.array(model.classes)
    graph.output(
        "prediction", graph("Gather", classes, _decided(graph, model, probabilities)), classes.dtype, ["sample"]
    )
    graph.output("probabilities", probabilities, np.dtype(float), ["sample", len(classes)])
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "hardmax", graph.inputs, graph.outputs, list(graph.constants.values())),
        producer_name="hardmax",
        producer_version=__version__,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
    )
    names = {cell: list(layout.columns[cell :: layout.n_cells]) for cell in range(layout.n_cells)}
    columns = {
        "numbers": [name for cell in names if cell not in layout.levels for name in names[cell][:1]],
        "categories": [name for cell in sorted(layout.levels) for name in names[cell][:1]],
        "classes": model.classes,
        "padding": "missing values" if PADDING in model.preprocessor.indicators else "the last token",
    }
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in columns.items()})
    return exported


class _Graph:
    """A call adds one node, and gives the name of its value. An operand that is no name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []
        self.constants: dict[tuple, TensorProto] = {}

    def __call__(self, kind: str, *operands: Any, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(np.asarray(one)) for one in operands]
        self.nodes.append(helper.make_node(kind, names, [name := f"v{len(self.nodes)}"], **attributes))
        return name

    def input(self, name: str, kind: int, seq_len: int, width: int) -> str:
        """Gives it as [sample, token, cell], though a table is given without the tokens' axis."""
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["sample", *[seq_len] * (seq_len > 1), width]))
        return name if seq_len > 1 else self("Unsqueeze", name, [1])

    def output(self, name: str, value: str, dtype: np.dtype, shape: Sequence[str | int]) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        kind = TensorProto.STRING if dtype.kind == "U" else helper.np_dtype_to_tensor_dtype(dtype)
        self.outputs.append(helper.make_tensor_value_info(name, kind, shape))

    def as_double(self, value: str) -> str:
        return self("Cast", value, to=TensorProto.DOUBLE)

    def _constant(self, array: np.ndarray) -> str:
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self.constants:
            array = array.astype(object) if array.dtype.kind == "U" else array
            self.constants[key] = numpy_helper.from_array(array, f"c{len(self.constants)}")
        return self.constants[key].name


def _encoder_inputs(graph: _Graph, preprocessor: Preprocessor) -> str:
    """As `Preprocessor.__call__`. A padded token's values are all missing already."""
    layout, parts, are_missing = preprocessor.layout, [], []
    numeric, categorical = layout.numeric_cells, sorted(layout.levels)
    if numeric:
        numbers = graph.input("numbers", TensorProto.DOUBLE, layout.seq_len, len(numeric))
        are_missing.append(is_nan := graph("IsNaN", numbers))
        parts.append(graph("Where", is_nan, preprocessor.fill, numbers))
    codes = {}
    if categorical:
        words = graph.input("categories", TensorProto.STRING, layout.seq_len, len(categorical))
        for place, cell in enumerate(categorical):
            codes[cell] = _codes(graph, graph("Gather", words, [place], axis=2), layout.levels[cell])
            are_missing.append(graph("Equal", codes[cell], _MISSING))
    missing = graph.as_double(graph("Concat", *are_missing, axis=2))
    for indicator in preprocessor.indicators:
        cell, level = indicator
        if indicator == PADDING:
            n_present = graph("ReduceSum", graph("Sub", 1.0, missing), [2])
            parts.append(graph.as_double(graph("Less", graph("CumSum", n_present, 1, reverse=1), 0.5)))
        elif level is None:
            parts.append(graph("Gather", missing, [[*numeric, *categorical].index(cell)], axis=2))
        else:
            parts.append(graph.as_double(graph("Equal", codes[cell], layout.levels[cell].index(level))))
    x = graph("Concat", *parts, axis=2)
    if scaling := preprocessor.scaling:
        clipped = graph("Min", graph("Max", x, scaling.low), scaling.high)
        x = graph("Div", graph("Sub", clipped, scaling.centre), scaling.spread)
    return x if layout.seq_len > 1 else graph("Pad", x, [0, 0, 0, 0, 1, 0])


def _codes(graph: _Graph, words: str, levels: Sequence[str]) -> str:
    """ONNX cannot fold letter case without a locale, so the usual spellings of each level are listed."""
    known = {spelling: _MISSING for mark in MISSING for spelling in ("NaN", *_spellings(mark))}
    known |= {spelling: code for level, code in codes_of(levels).items() for spelling in _spellings(level)}
    table = {"keys_strings": list(known), "values_int64s": list(known.values()), "default_int64": _UNSEEN}
    return graph("LabelEncoder", words, domain="ai.onnx.ml", **table)


def _spellings(level: str) -> list[str]:
    """The commonest of the texts that have this level's key."""
    number = category_key(level)[1]
    whole = [] if isinstance(number, str) or number % 1 else [str(int(number)), f"{int(number)}.0"]
    every = (level, level.lower(), level.upper(), level.capitalize(), level.title(), str(number), *whole)
    return [text for text in dict.fromkeys(every) if category_key(text) == category_key(level)]


def _estimates(graph: _Graph, program: PlainProgram, x: str) -> list[str]:
    """Each encoder's f, as a column."""
    values: list[Any] = []  # names, and arrays for the constants
    for operation in program.operations:
        if operation.kind == "input":
            values.append(graph("Gather", x, operation.numbers[0], axis=2))
        else:
            values.append(_apply(graph, operation, [values[place] for place in operation.operands]))
    zeros = graph("Mul", graph("Gather", graph("Gather", x, 0, axis=2), [0], axis=1), 0.0)  # for a constant f
    return [graph("Add", values[place], zeros) for place in program.outputs]


def _apply(graph: _Graph, operation: Operation, operands: list[Any]) -> Any:
    match operation.kind, operands:
        case "constant", []:
            return np.array([operation.numbers])
        case "sum", _:
            pairs = zip(operation.numbers, operands, strict=True)
            return graph("Sum", *(one if weight == 1 else graph("Mul", one, weight) for weight, one in pairs))
        case "relu", [x]:
            return graph("Relu", x)
        case "product", [x, y]:
            return graph("Mul", x, y)
        case "argmax", [x]:
            return graph("ArgMax", x, axis=1)
        case "by_sign", [sign, positive, negative]:
            otherwise = graph("Where", graph("Less", sign, 0.0), negative, 0)
            return graph("Where", graph("Greater", sign, 0.0), positive, otherwise)
        case "match", _:
            sides = [graph("Unsqueeze", one, [2 - place % 2]) for place, one in enumerate(operands)]
            scores = (graph("Mul", query, key) for query, key in zip(sides[::2], sides[1::2], strict=True))
            return graph("ArgMax", graph("Sum", *scores), axis=2, keepdims=0)
    x, positions = operands
    if isinstance(positions, np.ndarray):
        return graph("Gather", x, positions[0], axis=1)
    return (
        graph("Gather", x[0], positions) if isinstance(x, np.ndarray) else graph("GatherElements", x, positions, axis=1)
    )


def _decided(graph: _Graph, model: Model, probabilities: str) -> str:
    """As `Decision`."""
    positive, threshold = model.decision
    if threshold is not None:
        outcome = graph("Where", graph("GreaterOrEqual", probabilities, threshold), 2.0, -1.0)
        probabilities = graph("Where", np.arange(len(model.classes)) == positive, outcome, probabilities)
    return graph("ArgMax", probabilities, axis=1, keepdims=0, select_last_index=1)


def _probabilities(graph: _Graph, estimates: list[str]) -> str:
    """As `learners.probabilities`."""
    if not estimates[1:]:
        second = graph("Clip", estimates[0], 0.0, 1.0)
        return graph("Concat", graph("Sub", 1.0, second), second, axis=1)
    clipped = graph("Clip", graph("Concat", *estimates, axis=1), 1e-9, 1.0)
    return graph("Div", clipped, graph("ReduceSum", clipped, [1]))
