"""Nets written as Python expressions.

    from caffe import NetSpec, layers as L, params as P

    n = NetSpec()
    n.data = L.Input(shape={"dim": [1, 3, 32, 32]})
    n.pool = L.Pooling(n.data, kernel_size=2, pool=P.Pooling.AVE)
    prototxt = str(n.to_proto())

Calling `layers.Type(*bottoms, **settings)` records a layer and returns its top, or with `ntop=N`
a tuple of them. `in_place=True` makes the tops the same blobs as the bottoms.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from google.protobuf.message import Message

from ._plugins import plugin_field
from .proto import caffe_pb2

_Node: TypeAlias = "Top | Function"

# Layer type -> the field of LayerParameter that holds its settings.
_SETTINGS_FIELD = {
    field.message_type.name.removesuffix("Parameter"): field.name
    for field in caffe_pb2.LayerParameter.DESCRIPTOR.fields
    if field.message_type is not None and field.name.endswith("_param")
}
_SHARED_SETTINGS = {
    "convolution_param": "ConvolutionDepthwise Deconvolution DepthwiseConvolution",
    "ctc_decoder_param": "CTCGreedyDecoder",
    "ctc_loss_param": "WarpCTCLoss",
    "depth_to_space_param": "SpaceToDepth",
    "dropout_param": "StochasticDepth",
    "gather_param": "GatherElements GatherND",
    "group_norm_param": "InstanceNorm",
    "layer_norm_param": "RMSNorm",
    "operand_param": "Add Sub Mul Div Pow Min Max Mod FMod And Or Xor "
    "Equal Less Greater LessOrEqual GreaterOrEqual",
    "recurrent_param": "GRU LSTM RNN",
    "resize_param": "Resize",
    "scatter_param": "ScatterElements ScatterND",
    "softmax_param": "LogSoftmax",
    "squeeze_param": "Unsqueeze",
}
_SETTINGS_FIELD |= {
    kind: field for field, kinds in _SHARED_SETTINGS.items() for kind in kinds.split()
}

# The fields that take Pooling's settings when they have a value for each axis.
_POOLING_LISTS = {"kernel_size": "kernel_sizes", "stride": "strides", "pad": "pads"}


class Top:
    """Output number `n` of the layer `fn`."""

    def __init__(self, fn: "Function", n: int) -> None:
        self.fn = fn
        self.n = n

    def to_proto(self) -> caffe_pb2.NetParameter:
        """The net that computes this blob."""
        return to_proto(self)


class Function:
    """A layer: its type, the tops it reads, and its settings."""

    def __init__(self, type_name: str, inputs: Iterable[Top], params: Mapping[str, Any]) -> None:
        self.type_name = type_name
        self.inputs = tuple(inputs)
        for position, bottom in enumerate(self.inputs):
            if not isinstance(bottom, Top):
                raise TypeError(
                    f"bottom {position} of {type_name} is a {type(bottom).__name__}, "
                    "expected the top of another layer"
                )
        self.params = dict(params)
        self.ntop: int = self.params.pop("ntop", 1)
        self.in_place: bool = self.params.pop("in_place", False)
        self.tops = tuple(Top(self, n) for n in range(self.ntop))


class NetSpec:
    """Gives names to tops: assign them as attributes or items. `tops` holds them in order."""

    tops: OrderedDict[str, Any]

    def __init__(self) -> None:
        vars(self)["tops"] = OrderedDict()

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __setitem__(self, name: str, top: _Node) -> None:
        self.tops[name] = top

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    def __contains__(self, name: str) -> bool:
        return name in self.tops

    def __getattr__(self, name: str) -> Any:
        tops = vars(self).get("tops", {})  # Absent while an instance is being copied.
        if name not in tops:
            raise AttributeError(f"the net has no top named {name!r}")
        return tops[name]

    def __setattr__(self, name: str, top: _Node) -> None:
        self[name] = top

    def __delattr__(self, name: str) -> None:
        del self[name]

    def to_proto(self) -> caffe_pb2.NetParameter:
        """The net that computes every named top."""
        return _write_net(self.tops.values(), {top: name for name, top in self.tops.items()})


def to_proto(*tops: _Node) -> caffe_pb2.NetParameter:
    """The net that computes `tops`. Blobs and layers are named by type: ReLU1, ReLU2."""
    return _write_net(tops, {})


def assign_proto(proto: Message, name: str, val: Any) -> None:
    """Set a field. A dict stands for a message; a repeated field takes one value or several."""
    several = isinstance(val, Iterable) and not isinstance(val, str | bytes | Mapping)
    if several and isinstance(proto, caffe_pb2.PoolingParameter):
        name = _POOLING_LISTS.get(name, name)
    added = plugin_field(proto, name)
    extensions: Any = proto.Extensions if added else None
    field = extensions[added] if added else getattr(proto, name)
    if hasattr(field, "extend"):
        for item in val if several else [val]:
            if isinstance(item, Mapping):
                _assign_all(field.add(), item)
            else:
                field.append(item)
    elif isinstance(val, Mapping):
        _assign_all(field, val)
    elif added:
        extensions[added] = val
    else:
        setattr(proto, name, val)


def _assign_all(message: Message, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        assign_proto(message, name, value)


def _assign_setting(layer: caffe_pb2.LayerParameter, kind: str, name: str, value: Any) -> None:
    """A setting goes to the message of the layer's type if that has it, else to the layer."""
    own = [getattr(layer, _SETTINGS_FIELD[kind])] if kind in _SETTINGS_FIELD else []
    for message in (*own, layer):
        if name in message.DESCRIPTOR.fields_by_name or plugin_field(message, name):
            assign_proto(message, name, value)
            return
    raise AttributeError(f"a {kind} layer has no setting named {name!r}")


def _in_order(nodes: Iterable[_Node]) -> Iterator[Function]:
    """Each layer behind `nodes` once, after those it reads. Depth is not limited by recursion."""
    done: set[Function] = set()
    stack = [node.fn if isinstance(node, Top) else node for node in nodes][::-1]
    while stack:
        waiting = [top.fn for top in stack[-1].inputs if top.fn not in done]
        if waiting:
            stack += reversed(waiting)
        elif (layer := stack.pop()) not in done:
            done.add(layer)
            yield layer


def _write_net(nodes: Iterable[_Node], given_names: Mapping[_Node, str]) -> caffe_pb2.NetParameter:
    names = dict(given_names)
    counts: Counter[str] = Counter()
    blob_names: dict[Top, str] = {}

    def name_of(node: _Node, kind: str) -> str:
        if node not in names:
            counts[kind] += 1
            names[node] = f"{kind}{counts[kind]}"
        return names[node]

    net = caffe_pb2.NetParameter()
    for fn in _in_order(nodes):
        layer = net.layer.add(type=fn.type_name, bottom=[blob_names[top] for top in fn.inputs])
        if fn.in_place:
            layer.top.extend(layer.bottom)
        else:
            layer.top.extend(name_of(top, fn.type_name) for top in fn.tops)
        blob_names.update(zip(fn.tops, layer.top, strict=False))
        layer.name = name_of(fn.tops[0] if fn.tops else fn, fn.type_name)
        for name, value in fn.params.items():
            _assign_setting(layer, fn.type_name, name, value)
    return net


class Layers:
    """`layers.Type` is a function that records a layer of that type."""

    def __getattr__(self, type_name: str) -> Callable[..., Any]:
        def record(*bottoms: Top, **settings: Any) -> Any:
            fn = Function(type_name, bottoms, settings)
            return fn.tops[0] if fn.ntop == 1 else fn.tops or fn

        return record


class Parameters:
    """`params.Type.NAME` is an enum constant of that type's settings."""

    def __getattr__(self, type_name: str) -> Any:
        return getattr(caffe_pb2, f"{type_name}Parameter")


layers = Layers()
params = Parameters()
