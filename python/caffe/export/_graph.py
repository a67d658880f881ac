"""What a converter is given: one layer, and the graph to which it adds nodes."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike

from .._typing import Array, Floats
from ..proto import caffe_pb2

Shape = tuple[int, ...]


class Inexpressible(Exception):
    """Says what in a layer has no translation."""


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}
        # The number of axes of each value that a blob has held.
        self.ranks: dict[str, int] = {}
        # Set by a layer that holds for the present batch size only.
        self.batch_is_fixed = False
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
        return name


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
        """Add a node with `count` outputs. An input is a value's name, or floats."""
        names = [
            item
            if isinstance(item, str)
            else self.graph.constant(self.layer.name, np.asarray(item, np.float32))
            for item in inputs
        ]
        outputs = [self.graph.new_name(f"{self.layer.name}/{kind}") for _ in range(count)]
        self.graph.nodes.append(
            onnx.helper.make_node(kind, names, outputs, outputs[0], **attributes)
        )
        return outputs

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        return self.node(kind, 1, *inputs, **attributes)[0]

    def integers(self, values: int | Iterable[int]) -> str:
        array = np.array(values if isinstance(values, int) else list(values), np.int64)
        return self.graph.constant(self.layer.name, array)

    def axis(self, axis: int) -> int:
        """An axis of the first bottom that the layer works along, counted from the start."""
        axis = axis + len(self.shape) if axis < 0 else axis
        self.graph.batch_is_fixed |= axis == 0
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
