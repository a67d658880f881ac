"""Pictures of nets. Every format but DOT text needs Graphviz's `dot` program."""

import pathlib

from ._graphviz import BLOB_COLOR, color_of, describe, pydot, quoted, render
from ._typing import Path
from .proto import caffe_pb2


def _runs_in(layer: caffe_pb2.LayerParameter, phase: int | None) -> bool:
    """Whether the layer's rules admit `phase`. Their levels and stages are not looked at."""
    if phase is None:
        return True
    if layer.include:
        return any(not rule.HasField("phase") or rule.phase == phase for rule in layer.include)
    return not any(rule.HasField("phase") and rule.phase == phase for rule in layer.exclude)


def _describe_rates(layer: caffe_pb2.LayerParameter) -> list[str]:
    rates = ", ".join(f"{spec.lr_mult:g}" for spec in layer.param)
    return [f"lr_mult: {rates}"] if rates else []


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
    graph = pydot.Dot(quoted(caffe_net.name or "Net"), graph_type="digraph", rankdir=rankdir)
    blob_nodes: dict[str, str] = {}

    def add_node(node: str, lines: list[str], shape: str, color: str) -> None:
        label = quoted(*lines)
        graph.add_node(pydot.Node(node, label=label, shape=shape, style="filled", fillcolor=color))

    def blob_node(name: str) -> str:
        if name not in blob_nodes:
            blob_nodes[name] = f"blob{len(blob_nodes)}"
            add_node(blob_nodes[name], [name], "ellipse", BLOB_COLOR)
        return blob_nodes[name]

    for position, layer in enumerate(caffe_net.layer):
        if not _runs_in(layer, phase):
            continue
        node = f"layer{position}"
        lines = describe(layer) + (_describe_rates(layer) if display_lrm else [])
        add_node(node, lines, "box", color_of(layer))
        for index, bottom in enumerate(layer.bottom):
            label = str(index) if label_edges and len(layer.bottom) > 1 else ""
            graph.add_edge(pydot.Edge(blob_node(bottom), node, label=quoted(label)))
        for top in layer.top:
            graph.add_edge(pydot.Edge(node, blob_node(top)))
    return graph


def draw_net(
    caffe_net: caffe_pb2.NetParameter,
    rankdir: str,
    ext: str = "png",
    phase: int | None = None,
    display_lrm: bool = False,
) -> bytes:
    """The picture of a net as the contents of a file of type `ext`."""
    return render(get_pydot_graph(caffe_net, rankdir, phase=phase, display_lrm=display_lrm), ext)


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
