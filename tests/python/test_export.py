"""ONNX Runtime computes from an exported net what the net computes."""

import pathlib
import re

import numpy as np
import onnx
import onnxruntime
import pytest

import caffe
from caffe.export import to_onnx
from checkout import ZOO, command, error_of, needs_zoo
from random_weights import randomize
from small_nets import draw

IMAGE = (2, 4, 7, 10)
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


def typed(kind, settings, name, *inputs, tops=1):
    """As `case`, but an input may be a list of integers or bools, which a Constant gives."""
    text = ""
    for i, given in enumerate(inputs):
        if isinstance(given, tuple):
            source = f'"Input" input_param {{ shape {{ dim: {list(given)} }} }}'
        else:
            values = np.array(given)
            source = f""""Constant" constant_param {{ shape {{ dim: {list(values.shape)} }}
                type: {"BOOL" if values.dtype == bool else "INT64"}
                int_value: {values.astype(int).ravel().tolist()} }}"""
        text += f'layer {{ name: "x{i}" top: "x{i}" type: {source} }}\n'
    wires = [f'bottom: "x{i}"' for i in range(len(inputs))] + [f'top: "y{i}"' for i in range(tops)]
    block = f"{name}_param {{ {settings} }}" if settings else ""
    text += f'layer {{ name: "it" type: "{kind}" {" ".join(wires)} {block} }}\n'
    return pytest.param(text, id=f"{kind} {settings}")


ROWS, TOKENS, STEPS = (3, 4), (2, 5, 8), (5, 2, 3)
SEEN = [[True, False, True, True, False]] * 4 + [[False] * 5]

# The layers that imported models are made of.
OPERATOR_CASES = [
    *(typed(kind, "", "", IMAGE, (7, 1)) for kind in ("Add", "Min", "Mod", "FMod", "Less")),
    *(
        typed(kind, "", "", IMAGE)
        for kind in ("Erf", "HardSwish", "Mish", "Round", "GELU", "Expm1")
    ),
    typed("Sub", "first: 2", "operand", ROWS),
    typed("Pow", "second: 2", "operand", ROWS),
    typed("Where", "", "", [True, False, False, True], ROWS, (3, 1)),
    typed("If", "", "", (2,), ROWS, False),
    typed("Cast", "type: INT32", "cast", ROWS),
    typed("GELU", "approximate: true", "gelu", ROWS),
    typed("HardSigmoid", "alpha: 0.3 beta: 0.1", "hard_sigmoid", ROWS),
    typed("LogSoftmax", "axis: 2", "softmax", IMAGE),
    typed("StochasticDepth", "dropout_ratio: 0.3", "dropout", ROWS),
    typed("LayerNorm", "axis: 2 eps: 0.1", "layer_norm", IMAGE),
    typed("LayerNorm", "scale_term: false", "layer_norm", IMAGE),
    typed("RMSNorm", "", "", TOKENS),
    typed("GroupNorm", "group: 2", "group_norm", IMAGE),
    typed("InstanceNorm", "", "", IMAGE),
    typed("InstanceNorm", "affine: false", "group_norm", IMAGE),
    typed("MatMul", "transpose_b: true", "matmul", TOKENS, (3, 8)),
    typed("Einsum", "equation: 'bij,bkj->bik'", "einsum", TOKENS, TOKENS),
    typed("Attention", "causal: true scale: 0.1", "attention", TOKENS, TOKENS, TOKENS),
    typed("Attention", "num_heads: 4", "attention", TOKENS, (2, 5, 4), (2, 5, 6), SEEN),
    typed("Attention", "", "", (1, 4, 3, 2), (1, 2, 5, 2), (1, 2, 5, 3), (3, 5)),
    typed("LSTM", "num_output: 2 direction: BIDIRECTIONAL", "recurrent", STEPS, tops=3),
    typed("GRU", "num_output: 4 linear_before_reset: true", "recurrent", STEPS, (1, 2, 4), tops=2),
    typed("GRU", "num_output: 2 sequence_lengths: true", "recurrent", STEPS, [5, 2]),
    typed("RNN", "num_output: 2 direction: REVERSE activation: RELU", "recurrent", STEPS),
    typed("Reduce", "operation: LOG_SUM_EXP axis: [1, -1] keep_axes: false", "reduce", IMAGE),
    typed("Reduce", "operation: L2", "reduce", IMAGE, [2]),
    typed("Reduce", "operation: ARG_MIN axis: 1", "reduce", IMAGE),
    typed("TopK", "k: 2 largest: false", "top_k", IMAGE, tops=2),
    typed("CumSum", "axis: 1 exclusive: true reverse: true", "cum_sum", ROWS),
    typed("Shape", "start: 1 end: -1", "shape", IMAGE),
    typed("Reshape", "", "", IMAGE, [0, -1, 5]),
    typed("Tile", "", "", ROWS, [2, 3]),
    typed("Expand", "dim: [2, 1, 4]", "expand", (3, 1)),
    typed("Squeeze", "", "", (3, 1, 2)),
    typed("Unsqueeze", "axis: [0, -1]", "squeeze", ROWS),
    typed("StridedSlice", "start: -2 axis: 3 step: -3", "strided_slice", IMAGE, [0]),
    typed("Pad", "pad: [1, -1, 2, 0] value: 3", "pad", ROWS),
    typed("Pad", "pad: [2, 1] axis: 3 mode: REFLECT", "pad", IMAGE),
    typed("Resize", "scale: [2, 1.5] mode: LINEAR", "resize", IMAGE),
    typed("Resize", "mode: CUBIC coordinates: ALIGN_CORNERS", "resize", IMAGE, [5, 13]),
    typed("GridSample", "outside: BORDER", "grid_sample", IMAGE, (2, 3, 3, 2)),
    typed("DepthToSpace", "mode: CRD", "depth_to_space", (1, 8, 2, 3)),
    typed("SpaceToDepth", "mode: CRD", "depth_to_space", (1, 3, 4, 6)),
    typed("Gather", "axis: 1", "gather", IMAGE, [[3, -1], [0, 0]]),
    typed("GatherND", "", "", IMAGE, [[1, 2], [0, 3]]),
    typed("ScatterElements", "axis: 1 reduction: ADD", "scatter", ROWS, [[1, 1]] * 3, (3, 2)),
    typed("NonMaxSuppression", "max_boxes: 3", "non_max_suppression", (1, 9, 4), (1, 2, 9)),
    typed(
        "Convolution",
        "num_output: 2 kernel_size: 3 bias_term: false",
        "convolution",
        IMAGE,
        (2, 4, 3, 3),
    ),
    typed("Convolution", "num_output: 2 kernel_size: 3 pad_end: [2, 1]", "convolution", IMAGE),
    typed(
        "Convolution",
        "num_output: 2 kernel_size: 3 stride: 2 pad_mode: SAME_LOWER",
        "convolution",
        IMAGE,
    ),
    typed(
        "Deconvolution",
        "num_output: 2 kernel_size: 3 stride: 2 output_pad: 1",
        "convolution",
        IMAGE,
    ),
    typed(
        "Pooling", "pool: AVE kernel_size: 3 stride: 2 pad: 1 count_pad: false", "pooling", IMAGE
    ),
    typed("Pooling", "pool: AVE kernel_size: 3 stride: 3 pad_end: 1", "pooling", IMAGE),
    typed("Pooling", "kernel_size: 2 stride: 2 pad_mode: SAME_UPPER", "pooling", IMAGE),
]


def load(text):
    pathlib.Path("net.prototxt").write_text(text)
    net = caffe.Net("net.prototxt", caffe.TEST)
    randomize(net)
    return net


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def assert_agrees(session, net, spread=1):
    """Within 1e-4, of the largest value where that exceeds 1."""
    inputs = {
        item.name: spread * draw(*net.blobs[item.name].shape) for item in session.get_inputs()
    }
    for name, values in inputs.items():
        net.blobs[name].data[...] = values
    names = [item.name for item in session.get_outputs()]
    expected = net.forward(names)
    for name, found in zip(names, session.run(names, inputs), strict=True):
        tolerance = 1e-4 * max(1, abs(expected[name]).max())
        found = found.astype(np.float32)  # As blobs hold integers and bools.
        np.testing.assert_allclose(found, expected[name], 0, tolerance, False, strict=True)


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


@pytest.mark.parametrize("text", OPERATOR_CASES)
def test_operator(text):
    net = load(text)
    model = to_onnx(net)
    onnx.checker.check_model(model, full_check=True)
    assert_agrees(session_of(model.SerializeToString()), net, spread=3)


INPUT = f'input: "x" input_shape {{ dim: {list(IMAGE)} }}'


@pytest.mark.parametrize(
    "layers",
    [
        """layer { name: "p" type: "Pooling" bottom: "x" top: "p" top: "mask"
                   pooling_param { kernel_size: 2 stride: 2 } }
           layer { name: "y" type: "Upsample" bottom: "p" bottom: "mask" top: "y"
                   upsample_param { scale: 2 pad_out_h: true } }""",
        """layer { name: "t" type: "Threshold" bottom: "x" top: "ties" }
           layer { name: "y" type: "ArgMax" bottom: "ties" top: "y" argmax_param { axis: 1 } }""",
    ],
    ids=["unpooling", "ties"],
)
def test_two_layers(layers):
    net = load(INPUT + layers)
    assert_agrees(session_of(to_onnx(net).SerializeToString()), net)


def layer(kind, settings="", bottom="y", top="y"):
    name = f"{kind} {top} {settings}"
    return f'layer {{ name: "{name}" type: "{kind}" bottom: "{bottom}" top: "{top}" {settings} }}'


def window(kind, settings=""):
    return layer(kind, f"convolution_param {{ num_output: 6 kernel_size: 3 {settings} }}", "x")


def dense(settings=""):
    return layer("InnerProduct", f"inner_product_param {{ num_output: 6 {settings} }}", "x")


NORM = layer("BatchNorm") + layer("Scale", "scale_param { bias_term: true }")


@pytest.mark.parametrize(
    ("layers", "nodes"),
    [
        (window("Convolution", "bias_term: false") + NORM, "Conv"),
        (window("Convolution", "group: 2") + NORM + layer("ReLU"), "Conv Relu"),
        (window("Deconvolution", "group: 2") + NORM, "ConvTranspose"),
        (window("Convolution") + layer("BN", "bn_param { frozen: true }"), "Conv"),
        (dense() + NORM, "Reshape Gemm"),
        (dense("transpose: true bias_term: false") + NORM, "Reshape Gemm"),
        (layer("ReLU", bottom="x") + NORM, "Relu BatchNormalization"),
        (window("Convolution") + layer("Scale", "scale_param { axis: 3 }"), "Conv Mul"),
        (
            window("Convolution") + layer("BatchNorm", top="a") + layer("TanH", top="b"),
            "Conv BatchNormalization Tanh",
        ),
    ],
    ids=range(9),
)
def test_batch_norm_is_folded_where_nothing_else_needs_its_input(layers, nodes):
    net = load(INPUT + layers)
    model = to_onnx(net)
    assert [
        node.op_type for node in model.graph.node if node.op_type != "Identity"
    ] == nodes.split()
    assert_agrees(session_of(model.SerializeToString()), net)


def detector(settings, sets=1):
    """Three classes and 48 priors, whose offsets and scores are inputs."""
    return load(f"""
        input: "offsets" input_shape {{ dim: [2, {48 * 4 * sets}] }}
        input: "scores" input_shape {{ dim: [2, {48 * 3}] }}
        input: "image" input_shape {{ dim: [2, 1, 4, 6] }}
        layer {{ name: "priors" type: "PriorBox" bottom: "image" bottom: "image" top: "priors"
                 prior_box_param {{ min_size: 2 max_size: 4 variance: [0.1, 0.1, 0.2, 0.2] }} }}
        layer {{ name: "found" type: "DetectionOutput" top: "found"
                 bottom: "offsets" bottom: "scores" bottom: "priors" bottom: "image"
                 detection_output_param {{ num_classes: 3 {settings} }} }}""")


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "code_type: CENTER_SIZE keep_top_k: 9 confidence_threshold: 0.2 clip: true",
        "code_type: CORNER_SIZE background_label_id: -1 nms_param { top_k: 7 nms_threshold: 0.1 }",
        "share_location: false background_label_id: 1 keep_top_k: 20",
        "variance_encoded_in_target: true",  # Which inverts some boxes.
        "code_type: CENTER_SIZE normalized_bbox: false clip: true nms_param { nms_threshold: 0.6 }",
        "confidence_threshold: 100",
    ],
)
def test_detections_are_decoded_and_suppressed(settings):
    net = detector(settings, sets=3 if "share_location" in settings else 1)
    model = to_onnx(net)
    onnx.checker.check_model(model, full_check=True)
    session = session_of(model.SerializeToString())
    for batch in (2, 3):
        for name in net.inputs:
            net.blobs[name].reshape(batch, *net.blobs[name].shape[1:])
        assert_agrees(session, net)


def test_an_input_that_is_changed_in_place_keeps_its_name():
    net = load(INPUT + 'layer { name: "r" type: "ReLU" bottom: "x" top: "x" }')
    x = draw(*IMAGE)
    (found,) = session_of(to_onnx(net).SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(found, np.maximum(x, 0))


def test_memory_data_becomes_an_input_without_its_unused_labels():
    net = load("""layer { name: "m" type: "MemoryData" top: "x" top: "label"
                          memory_data_param { batch_size: 2 channels: 4 height: 7 width: 10 } }
                  layer { name: "y" type: "AbsVal" bottom: "x" top: "y" }""")
    x = draw(*IMAGE)
    (found,) = session_of(to_onnx(net).SerializeToString()).run(None, {"x": x})
    np.testing.assert_array_equal(found, abs(x))


# Each net's input is cut to this height and width, where its layers allow that.
ZOO_NETS = {
    "alexnet/deploy": None,
    "cifar10/cifar10_full": None,
    "colorization/deploy_nodist": 32,
    "densenet121/deploy_densenet121": 64,
    "fcn8s/deploy": 16,
    "googlenet/deploy": None,
    "hed/deploy": 32,
    "inception_v3/deploy_inception-v3": None,
    "legacy_v0/lenet": None,
    "mobilenet/mobilenet_deploy": 64,
    "mobilenet/mobilenet_v2_deploy": 64,
    "mobilenet_ssd/MobileNetSSD_deploy": 96,
    "mobilenetv2_ssdlite/deploy": 96,
    "mtcnn/det1": 31,
    "open_nsfw/deploy": None,
    "res10_ssd_face/deploy": None,
    "resnet10_preact/deploy": 64,
    "resnet50/ResNet-50-deploy": None,
    "se_resnet50/SE-ResNet-50": None,
    "shufflenet_v2/shufflenet_v2_x0.5": None,
    "sphereface/sphereface_deploy": None,
    "squeezenet_v1.1/deploy": 67,
    "waifu2x/scale2.0x_model": 32,
    "wechat_qr_detect/detect": 96,
    "wechat_qr_sr/sr": 32,
    "xception_dw/deploy_xception-dw": 107,
}


@needs_zoo
@pytest.mark.parametrize(("name", "side"), ZOO_NETS.items())
def test_zoo_net(name, side):
    # Without the final Softmax, whose small outputs would hide differences.
    text = (ZOO / f"{name}.prototxt").read_text()
    text = re.sub(r"softmax_param *\{[^}]*\}", "", text)
    net = load(re.sub(r'type: *"Softmax"', 'type: "Power"', text))
    if (ZOO / f"{name}.caffemodel").exists():
        net.copy_from(ZOO / f"{name}.caffemodel")
    if net.inputs:
        data = net.blobs[net.inputs[0]]
        data.reshape(1, data.channels, side or data.height, side or data.width)
    # With random weights, a detector's boxes tie within rounding.
    assert_agrees(session_of(to_onnx(net, decode=False).SerializeToString()), net)


def export(*flags):
    return ["export", "-model", "net.prototxt", "-weights", "net.caffemodel", *flags]


@needs_zoo
def test_the_command_exports_a_detectors_heads_at_another_size():
    for extension in ("prototxt", "caffemodel"):
        pathlib.Path(f"net.{extension}").symlink_to(ZOO / f"wechat_qr_detect/detect.{extension}")
    command(*export("-output", "net.onnx", "-shape", "1,64,96", "-nodecode"))
    session = session_of("net.onnx")
    assert session.get_inputs()[0].shape == ["batch", 1, 64, 96]
    assert len(session.get_outputs()) == 3
    net = caffe.Net("net.prototxt", caffe.TEST, weights="net.caffemodel")
    net.blobs["data"].reshape(1, 1, 64, 96)
    assert_agrees(session, net)
    command(*export("-output", "net.onnx", "-shape", "1,64,96"))
    assert [item.name for item in session_of("net.onnx").get_outputs()] == net.outputs


def test_an_imported_model_keeps_its_types_and_its_free_extents():
    source = """<ir_version: 8, opset_import: ["": 17]>
        g (int64[n, length] ids) => (float[n, a, 2] y, int64[2] size)
        <float[3, 4] table = {1, 2, 3, 4, 5, 7, 6, 8, 0, -1, -2, 9}, int64[3] halves = {0, -1, 2}> {
            rows = Gather(table, ids)
            pairs = Reshape(rows, halves)
            y = Softmax(pairs)
            size = Shape(ids)
        }"""
    onnx.save(onnx.parser.parse_model(source), "first.onnx")
    command("export", "-model", "first.onnx", "-output", "second.onnx")
    for ids in ([[2, 0, 1]], [[1], [2]]):
        feed = {"ids": np.array(ids)}
        first, second = (
            session_of(f"{n}.onnx").run(["y", "size"], feed) for n in ("first", "second")
        )
        for expected, found in zip(first, second, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-6, strict=True)


def test_the_command_names_every_layer_that_it_cannot_express():
    layers = """
        layer { name: "a" type: "Pooling" bottom: "x" top: "a"
                pooling_param { pool: STOCHASTIC kernel_size: 2 } }
        layer { name: "fine" type: "Scale" bottom: "a" top: "a" }
        layer { name: "b" type: "SPP" bottom: "a" top: "b" spp_param { pyramid_height: 1 } }
        layer { name: "c" type: "BatchNorm" bottom: "b" top: "c"
                batch_norm_param { use_global_stats: false } }"""
    load(INPUT + layers).save("net.caffemodel")
    message = error_of(*export("-output", "net.onnx"))
    assert re.findall(r'layer "(\w+)"', message) == ["a", "b", "c"]
    assert not pathlib.Path("net.onnx").exists()
    assert "must end in one of .onnx" in error_of(*export("-output", "net.pb"))
