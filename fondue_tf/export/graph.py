"""Builds an ONNX graph from expressions that read like NumPy's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from fondue_tf import __version__

_OPSET = 17  # Runtimes have had it since 2022.
# Adds RegexFullMatch, for inputs of text. Runtimes have had it since 2024.
_OPSET_WITH_PATTERNS = 20


class Graph:
    """An ONNX graph under construction.

    Attributes:
        inputs: The value of each input, by name.
        unmatched: For each input of text, which rows have a cell that the model doesn't know.
        notes: What to store as the file's metadata.
    """

    def __init__(self) -> None:
        self.inputs: dict[str, Value] = {}
        self.unmatched: dict[str, Value] = {}
        self.notes: dict[str, str] = {}
        self._declared: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def input(self, name: str, dtype: Any, shape: Sequence[int] = (1,)) -> "Value":
        """Return an input, which has the rows on a first axis."""
        if name not in self.inputs:
            self.inputs[name] = Value(self, name, np.dtype(dtype))
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            self._declared.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return self.inputs[name]

    def constant(self, value: Any, dtype: Any) -> "Value":
        """Add an array to the graph as a constant. A `Value` is returned unchanged."""
        if isinstance(value, Value):
            return value
        name = f"/constant/{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(value, dtype), name))
        return Value(self, name, np.dtype(dtype))

    def node(self, kind: str, inputs: Sequence["Value"], dtype: Any, **attributes: Any) -> "Value":
        """Apply an operator."""
        name = f"/{kind}/{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, [x.name for x in inputs], [name], **attributes))
        return Value(self, name, np.dtype(dtype))

    def serialize(self, latents: "Value", size: int) -> bytes:
        """Return the ONNX file. Its outputs are `latents` and, if it reads text, `unmatched`."""
        outputs = [self._output("latents", latents, [size])]
        if self.unmatched:
            flags = join([each.astype(np.int64) for each in self.unmatched.values()])
            counts = flags.along("ReduceSum", [1], keepdims=0)
            outputs.append(self._output("unmatched", counts, []))
        used = {each for node in self._nodes for each in node.input}
        constants = [each for each in self._constants if each.name in used]
        model = helper.make_model(
            helper.make_graph(self._nodes, "encoder", self._declared, outputs, constants),
            opset_imports=[
                helper.make_opsetid("", _OPSET_WITH_PATTERNS if self.unmatched else _OPSET)
            ],
            ir_version=9 if self.unmatched else 8,
            producer_name="fondue_tf",
            producer_version=__version__,
        )
        helper.set_model_props(model, self.notes)
        return model.SerializeToString()

    def _output(self, name: str, value: "Value", shape: Sequence[int]) -> Any:
        while name in self.inputs:
            name += "_"
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        return helper.make_tensor_value_info(name, kind, ["rows", *shape])


def _operator(kind: str, dtype: Any = None) -> Any:
    return lambda self, other: self.apply(kind, other, dtype=dtype)


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a graph. An array that it is combined with becomes a constant of its type."""

    graph: Graph
    name: str
    dtype: np.dtype

    __add__, __sub__, __mul__ = _operator("Add"), _operator("Sub"), _operator("Mul")
    __truediv__, __matmul__ = _operator("Div"), _operator("MatMul")
    __lt__, __gt__, equals = (_operator(kind, bool) for kind in ("Less", "Greater", "Equal"))

    def apply(self, kind: str, *others: Any, dtype: Any = None, **attributes: Any) -> "Value":
        """Apply an operator to this and some others."""
        inputs = [self, *(self.graph.constant(each, self.dtype) for each in others)]
        return self.graph.node(kind, inputs, dtype or self.dtype, **attributes)

    def along(self, kind: str, indices: Any, **attributes: Any) -> "Value":
        """Apply an operator whose second input is places, axes or a shape."""
        return self.apply(kind, self.graph.constant(indices, np.int64), **attributes)

    def astype(self, dtype: Any) -> "Value":
        return self.apply("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def take(self, places: Any, axis: int = 1) -> "Value":
        return self.along("Gather", places, axis=axis)

    def sum(self) -> "Value":
        """Add up each row, to (rows, 1)."""
        return self.along("ReduceSum", [1])

    def matches(self, pattern: str) -> "Value":
        """Mark the cells of text that a pattern of RE2 matches whole."""
        return self.apply("RegexFullMatch", dtype=bool, pattern=pattern)

    def is_nan(self) -> "Value":
        return self.apply("IsNaN", dtype=bool)

    def present(self) -> "Value":
        """Return 1 for each number, and 0 for NaN."""
        return self.is_nan().apply("Not").astype(self.dtype)

    def unless(self, condition: "Value", other: Any) -> "Value":
        """Return these values, with `other` where a condition holds."""
        inputs = [condition, self.graph.constant(other, self.dtype), self]
        return self.graph.node("Where", inputs, self.dtype)

    def filled(self, other: Any = 0) -> "Value":
        """Replace NaN."""
        return self.unless(self.is_nan(), other)

    def look_up(self, table: Any) -> "Value":
        """Return the numbers of a table at these places."""
        return self.graph.constant(table, float).take(self, 0)


def join(values: Sequence[Value], axis: int = 1) -> Value:
    """Put values side by side."""
    return values[0].apply("Concat", *values[1:], axis=axis)
