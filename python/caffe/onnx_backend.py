"""Doppio behind ONNX's backend interface, for `onnx.backend.test` and for code written against it.

Needs the extra `onnx`. The net runs wherever `caffe.set_mode_cpu` or `set_mode_gpu` says.
"""

import tempfile
import unittest
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import TEST, Error, Net
from ._extras import needs_extra

with needs_extra("onnx", "caffe.onnx_backend"):
    import onnx
    from onnx.backend import base

_CLAIMED_TYPES = {
    onnx.TensorProto.FLOAT,
    onnx.TensorProto.BOOL,
    onnx.TensorProto.UINT8,
    onnx.TensorProto.INT32,
    onnx.TensorProto.INT64,
}
_RECURRENT_WEIGHTS = (1, 2, 3, 7)
# For each operator, the inputs that its layer holds as parameters or settings.
_CONSTANT_INPUTS = {
    "Dropout": (1, 2),
    "GRU": _RECURRENT_WEIGHTS,
    "LSTM": _RECURRENT_WEIGHTS,
    "RNN": _RECURRENT_WEIGHTS,
}


class Unsupported(unittest.SkipTest):
    """The model has parts that cannot be imported. ONNX's test runner counts it as skipped."""


class PreparedModel(base.BackendRep):
    """A model that is imported once, or for each run if it takes a layer's weights as inputs."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = model.graph
        for value in (*graph.input, *graph.output):
            if value.type.tensor_type.elem_type not in _CLAIMED_TYPES:
                raise Unsupported(f"no blob holds the type of {value.name!r}")
        stored = {tensor.name for tensor in graph.initializer}
        constant = {
            name
            for node in graph.node
            for index, name in enumerate(node.input)
            if index in _CONSTANT_INPUTS.get(node.op_type, ())
        }
        self._model = model
        self._inputs = [value.name for value in graph.input if value.name not in stored]
        self._weights = constant.intersection(self._inputs)
        self._net = None if self._weights else _imported(model)

    def run(
        self, inputs: Sequence[NDArray[Any]] | Mapping[str, NDArray[Any]], **kwargs: Any
    ) -> tuple[NDArray[Any], ...]:
        named = inputs if isinstance(inputs, Mapping) else zip(self._inputs, inputs, strict=True)
        arrays = dict(named)
        net = self._net or self._imported_with({name: arrays.pop(name) for name in self._weights})
        outputs = net.run(arrays)
        return tuple(outputs[value.name] for value in self._model.graph.output)

    def _imported_with(self, weights: Mapping[str, NDArray[Any]]) -> Net:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        for name, array in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
        return _imported(model)


def _imported(model: onnx.ModelProto) -> Net:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model.SerializeToString())
        try:
            return Net(path, TEST)
        except Error as error:
            if "cannot be imported" in str(error):
                raise Unsupported(str(error)) from error
            raise


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        return PreparedModel(model)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """ONNX names only "CPU" and "CUDA". The former stands for wherever Doppio runs."""
        return device == "CPU"


prepare = Backend.prepare
run_model = Backend.run_model
supports_device = Backend.supports_device
