"""Files written for forks of Caffe, or for OpenCV's importer, give the numbers of their homes."""

import numpy as np
import pytest

import caffe
from caffe import coord_map
from caffe import layers as L
from checkout import ZOO, command, needs_zoo
from net_text import layer, net_of, output_of, source, write_file
from small_nets import assert_close, draw

ONES = "weight_filler { value: 1 }"


def convolution(bottom, top, settings, kind="Convolution", extra=""):
    settings = f"convolution_param {{ num_output: 1 bias_term: false {settings} }} {extra}"
    return layer(kind, bottom, top, settings)


def weights_of(*arrays):
    model = caffe.proto.caffe_pb2.NetParameter()
    model.layer.add(name="y").blobs.extend(caffe.io.array_to_blobproto(np.array(a)) for a in arrays)
    return write_file("weights.caffemodel", model.SerializeToString())


def scaled_norm(settings, top="y"):
    return layer("BatchNorm", "x", top, f"batch_norm_param {{ {settings} }}", name="y")


MEAN, VARIANCE, FACTOR, OFFSET = [1, 2], [4, 9], [2, 3], [10, 20]
FIVE_BLOBS = {
    "0.17": (MEAN, VARIANCE, [1], FACTOR, OFFSET),
    "0.16": (MEAN, VARIANCE, [0], FACTOR, OFFSET),
    "0.15": [np.reshape(a, (1, -1, 1, 1)) for a in (FACTOR, OFFSET, MEAN, VARIANCE, [0])],
}


@pytest.mark.parametrize(
    "settings", ["scale_bias: true", "scale_filler { value: 1 } engine: CUDNN"]
)
@pytest.mark.parametrize("release", FIVE_BLOBS)
def test_nvcaffe_batch_norm_has_a_factor_and_an_offset(release, settings):
    text = source("x", 1, 2, 1, 1) + scaled_norm(settings)
    net = net_of(text, weights_of(*FIVE_BLOBS[release]))
    x = np.full((1, 2, 1, 1), 5)
    assert_close(output_of(net, x=x).ravel(), [14, 23])
    net.save("again.caffemodel")
    assert_close(output_of(net_of(text, "again.caffemodel"), x=x).ravel(), [14, 23])


def test_nvcaffe_batch_norm_learns_its_factor_and_offset():
    norm = scaled_norm("eps: 0 scale_filler { value: 2 } bias_filler { value: 3 }")
    loss = layer("Reduction", "y", "loss", "reduction_param { operation: SUMSQ } loss_weight: 0.5")
    net = net_of(source("x", 2, 1) + norm + loss, phase=caffe.TRAIN)
    net.forward(x=np.float32([[0], [4]]))
    net.backward()
    assert_close(net.blobs["y"].data, [[1], [5]])
    assert_close([param.diff for param in net.params["y/scale_bias"]], [[4], [6]])


def test_five_blobs_do_not_load_into_a_plain_batch_norm():
    with pytest.raises(caffe.Error, match="has 3 parameters"):
        net_of(source("x", 1, 2, 1, 1) + scaled_norm(""), weights_of(*FIVE_BLOBS["0.17"]))


@pytest.mark.parametrize(
    ("of_net", "of_layer", "of_convolution"),
    [
        ("default_forward_type: FLOAT16 default_forward_math: FLOAT", "", ""),
        ("global_grad_scale: 100", "backward_type: FLOAT16", "cudnn_convolution_algo_seeker: GET"),
        ('engine: "MKLDNN"', 'engine: "MKLDNN"', "engine: MKL2017"),
        ("mem_param { optimize_train: true }", "", 'conv_algos_override: "1,1,1"'),
    ],
)
def test_hints_leave_the_result_alone(of_net, of_layer, of_convolution):
    settings = f"kernel_size: 1 weight_filler {{ value: 2 }} {of_convolution}"
    text = f"{of_net} " + source("x", 1, 1, 1, 1) + convolution("x", "y", settings, extra=of_layer)
    assert output_of(net_of(text), x=[[[[3]]]]) == 6


@pytest.mark.parametrize(("ratio", "top"), [(0.5, "y"), (0.2, "a")])
def test_segnet_dropout_draws_in_phase_test(ratio, top):
    settings = f"dropout_param {{ dropout_ratio: {ratio} sample_weights_test: true }}"
    copy = layer("Power", "x", top, name="copy")
    net = net_of(source("x", 1, 4000) + copy + layer("Dropout", top, "y", settings))
    net.keep_only()
    first, second = (output_of(net, x=np.ones((1, 4000))) for _ in range(2))
    assert abs((first == 0).mean() - ratio) < 0.05
    assert_close(first.max(), 1 / (1 - ratio))
    assert (first != second).any()


@pytest.mark.parametrize(("holes", "sums"), [("hole: 2", [[16]]), ("hole_h: 2", [[14, 18]])])
@pytest.mark.parametrize("start", ['layer { type: "Convolution"', "layers { type: CONVOLUTION"])
def test_deeplab_holes_are_dilation(start, holes, sums):
    net = net_of(
        f'input: "x" input_dim: [1, 1, 3, 3] {start} name: "y" bottom: "x" top: "y" '
        f"convolution_param {{ num_output: 1 kernel_size: 2 {ONES} {holes} }} }}"
    )
    assert_close(output_of(net, x=np.arange(9).reshape(1, 1, 3, 3)), [[sums]])


def test_holes_beside_dilation_are_refused():
    with pytest.raises(caffe.Error, match="other names for dilation"):
        net_of(
            source("x", 1, 1, 3, 3) + convolution("x", "y", "kernel_size: 1 hole: 2 dilation: 3")
        )


def test_deeplab_interp_in_the_old_syntax():
    net = net_of(
        'input: "x" input_dim: [1, 1, 1, 2] '
        'layers { name: "y" type: INTERP bottom: "x" top: "y" interp_param { zoom_factor: 2 } }'
    )
    assert_close(output_of(net, x=[[[[1, 3]]]]), [[[[1, 2, 3]]]])


PADDED = convolution("x", "wide", "kernel_size: 1 pad_h: 4 pad_w: 2 weight_filler { value: 1 }")
POOLED_AND_SPREAD = (
    convolution("x", "a", "kernel_size: 1 pad: 4 weight_filler { value: 1 }")
    + layer("ReLU", "a", "a", name="relu")
    + layer("Pooling", "a", "b", "pooling_param { kernel_size: 2 stride: 2 }")
    + convolution(
        "b", "wide", 'kernel_size: 4 stride: 2 weight_filler { type: "bilinear" }', "Deconvolution"
    )
)


def centre_after_crop(layers, settings=""):
    """Of a square whose own centre is (4.5, 6.5)."""
    net = net_of(source("x", 1, 1, 16, 16) + layers + layer("Crop", "wide x", "y", settings))
    x = np.zeros((1, 1, 16, 16))
    x[..., 4:6, 6:8] = 1
    y = output_of(net, x=x)[0, 0]
    return (np.indices(y.shape) * y).sum(axis=(1, 2)) / y.sum()


@pytest.mark.parametrize("layers", [PADDED, POOLED_AND_SPREAD], ids=["padded", "pooled"])
def test_a_crop_without_settings_lines_its_bottoms_up(layers):
    assert_close(centre_after_crop(layers), [4.5, 6.5])


@pytest.mark.parametrize(("settings", "warns"), [("offset: 0", False), ("axis: 2", True)])
def test_a_crop_with_settings_is_bvlcs(settings, warns):
    assert_close(centre_after_crop(PADDED, f"crop_param {{ {settings} }}"), [8.5, 8.5])
    assert ("offset: [4, 2]" in command("summary", "-model", "net.prototxt").stderr) == warns


def test_positions_are_followed_through_a_crop_without_settings():
    x = L.Input()
    cropped = L.Crop(L.Convolution(x, kernel_size=3, pad=4), x)
    assert coord_map.coord_map_from_to(cropped, x)[1:] == (1, 0)


@needs_zoo
def test_hed_gets_the_offsets_of_its_own_fork():
    printed = command("summary", "-model", ZOO / "hed/deploy.prototxt").stderr
    assert all(f"offset: [{offset}]" in printed for offset in (34, 35, 36, 38, 42))


class OldStyleConstant(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        top[0].data[0] = float(self.param_str_)


def test_a_python_layer_finds_its_settings_under_the_old_name():
    settings = f'python_param {{ module: "{__name__}" layer: "OldStyleConstant" param_str: "4" }}'
    assert output_of(net_of(layer("Python", "", "y", settings))) == [4]


@pytest.mark.parametrize("bottoms", ["fc x w", "fc x w w"])
def test_smooth_l1_weights_may_come_from_a_learned_blob(bottoms):
    halves = "inner_product_param { num_output: 4 bias_filler { value: 0.5 } }"
    scaled = layer("Power", "fc", "w", "power_param { scale: 2 }")
    text = source("x", 2, 4) + layer("InnerProduct", "x", "fc", halves) + scaled
    net = net_of(text + layer("SmoothL1Loss", bottoms, "loss"), phase=caffe.TRAIN)
    net.forward()
    net.backward()
    assert_close(net.params["fc"][1].diff, [0.5] * 4)


def upsampling(settings):
    return net_of(
        source("x", 1, 1, 1, 2) + layer("Upsample", "x", "y", f"upsample_param {{ {settings} }}")
    )


def test_upsample_takes_a_scale_with_the_sizes_that_follow_from_it():
    net = upsampling("scale: 2 upsample_h: 2 upsample_w: 4")
    assert_close(output_of(net, x=[[[[1, 2]]]]), [[[[1, 1, 2, 2]] * 2]])
    assert output_of(net, x=draw(1, 1, 3, 3)).shape == (1, 1, 6, 6)
    with pytest.raises(caffe.Error, match="the scale makes 2x4"):
        upsampling("scale: 2 upsample_h: 3 upsample_w: 4")


@pytest.mark.parametrize("rule", ["include { phase: TRAIN }", "exclude { phase: TEST }"])
def test_a_deploy_net_that_kept_its_loss_is_summarised(rule):
    loss = layer("SigmoidCrossEntropyLoss", "x label", "loss", rule)
    model = write_file("net.prototxt", source("x", 1, 4) + loss)
    assert "phase TEST" in command("summary", "-model", model).stdout


def priors(settings):
    box = layer("PriorBox", "map x", "y", f"prior_box_param {{ {settings} }}")
    return output_of(net_of(source("map", 1, 1, 1, 1) + source("x", 1, 1, 10, 10) + box))[0, 0]


TWO_CENTRES = "offset_h: [0.5, 1] offset_w: [0.5, 0.5]"


@pytest.mark.parametrize(
    ("settings", "tenths"),
    [
        (f"min_size: 4 {TWO_CENTRES}", [3, 3, 7, 7, 3, 8, 7, 12]),
        ("width: [2, 6] height: [4, 2]", [4, 3, 6, 7, 2, 4, 8, 6]),
        (
            f"width: [2, 6] height: [4, 2] {TWO_CENTRES} clip: true",
            [4, 3, 6, 7, 4, 8, 6, 10, 2, 4, 8, 6, 2, 9, 8, 10],
        ),
    ],
)
def test_opencv_prior_boxes(settings, tenths):
    assert_close(10 * priors(settings), tenths)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("width: 2", "in pairs"),
        ("width: 2 height: 2 min_size: 4", "replace min_size"),
        (f"min_size: 4 offset: 0 {TWO_CENTRES}", "both offset and"),
    ],
)
def test_opencv_prior_box_mistakes(settings, message):
    with pytest.raises(caffe.Error, match=message):
        priors(settings)


@pytest.mark.parametrize(("clip", "corner"), [("false", [140, 120]), ("true", [129, 109])])
def test_opencv_detections_in_pixels(anywhere, clip, corner):
    settings = (
        "detection_output_param { num_classes: 2 code_type: CENTER_SIZE "
        f"variance_encoded_in_target: true normalized_bbox: false clip: {clip} }}"
    )
    inputs = (
        source("d", 1, 8) + source("s", 1, 4) + source("r", 1, 1, 8) + source("x", 1, 1, 110, 130)
    )
    net = net_of(inputs + layer("DetectionOutput", "d s r x", "y", settings))
    regions = [[[10, 10, 29, 29, 100, 100, 139, 119]]]
    found = output_of(net, d=[[0.1] + [0] * 7], s=[[0.1, 0.9, 0.4, 0.6]], r=regions)
    assert_close(found[0, 0], [[0, 1, 0.9, 12, 10, 32, 30], [0, 1, 0.6, 100, 100, *corner]])


@pytest.mark.parametrize("start", ['input: "x" ', layer("Input", "", "x")], ids=["field", "layer"])
def test_an_input_may_leave_its_shape_to_the_program(start):
    pooling = layer("Pooling", "a", "y", "pooling_param { kernel_size: 2 stride: 2 }")
    net = net_of(start + layer("ReLU", "x", "a") + pooling)
    assert_close(output_of(net, x=np.arange(16).reshape(1, 1, 4, 4)), [[[[5, 7], [13, 15]]]])
    assert "1x2x3x4" in command("summary", "-model", "net.prototxt", "-shape", "2,6,8").stdout
