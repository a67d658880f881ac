"""Nets as ONNX models. Needs the extra `onnx`.

Each layer type has a rule of its own here, and the library's op graph is not used. That graph has
the sizes of one pass, spells out what ONNX has one operator for, and is opaque for the layers that
run themselves.
"""

from .._extras import needs_extra

with needs_extra("onnx", "export to ONNX"):
    import onnx

from .. import _caffe
from .._net import Net
from ..proto import caffe_pb2
from . import (
    _activations,
    _arithmetic,
    _detection,
    _indexing,
    _int8,
    _norms,
    _rearranging,
    _reductions,
    _sequences,
    _windows,
)
from ._folding import fold_affine_nodes
from ._graph import ELEMENT_TYPES, Converter, Graph, Inexpressible, Step

__all__ = ["to_onnx"]

_OPSET = 19
_CONVERTERS: dict[str, Converter] = {
    **_activations.CONVERTERS,
    **_arithmetic.CONVERTERS,
    **_detection.CONVERTERS,
    **_indexing.CONVERTERS,
    **_int8.CONVERTERS,
    **_norms.CONVERTERS,
    **_rearranging.CONVERTERS,
    **_reductions.CONVERTERS,
    **_sequences.CONVERTERS,
    **_windows.CONVERTERS,
}
_INPUT_TYPES = ("Input", "MemoryData")
# Their translations name the extents of the present pictures.
_TYPES_OF_ONE_SIZE = ("Crop", "Interp", "MergeCrop", "PriorBox", "ShuffleChannel", "Upsample")
_TYPES_THAT_COMPUTE_SHAPES = ("Constant", "Shape")
# Protocol Buffers' limit on a message.
_MAX_BYTES = 2**31 - 1

# An extent is a number, a name that stands for any, or unknown.
_Extents = list[int | str | None]


def to_onnx(net: Net, *, decode: bool = True) -> onnx.ModelProto:
    """The forward pass of `net` in fp32 or int8, with its present parameters and input sizes.

    The batch size stays free unless a layer depends on it. Without `decode`, a final
    DetectionOutput is left out, and its bottoms become outputs. Raises `caffe.Error`, naming every
    layer that cannot be expressed. A net from `caffe.load` gives the model its preprocessing and
    class names, as metadata.
    """
    net.reshape()
    model = _Export(net, decode).model()
    metadata = _caffe.metadata_of(net._core)
    metadata.pop("caffe.deploy", None)  # The model is that net.
    onnx.helper.set_model_props(model, metadata)
    return model


class _Export:
    """Walks a net's layers, keeping the ONNX value that each blob holds at present."""

    def __init__(self, net: Net, decode: bool) -> None:
        self._net = net
        self._decode = decode
        self._graph = Graph(reserved=net.blobs)
        self._values: dict[str, str] = {}
        self._inputs: dict[str, caffe_pb2.InputParameter] = {}
        self._outputs = list(net.outputs)
        self._constants: set[str] = set()
        # The constants that come from a PriorBox.
        self._priors: set[str] = set()
        # Lists of detections, whose length depends on the data.
        self._lists: set[str] = set()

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
        return self._finish()

    def _add(self, index: int, layer: caffe_pb2.LayerParameter) -> None:
        net = self._net
        self._graph.holds_extents |= layer.type in _TYPES_OF_ONE_SIZE
        if layer.type in _INPUT_TYPES:
            self._inputs.update(dict.fromkeys(layer.top, layer.input_param))
            self._graph.types.update(
                dict.fromkeys(layer.top, ELEMENT_TYPES[layer.input_param.type])
            )
            results = list(layer.top)
        elif layer.type == "DetectionOutput" and layer.top[0] in self._outputs and not self._decode:
            self._outputs = [blob for blob in self._outputs if blob != layer.top[0]]
            self._outputs += layer.bottom
            return
        elif layer.type == "PriorBox":
            net._forward(index, index)
            self._constants.update(layer.top)
            self._priors.update(layer.top)
            results = [self._graph.constant(top, net.blobs[top].data.copy()) for top in layer.top]
        else:
            results = self._convert(index, layer)
        self._values.update(zip(layer.top, results, strict=True))
        for top in layer.top:
            self._graph.ranks[self._values[top]] = len(net.blobs[top].shape)

    def _convert(self, index: int, layer: caffe_pb2.LayerParameter) -> list[str]:
        if layer.type not in _CONVERTERS:
            raise Inexpressible("this type has no translation" + _advice(layer))
        if not self._lists.isdisjoint(layer.bottom):
            raise Inexpressible("it reads detections, whose number is not known" + _advice(layer))
        reads_priors = not self._priors.isdisjoint(layer.bottom)
        if layer.type == "DetectionOutput":
            self._lists.update(layer.top)
        elif self._constants.issuperset(layer.bottom):
            self._constants.update(layer.top)
            if reads_priors:
                self._priors.update(layer.top)
        else:
            self._graph.holds_batch_size |= reads_priors
            self._graph.mixes_first_axis |= not self._constants.isdisjoint(layer.bottom)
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
        fold_affine_nodes(graph)
        used = graph.count_readers()
        constants = {name: values for name, values in graph.constants.items() if name in used}
        if sum(values.nbytes for values in constants.values()) > _MAX_BYTES:
            raise _caffe.Error("the parameters exceed the 2 GiB that an ONNX file holds")
        # An imported model's callers go on giving all of its inputs.
        inputs = [blob for blob in self._inputs if blob in used or self._states_free_axes()]
        shapes = self._declared_shapes(inputs, list(names))

        def declared(name: str, value: str, blob: str) -> onnx.ValueInfoProto:
            return onnx.helper.make_tensor_value_info(name, graph.types[value], shapes[blob])

        return onnx.helper.make_model_gen_version(
            onnx.helper.make_graph(
                graph.nodes,
                self._net.name or "net",
                [declared(blob, blob, blob) for blob in inputs],
                [declared(name, self._values[blob], blob) for blob, name in names.items()],
                [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()],
            ),
            opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
            producer_name="doppio-caffe",
            producer_version=_caffe.__version__,
        )

    def _states_free_axes(self) -> bool:
        """Whether the Inputs say which extents may change, as an imported model's do."""
        return any(given.fixed_axis or given.HasField("type") for given in self._inputs.values())

    def _declared_shapes(self, inputs: list[str], outputs: list[str]) -> dict[str, _Extents]:
        shapes: dict[str, _Extents] = {
            blob: list(self._net.blobs[blob].shape) for blob in (*inputs, *outputs)
        }
        if self._states_free_axes():
            shapes.update(
                {blob: [None] * len(shapes[blob]) for blob in outputs if blob not in inputs}
            )
            for blob in inputs:
                for axis in range(len(shapes[blob]))[: 1 if self._graph.holds_extents else None]:
                    if axis not in self._inputs[blob].fixed_axis:
                        shapes[blob][axis] = f"{blob}_{axis}"
            return shapes
        batched = [blob for blob in shapes if blob not in self._constants | self._lists]
        if self._takes_any_batch(batched):
            for blob in batched:
                shapes[blob][0] = "batch"
        for blob in self._lists.intersection(outputs):
            shapes[blob][2] = f"{blob}_count"
        return shapes

    def _takes_any_batch(self, batched: list[str]) -> bool:
        """Whether the first axis of these inputs and outputs is one batch, of a free size."""
        firsts = {self._net.blobs[blob].shape[:1] for blob in batched}
        if len(firsts) != 1 or () in firsts or self._graph.holds_batch_size:
            return False
        # In Caffe's nets every first axis is the batch. In one that computes shapes it may as
        # well be time, heads or a list of extents, so that mixing it says nothing of the samples.
        computes_shapes = any(
            layer.type in _TYPES_THAT_COMPUTE_SHAPES for layer in self._net.layers
        )
        return computes_shapes or not self._graph.mixes_first_axis


def _advice(layer: caffe_pb2.LayerParameter) -> str:
    is_for_training = layer.type.endswith(
        ("Data", "Loss", "Accuracy", "ConfusionMatrix", "MeanIoU")
    )
    return ". Export the deploy net" if is_for_training else ""
