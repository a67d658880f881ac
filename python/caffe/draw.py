"""Pictures of nets. Every format but DOT text needs Graphviz's `dot` program."""

import pathlib
from collections.abc import Mapping, Sequence

from ._extras import needs_extra
from ._typing import Path
from .proto import caffe_pb2

with needs_extra("draw", "drawing a net"):
    import pydot

_DOT_FORMATS = ("raw", "dot", "gv")
# Graphviz reads HTML's entities in any label, and an SVG file cannot hold control characters.
_ESCAPES = str.maketrans(
    {chr(code): "\\" + repr(chr(code))[1:-1] for code in range(ord(" "))}
    | {"\\": "\\\\", '"': '\\"', "&": "&amp;"}
)
_BLOB_COLOR = "#eeeeee"
_OTHER_LAYER_COLOR = "#a6cee3"
_LAYER_COLORS = {
    "Convolution": "#fb9a99",
    "Deconvolution": "#fb9a99",
    "InnerProduct": "#cab2d6",
    "Pooling": "#fdbf6f",
    **dict.fromkeys(("Interp", "MergeCrop", "Upsample"), "#b2df8a"),
}


def _runs_in(layer: caffe_pb2.LayerParameter, phase: int | None) -> bool:
    """Whether the layer's rules admit `phase`. Their levels and stages are not looked at."""
    if phase is None:
        return True
    if layer.include:
        return any(not rule.HasField("phase") or rule.phase == phase for rule in layer.include)
    return not any(rule.HasField("phase") and rule.phase == phase for rule in layer.exclude)


def _describe_window(
    settings: caffe_pb2.ConvolutionParameter | caffe_pb2.PoolingParameter,
) -> list[str]:
    """A line for each stated field of a window's geometry."""
    lines = []
    for field, value in settings.ListFields():
        if field.name.startswith(("kernel", "stride", "pad", "dilation", "group", "global")):
            text = str(value) if isinstance(value, int) else "x".join(map(str, value))
            lines.append(f"{field.name.removesuffix('s')}: {text}")
    return lines


def _describe(layer: caffe_pb2.LayerParameter) -> list[str]:
    lines = [layer.name, f"({layer.type})"]
    if layer.HasField("convolution_param"):
        lines.append(f"num_output: {layer.convolution_param.num_output}")
        lines += _describe_window(layer.convolution_param)
    if layer.HasField("inner_product_param"):
        lines.append(f"num_output: {layer.inner_product_param.num_output}")
    if layer.HasField("pooling_param"):
        method = caffe_pb2.PoolingParameter.PoolMethod.Name(layer.pooling_param.pool)
        lines += [f"pool: {method}", *_describe_window(layer.pooling_param)]
    if layer.type == "MergeCrop":
        lines.append(caffe_pb2.MergeCropParameter.MergeOp.Name(layer.mergecrop_param.operation))
    return lines


def _describe_rates(layer: caffe_pb2.LayerParameter) -> list[str]:
    rates = ", ".join(f"{spec.lr_mult:g}" for spec in layer.param)
    return [f"lr_mult: {rates}"] if rates else []


def _quoted(*lines: str) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


def get_pydot_graph(
    caffe_net: caffe_pb2.NetParameter,
    rankdir: str,
    label_edges: bool = True,
    phase: int | None = None,
    display_lrm: bool = False,
) -> pydot.Dot:
    """The graph of a net's layers and blobs; with `phase`, only of that phase's layers.

    `rankdir` is the direction of flow: LR, RL, TB or BT. `label_edges` numbers the bottoms of
    layers that have several. `display_lrm` adds the `lr_mult` of each `param` block.
    """
    if caffe_net.layers:
        raise ValueError('the net has old-style "layers": run upgrade_net_proto_text on it first')
    graph = pydot.Dot(_quoted(caffe_net.name or "Net"), graph_type="digraph", rankdir=rankdir)
    blob_nodes: dict[str, str] = {}

    def add_node(node: str, lines: list[str], shape: str, color: str) -> None:
        label = _quoted(*lines)
        graph.add_node(pydot.Node(node, label=label, shape=shape, style="filled", fillcolor=color))

    def blob_node(name: str) -> str:
        if name not in blob_nodes:
            blob_nodes[name] = f"blob{len(blob_nodes)}"
            add_node(blob_nodes[name], [name], "ellipse", _BLOB_COLOR)
        return blob_nodes[name]

    for position, layer in enumerate(caffe_net.layer):
        if not _runs_in(layer, phase):
            continue
        node = f"layer{position}"
        lines = _describe(layer) + (_describe_rates(layer) if display_lrm else [])
        add_node(node, lines, "box", _LAYER_COLORS.get(layer.type, _OTHER_LAYER_COLOR))
        for index, bottom in enumerate(layer.bottom):
            label = str(index) if label_edges and len(layer.bottom) > 1 else ""
            graph.add_edge(pydot.Edge(blob_node(bottom), node, label=_quoted(label)))
        for top in layer.top:
            graph.add_edge(pydot.Edge(node, blob_node(top)))
    return graph


def _get_shape_graph(
    caffe_net: caffe_pb2.NetParameter, shapes: Mapping[str, Sequence[int]]
) -> pydot.Dot:
    """Layers as boxes, joined by arrows that show shapes.

    A layer that works in place on a result that nothing else has read joins that result's box.
    """
    graph = pydot.Dot(_quoted(caffe_net.name or "Net"), graph_type="digraph", ranksep=0.25)
    graph.set_node_defaults(shape="box", style='"filled,rounded"', fontname="sans", fontsize=11)
    graph.set_edge_defaults(fontname="sans", fontsize=10, arrowsize=0.7)
    boxes: dict[str, tuple[list[str], str]] = {}
    writers: dict[str, str] = {}
    unread: dict[str, None] = {}

    def add_arrow(blob: str, node: str) -> None:
        shape = " x ".join(map(str, shapes[blob])) or "scalar"
        graph.add_edge(pydot.Edge(writers[blob], node, label=_quoted(f"  {shape}")))
        unread.pop(blob, None)

    for position, layer in enumerate(caffe_net.layer):
        name, kind, *details = _describe(layer)
        if len(layer.top) == 1 and layer.top == layer.bottom and layer.top[0] in unread:
            boxes[writers[layer.top[0]]][0].append(f"+ {name} {kind}")
            continue
        node = f"layer{position}"
        lines = [f"{name} {kind}", *([", ".join(details)] if details else [])]
        boxes[node] = lines, _LAYER_COLORS.get(layer.type, _OTHER_LAYER_COLOR)
        for bottom in layer.bottom:
            add_arrow(bottom, node)
        writers.update(dict.fromkeys(layer.top, node))
        unread.update(dict.fromkeys(layer.top))
    for position, output in enumerate(list(unread)):
        boxes[f"output{position}"] = [output], _BLOB_COLOR
        add_arrow(output, f"output{position}")
    for node, (lines, color) in boxes.items():
        graph.add_node(pydot.Node(node, label=_quoted(*lines), fillcolor=color))
    return graph


def _render(graph: pydot.Dot, ext: str) -> bytes:
    picture = graph.to_string() if ext in _DOT_FORMATS else graph.create(format=ext)
    return picture.encode() if isinstance(picture, str) else picture


def draw_net(
    caffe_net: caffe_pb2.NetParameter,
    rankdir: str,
    ext: str = "png",
    phase: int | None = None,
    display_lrm: bool = False,
) -> bytes:
    """The picture of a net as the contents of a file of type `ext`."""
    return _render(get_pydot_graph(caffe_net, rankdir, phase=phase, display_lrm=display_lrm), ext)


def draw_net_to_file(
    caffe_net: caffe_pb2.NetParameter,
    filename: Path,
    rankdir: str = "LR",
    phase: int | None = None,
    display_lrm: bool = False,
) -> None:
    """Write the picture of a net in the format that the file's extension names."""
    path = pathlib.Path(filename)
    path.write_bytes(draw_net(caffe_net, rankdir, path.suffix.lstrip("."), phase, display_lrm))
