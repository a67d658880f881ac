"""What the pictures of nets share: labels, colours and rendering."""

from ._extras import needs_extra
from .proto import caffe_pb2

with needs_extra("draw", "drawing a net"):
    import pydot as pydot

_DOT_FORMATS = ("raw", "dot", "gv")
# Graphviz reads HTML's entities in any label, and an SVG file cannot hold control characters.
_ESCAPES = str.maketrans(
    {chr(code): "\\" + repr(chr(code))[1:-1] for code in range(ord(" "))}
    | {"\\": "\\\\", '"': '\\"', "&": "&amp;"}
)
BLOB_COLOR = "#eeeeee"
_OTHER_LAYER_COLOR = "#a6cee3"
_LAYER_COLORS = {
    "Convolution": "#fb9a99",
    "Deconvolution": "#fb9a99",
    "InnerProduct": "#cab2d6",
    "Pooling": "#fdbf6f",
    **dict.fromkeys(("Interp", "MergeCrop", "Upsample"), "#b2df8a"),
}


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


def describe(layer: caffe_pb2.LayerParameter) -> list[str]:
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


def quoted(*lines: str) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


def render(graph: pydot.Dot, ext: str) -> bytes:
    picture = graph.to_string() if ext in _DOT_FORMATS else graph.create(format=ext)
    return picture.encode() if isinstance(picture, str) else picture


def color_of(layer: caffe_pb2.LayerParameter) -> str:
    return _LAYER_COLORS.get(layer.type, _OTHER_LAYER_COLOR)
