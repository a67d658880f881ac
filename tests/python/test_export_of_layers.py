"""ONNX Runtime computes from each exported layer of Caffe and its forks what the layer does."""

import onnx
import pytest

from caffe.export import to_onnx
from exported_nets import IMAGE, assert_agrees, load, session_of

VOLUME = (2, 2, 5, 6, 7)


def case(kind, settings="", *shapes, tops=1, name="", free_batch=True):
    """One layer, from the inputs x0, x1, ... to the tops y0, y1, ..."""
    shapes = shapes or [IMAGE]
    name = name or kind.lower()
    text = "".join(
        f'layer {{ name: "x{i}" type: "Input" top: "x{i}" '
        f"input_param {{ shape {{ dim: {list(shape)} }} }} }}\n"
        for i, shape in enumerate(shapes)
    )
    wires = [f'bottom: "x{i}"' for i in range(len(shapes))] + [f'top: "y{i}"' for i in range(tops)]
    block = f"{name}_param {{ {settings} }}" if settings else ""
    text += f'layer {{ name: "it" type: "{kind}" {" ".join(wires)} {block} }}\n'
    return pytest.param(text, free_batch, id=f"{kind} {settings}")


def conv(kind, settings, *shapes, **options):
    return case(kind, f"num_output: 4 {settings}", *shapes, name="convolution", **options)


CASES = [
    conv("Convolution", "kernel_size: 3 stride: 2 pad: 1 group: 2 dilation: 2"),
    conv("Convolution", "kernel_h: 1 kernel_w: 4 pad_w: 2 stride_h: 3 stride_w: 1 bias_term: 0"),
    conv("Convolution", "kernel_size: [1, 2, 3] pad: [0, 1, 0] stride: [2, 1, 1]", VOLUME),
    conv("Convolution", "kernel_size: 3", IMAGE, IMAGE, tops=2),
    conv(
        "Convolution", "kernel_size: 1 fuse_type: FUSED_CONV_RELU relu_param {negative_slope: .1}"
    ),
    conv("Convolution", "kernel_size: 1 fuse_type: FUSED_CONV_ELTWISE_RELU", IMAGE, IMAGE),
    conv("ConvolutionDepthwise", "kernel_size: 3 pad: 1"),
    conv("DepthwiseConvolution", "kernel_size: 3 group: 4 stride: 2"),
    conv("Deconvolution", "kernel_size: 4 stride: 2 pad: 1 group: 2"),
    conv("Deconvolution", "kernel_size: 2 stride: 3 dilation: 2", VOLUME),
    case("InnerProduct", "num_output: 3", name="inner_product"),
    case("InnerProduct", "num_output: 3 axis: -2 transpose: 1 bias_term: 0", name="inner_product"),
    *(
        case("Pooling", f"pool: {method} {window}", *shape)
        for method in ("MAX", "AVE")
        for window, *shape in [
            ["kernel_size: 3 stride: 2"],  # The last window overhangs.
            ["kernel_size: 3 stride: 2 pad: 1"],  # It overhangs the padding.
            ["kernel_size: 2 stride: 2 pad: 1"],  # It would start in the padding.
            ["kernel_size: 3 stride: 2 pad: 1 round_mode: FLOOR"],
            ["kernel_size: 2 stride: 2 ceil_mode: false"],
            ["kernel_h: 2 kernel_w: 5 stride_h: 1 stride_w: 4 pad_h: 0 pad_w: 2"],
            ["kernel_size: 8 stride: 3"],  # It is higher than the image.
            ["global_pooling: true"],
            ["kernel_size: 2 stride: 2 dilation: 3"],
            ["kernel_size: 1 kernel_size: 2 kernel_size: 3 stride: 2", VOLUME],
        ]
    ),
    case("Pooling", "kernel_size: 2 stride: 2", tops=2),
    case("LRN", "local_size: 3 alpha: 2 beta: 0.6 k: 1.5"),
    case("LRN", "local_size: 3 alpha: 2 k: 7 norm_region: WITHIN_CHANNEL"),
    case("LRN", "fuse_type: FUSED_POOL_MAX pooling_param { kernel_size: 3 stride: 2 }"),
    case("BatchNorm", "eps: 0.1", name="batch_norm"),
    case("BatchNorm", "", (2, 3)),
    case("BN", "eps: 0.1 frozen: true"),
    case("BN", "bn_mode: INFERENCE"),
    case("MVN", "eps: 0.1"),
    case("MVN", "across_channels: true normalize_variance: false"),
    case("Normalize", "across_spatial: false channel_shared: false eps: 0.1", name="norm"),
    case("Normalize"),
    case("Normalize", "normalize_type: 'L1'", name="normalize"),
    case("Normalize", "normalize_type: 'L2'", (2, 5), name="normalize"),
    case("Softmax"),
    case("Softmax", "axis: -2"),
    case("Scale", "bias_term: true axis: -3 num_axes: 2"),
    case("Scale", "num_axes: 0"),
    case("Scale", "axis: 0", IMAGE, (2, 4)),
    case("Scale", "axis: 0 bias_term: true", free_batch=False),
    case("Bias", "axis: 2", IMAGE, (7,), free_batch=False),
    case("Axpy", "", (2, 4, 1, 1), IMAGE, IMAGE),
    case("Eltwise", "coeff: [1, -2, 0.5]", IMAGE, IMAGE, IMAGE),
    case("Eltwise", "operation: PROD", IMAGE, IMAGE),
    case("Eltwise", "operation: MAX", IMAGE, IMAGE),
    *(case(kind) for kind in ("AbsVal", "BNLL", "PReLU", "ReLU", "ReLU6", "Sigmoid", "TanH")),
    case("ReLU", "negative_slope: 0.2"),
    case("ReLU6", "negative_slope: 0.2"),
    case("PReLU", "channel_shared: true"),
    case("ELU", "alpha: 0.5"),
    case("Clip", "min: -0.2 max: 0.3"),
    case("Swish", "beta: 2"),
    case("Exp", "base: 2 scale: 0.5 shift: -1"),
    case("Log", "base: 10 scale: 2 shift: 30"),
    case("Power", "power: 2 scale: -3 shift: 1"),
    case("Threshold", "threshold: 0.3"),
    case("Dropout"),
    case("Dropout", "dropout_ratio: 0.2 scale_train: false"),
    case("Reduction", "axis: 2 operation: ASUM coeff: 0.1"),
    case("Reduction", "operation: MEAN", free_batch=False),
    case("ArgMax", "axis: 1"),
    case("ArgMax", "axis: -1 top_k: 2 out_max_val: true"),
    case("ArgMax", "top_k: 3 out_max_val: true"),
    case("Concat", "", IMAGE, (2, 1, 7, 10)),
    case("Concat", "concat_dim: 0", IMAGE, IMAGE, free_batch=False),
    case("Slice", "axis: -1 slice_point: [1, 5]", tops=3),
    case("Split", tops=2),
    case("Flatten", "axis: 1 end_axis: 2"),
    case("Reshape", "shape { dim: [0, -1, 2] }"),
    case("Reshape", "shape { dim: [-1, 5] }", free_batch=False),
    case("Permute", "order: [0, 2]"),
    case("Permute", "order: [1, 0]", free_batch=False),
    case("ShuffleChannel", "group: 2", (2, 6, 2, 3), name="shuffle_channel"),
    case("Reverse", "axis: -2"),
    case("Flip", "flip_height: true"),
    case("CropCenter", "crop_size: [0, 1, 0, 2]", name="crop_center"),
    case("InnerProduct", "num_output: 3 normalize: true", name="inner_product"),
    case("Tile", "axis: 2 tiles: 3"),
    case("Crop", "offset: 2", IMAGE, (2, 1, 3, 4)),
    case("Crop", "axis: 1 offset: [1, 0, 6]", IMAGE, (2, 2, 3, 4)),
    case("MergeCrop", "", (2, 3, 4, 5), IMAGE),
    case("MergeCrop", "operation: ADD forward: [false, true]", (2, 4, 4, 5), IMAGE),
    case("Interp", "zoom_factor: 3"),
    case("Interp", "height: 4 width: 13 pad_beg: -1 pad_end: -2"),
    case("Upsample", "scale: 3"),
]


@pytest.mark.parametrize(("text", "free_batch"), CASES)
def test_layer(text, free_batch):
    net = load(text)
    model = to_onnx(net)
    onnx.checker.check_model(model, full_check=True)
    session = session_of(model.SerializeToString())
    assert [item.name for item in session.get_outputs()] == net.outputs
    assert_agrees(session, net, spread=8)
    assert (session.get_inputs()[0].shape[0] == "batch") == free_batch
    if free_batch:
        for name in net.inputs:
            net.blobs[name].reshape(3, *net.blobs[name].shape[1:])
        assert_agrees(session, net, spread=8)
