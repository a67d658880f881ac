"""ONNX Runtime computes from an exported net what the net computes."""

import pathlib
import re

import numpy as np
import onnx
import pytest

import caffe
from caffe.export import to_onnx
from checkout import ZOO, command, error_of, needs_zoo
from exported_nets import IMAGE, assert_agrees, load, session_of
from small_nets import draw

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


def test_a_crop_of_the_batch_fixes_it_also_in_a_net_that_computes_shapes():
    constant = "constant_param { shape { dim: 1 } value: 2 }"
    net = load(f"""{INPUT}
        layer {{ name: "two" type: "Constant" top: "two" {constant} }}
        layer {{ name: "twice" type: "Mul" bottom: "x" bottom: "two" top: "twice" }}
        layer {{ name: "y" type: "Crop" bottom: "twice" bottom: "x" top: "y"
                 crop_param {{ axis: 0 }} }}""")
    assert session_of(to_onnx(net).SerializeToString()).get_inputs()[0].shape == list(IMAGE)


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
