"""Nets as ONNX models. Needs the package `onnx`."""

import warnings
from collections.abc import Iterable

import onnx

from .. import _caffe
from .._net import Net
from ..proto import caffe_pb2
from . import _activations, _norms, _rearranging, _windows
from ._graph import Converter, Graph, Inexpressible, Step

__all__ = ["to_onnx"]

_OPSET = 19
_CONVERTERS: dict[str, Converter] = {
    **_activations.CONVERTERS,
    **_norms.CONVERTERS,
    **_rearranging.CONVERTERS,
    **_windows.CONVERTERS,
}
_INPUT_TYPES = ("Input", "MemoryData")
# Their tops depend on shapes and parameters alone.
_CONSTANT_TYPES = ("PriorBox", "Parameter")
# Protocol Buffers' limit on a message.
_MAX_BYTES = 2**31 - 1


def to_onnx(net: Net) -> onnx.ModelProto:
    """The forward pass of `net` in fp32, with its present parameters and input sizes.

    The batch size stays free unless a layer depends on it. A final DetectionOutput is left out
    with a warning, and its bottoms become outputs. Raises `caffe.Error`, naming every layer that
    cannot be expressed.
    """
    net.reshape()
    return _Export(net).model()


class _Export:
    """Walks a net's layers, keeping the ONNX value that each blob holds at present."""

    def __init__(self, net: Net) -> None:
        self._net = net
        self._graph = Graph(reserved=net.blobs)
        self._values: dict[str, str] = {}
        self._inputs: list[str] = []
        self._outputs = list(net.outputs)
        self._constants: set[str] = set()

    def model(self) -> onnx.ModelProto:
        refusals = []
        for index in range(len(self._net.layers)):
            layer = caffe_pb2.LayerParameter.FromString(self._net._core.layer_settings(index))
            try:
                self._add(index, layer)
            except Inexpressible as reason:
                refusals.append(f'  layer "{layer.name}" ({layer.type}): {reason}')
                self._values.update(dict.fromkeys(layer.top, "refused"))
        if refusals:
            raise _caffe.Error("\n".join(["these layers cannot be exported to ONNX:", *refusals]))
        if self._graph.constant_bytes > _MAX_BYTES:
            raise _caffe.Error("the parameters exceed the 2 GiB that an ONNX file holds")
        return self._finish()

    def _add(self, index: int, layer: caffe_pb2.LayerParameter) -> None:
        net = self._net
        if layer.type in _INPUT_TYPES:
            self._inputs += layer.top
            results = list(layer.top)
        elif layer.type == "DetectionOutput" and layer.top[0] in self._outputs:
            self._outputs = [blob for blob in self._outputs if blob != layer.top[0]]
            self._outputs += layer.bottom
            warnings.warn(
                f'layer "{layer.name}" (DetectionOutput) is left out. The model ends with its '
                f"bottoms: {', '.join(layer.bottom)}",
                stacklevel=4,
            )
            return
        elif layer.type in _CONSTANT_TYPES:
            net._forward(index, index)
            self._constants.update(layer.top)
            results = [self._graph.constant(top, net.blobs[top].data) for top in layer.top]
        else:
            results = self._convert(index, layer)
        self._values.update(zip(layer.top, results, strict=True))

    def _convert(self, index: int, layer: caffe_pb2.LayerParameter) -> list[str]:
        if layer.type not in _CONVERTERS:
            raise Inexpressible("this type has no translation" + _advice(layer))
        if self._constants.issuperset(layer.bottom):
            self._constants.update(layer.top)
        elif not self._constants.isdisjoint(layer.bottom):
            self._graph.batch_is_fixed = True
        blobs = self._net.blobs
        step = Step(
            graph=self._graph,
            layer=layer,
            bottoms=[self._values[blob] for blob in layer.bottom],
            bottom_shapes=[tuple(blobs[blob].shape) for blob in layer.bottom],
            top_shapes=[tuple(blobs[blob].shape) for blob in layer.top],
            params=[blob.data for blob in self._net.layers[index].blobs],
        )
        results = _CONVERTERS[layer.type](step)
        return [results] if isinstance(results, str) else results

    def _finish(self) -> onnx.ModelProto:
        graph = self._graph
        # An input that no layer reads is no output; one changed in place needs a second name.
        names = {
            blob: graph.new_name(blob) if blob in self._inputs else blob
            for blob in self._outputs
            if self._values[blob] != blob
        }
        for blob, name in names.items():
            graph.nodes.append(onnx.helper.make_node("Identity", [self._values[blob]], [name]))
        used = {value for node in graph.nodes for value in node.input}
        inputs = [blob for blob in self._inputs if blob in used]
        batched = [blob for blob in (*inputs, *names) if blob not in self._constants]
        has_batch = not graph.batch_is_fixed and self._share_first_axis(batched)

        def declared(blob: str, name: str) -> onnx.ValueInfoProto:
            shape: list[int | str] = list(self._net.blobs[blob].shape)
            if has_batch and blob in batched:
                shape[0] = "batch"
            return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        return onnx.helper.make_model_gen_version(
            onnx.helper.make_graph(
                graph.nodes,
                self._net.name or "net",
                [declared(blob, blob) for blob in inputs],
                [declared(blob, name) for blob, name in names.items()],
                graph.constants,
            ),
            opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
            producer_name="doppio-caffe",
            producer_version=_caffe.__version__,
        )

    def _share_first_axis(self, blobs: Iterable[str]) -> bool:
        firsts = {tuple(self._net.blobs[blob].shape)[:1] for blob in blobs}
        return len(firsts) == 1 and () not in firsts


def _advice(layer: caffe_pb2.LayerParameter) -> str:
    is_for_training = layer.type.endswith(
        ("Data", "Loss", "Accuracy", "ConfusionMatrix", "MeanIoU")
    )
    return ". Export the deploy net" if is_for_training else ""
