"""What a converter is given: one layer, and the graph to which it adds nodes."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike

from .._typing import Array, Floats
from ..proto import caffe_pb2

Shape = tuple[int, ...]

FLOAT = onnx.TensorProto.FLOAT
BOOL = onnx.TensorProto.BOOL
UINT8 = onnx.TensorProto.UINT8
INT32 = onnx.TensorProto.INT32
INT64 = onnx.TensorProto.INT64
ELEMENT_TYPES: dict[int, int] = {
    caffe_pb2.Element.REAL: FLOAT,
    caffe_pb2.Element.BOOL: BOOL,
    caffe_pb2.Element.UINT8: UINT8,
    caffe_pb2.Element.INT32: INT32,
    caffe_pb2.Element.INT64: INT64,
}
# The operators whose result has another type than their first input.
_RESULT_TYPES: dict[str, int] = {
    **dict.fromkeys(("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN"), BOOL),
    **dict.fromkeys(("ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Shape", "Size"), INT64),
    "ConstantOfShape": FLOAT,
}


class Inexpressible(Exception):
    """Says what in a layer has no translation."""


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}
        # The number of axes of each value that a blob has held.
        self.ranks: dict[str, int] = {}
        self.types: dict[str, int] = collections.defaultdict(lambda: FLOAT)
        # Set by a layer whose nodes hold for the present batch size only.
        self.holds_batch_size = False
        # Set by a layer that works along the first axis of a blob, or moves that axis.
        self.mixes_first_axis = False
        # Set by a layer whose nodes hold for the present size of a sample only.
        self.holds_extents = False
        # For a value, a scale and a zero point: that value as bytes and back.
        self.rounded: dict[tuple[str, float, int], str] = {}
        self._names = set(reserved)

    def new_name(self, stem: str) -> str:
        name, count = stem, 0
        while name in self._names:
            count += 1
            name = f"{stem}_{count}"
        self._names.add(name)
        return name

    def constant(self, stem: str, values: Array) -> str:
        name = self.new_name(f"{stem}/constant")
        self.constants[name] = values
        self.types[name] = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
        return name

    def count_readers(self) -> collections.Counter[str]:
        """For each value, the nodes that read it, also in the branches of an If."""
        inner = (n for node in self.nodes for item in node.attribute for n in item.g.node)
        return collections.Counter(name for node in (*self.nodes, *inner) for name in node.input)


@dataclasses.dataclass
class Step:
    """A layer, with the names of the ONNX values that its bottoms hold."""

    graph: Graph
    layer: caffe_pb2.LayerParameter
    bottoms: list[str]
    bottom_shapes: list[Shape]
    top_shapes: list[Shape]
    params: list[Floats]

    @property
    def x(self) -> str:
        return self.bottoms[0]

    @property
    def shape(self) -> Shape:
        return self.bottom_shapes[0]

    def node(self, kind: str, count: int, *inputs: str | ArrayLike, **attributes: Any) -> list[str]:
        """Add a node with `count` outputs. An input is a value's name, "" for none, or floats."""
        names = [
            item
            if isinstance(item, str)
            else self.graph.constant(self.layer.name, np.asarray(item, np.float32))
            for item in inputs
        ]
        while not names[-1]:
            names.pop()
        outputs = [self.graph.new_name(f"{self.layer.name}/{kind}") for _ in range(count)]
        self.graph.nodes.append(
            onnx.helper.make_node(kind, names, outputs, outputs[0], **attributes)
        )
        types = self.graph.types
        source = names[1] if kind == "Where" else names[0]
        types.update(dict.fromkeys(outputs, _RESULT_TYPES.get(kind, types[source])))
        if kind in ("TopK", "MaxPool") and count == 2:
            types[outputs[1]] = INT64
        return outputs

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        return self.node(kind, 1, *inputs, **attributes)[0]

    def integers(self, values: int | Iterable[int]) -> str:
        array = np.array(values if isinstance(values, int) else list(values), np.int64)
        return self.graph.constant(self.layer.name, array)

    def cast(self, x: str, element: int) -> str:
        if self.graph.types[x] == element:
            return x
        y = self.op("Cast", x, to=element)
        self.graph.types[y] = element
        return y

    def like(self, x: str, values: ArrayLike) -> str:
        """A constant with the type of `x`."""
        return self._typed(values, self.graph.types[x])

    def _typed(self, values: ArrayLike, element: int) -> str:
        array = np.asarray(values).astype(onnx.helper.tensor_dtype_to_np_dtype(element))
        return self.graph.constant(self.layer.name, array)

    def lists(self, *settings: tuple[Sequence[float], int], first: int = 1) -> list[str]:
        """Vectors of those values and types. For an empty one, the next bottom, or else ""."""
        bottoms = zip(self.bottoms[first:], self.bottom_shapes[first:], strict=True)
        vectors = (x if len(shape) == 1 else self.reshape(x, [-1]) for x, shape in bottoms)
        return [
            self._typed(list(values), element)
            if values
            else (x := next(vectors, "")) and self.cast(x, element)
            for values, element in settings
        ]

    def axis(self, axis: int) -> int:
        """An axis of the first bottom that the layer works along, counted from the start."""
        axis = axis + len(self.shape) if axis < 0 else axis
        self.graph.mixes_first_axis |= axis == 0
        return axis

    def reshape(self, x: str, shape: Iterable[int]) -> str:
        """An extent of 0 keeps that of `x`."""
        return self.op("Reshape", x, self.integers(shape))

    def crop(self, x: str, first_axis: int, offsets: Sequence[int], extents: Sequence[int]) -> str:
        ends = [offset + extent for offset, extent in zip(offsets, extents, strict=True)]
        axes = range(first_axis, first_axis + len(ends))
        return self.op("Slice", x, *map(self.integers, (offsets, ends, axes)))

    def affine(self, x: str, factor: float, offset: float = 0) -> str:
        x = x if factor == 1 else self.op("Mul", x, factor)
        return x if offset == 0 else self.op("Add", x, offset)

    def per_channel(self, values: Floats) -> Floats:
        """Shaped to broadcast over the axes after the channels."""
        return values.reshape([-1] + [1] * (len(self.shape) - 2))


# Returns the values of the layer's tops.
Converter = Callable[[Step], str | list[str]]
