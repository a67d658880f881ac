"""The picture that `caffe draw` makes."""

from collections.abc import Mapping, Sequence

from ._graphviz import BLOB_COLOR, color_of, describe, pydot, quoted
from .proto import caffe_pb2


def shape_graph(
    caffe_net: caffe_pb2.NetParameter, shapes: Mapping[str, Sequence[int]]
) -> pydot.Dot:
    """Layers as boxes, joined by arrows that show shapes.

    A layer that works in place on a result that nothing else has read joins that result's box.
    """
    graph = pydot.Dot(quoted(caffe_net.name or "Net"), graph_type="digraph", ranksep=0.25)
    graph.set_node_defaults(shape="box", style='"filled,rounded"', fontname="sans", fontsize=11)
    graph.set_edge_defaults(fontname="sans", fontsize=10, arrowsize=0.7)
    boxes: dict[str, tuple[list[str], str]] = {}
    writers: dict[str, str] = {}
    unread: dict[str, None] = {}

    def add_arrow(blob: str, node: str) -> None:
        shape = " x ".join(map(str, shapes[blob])) or "scalar"
        graph.add_edge(pydot.Edge(writers[blob], node, label=quoted(f"  {shape}")))
        unread.pop(blob, None)

    for position, layer in enumerate(caffe_net.layer):
        name, kind, *details = describe(layer)
        if len(layer.top) == 1 and layer.top == layer.bottom and layer.top[0] in unread:
            boxes[writers[layer.top[0]]][0].append(f"+ {name} {kind}")
            continue
        node = f"layer{position}"
        lines = [f"{name} {kind}", *([", ".join(details)] if details else [])]
        boxes[node] = lines, color_of(layer)
        for bottom in layer.bottom:
            add_arrow(bottom, node)
        writers.update(dict.fromkeys(layer.top, node))
        unread.update(dict.fromkeys(layer.top))
    for position, output in enumerate(list(unread)):
        boxes[f"output{position}"] = [output], BLOB_COLOR
        add_arrow(output, f"output{position}")
    for node, (lines, color) in boxes.items():
        graph.add_node(pydot.Node(node, label=quoted(*lines), fillcolor=color))
    return graph
