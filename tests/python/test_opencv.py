"""The forks' layers and weights against OpenCV 4's dnn module, and the lines of docs/opencv.md."""

import pathlib
import re

import cv2
import numpy as np
import pytest

import caffe
from caffe import layers as L
from caffe import params as P
from checkout import ROOT, ZOO, needs_zoo
from random_weights import randomize_for
from small_nets import draw

OPENCV_PAGE = ROOT / "docs" / "opencv.md"
MODEL_FILES = ("deploy.prototxt", "model.caffemodel")


def small_ssd(side=40, batch=2, **detection):
    """Two feature maps with 6 and 4 priors to a pixel, and 3 classes."""
    boxes = 1 if detection.get("share_location", True) else 3
    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [batch, 3, side, side * 3 // 4]})
    spec.conv = L.Convolution(spec.data, num_output=8, kernel_size=3, stride=4, pad=1)
    spec.fine = L.Normalize(
        spec.conv, norm_param={"across_spatial": False, "channel_shared": False}
    )
    spec.coarse = L.Convolution(spec.conv, num_output=8, kernel_size=3, stride=2)
    shared = {"variance": [0.1, 0.1, 0.2, 0.2], "flip": True, "offset": 0.5}
    maps = [
        (spec.fine, 6, {"min_size": 7.5, "max_size": 14, "aspect_ratio": [2, 3], "clip": False}),
        (spec.coarse, 4, {"min_size": 16, "max_size": 30, "aspect_ratio": 2, "clip": True}),
    ]

    def predictions(values):
        heads = [L.Convolution(top, num_output=n * values, kernel_size=1) for top, n, _ in maps]
        return L.Concat(*(L.Flatten(L.Permute(head, order=[0, 2, 3, 1])) for head in heads))

    spec.offsets = predictions(4 * boxes)
    logits = L.Reshape(predictions(3), shape={"dim": [0, -1, 3]})
    spec.scores = L.Flatten(L.Softmax(logits, axis=2))
    priors = (L.PriorBox(top, spec.data, **shared, **sizes) for top, _, sizes in maps)
    spec.priors = L.Concat(*priors, axis=2)
    if detection.get("variance_encoded_in_target"):  # OpenCV then wants the boxes alone.
        spec.priors, variances = L.Slice(spec.priors, ntop=2)
        spec.silence = L.Silence(variances, ntop=0)
    usual = {
        "num_classes": 3,
        "background_label_id": 0,
        "share_location": True,
        "code_type": P.PriorBox.CENTER_SIZE,
        "nms_param": {"nms_threshold": 0.45, "top_k": 60},
        "keep_top_k": 50,
        "confidence_threshold": 0.3,
    }
    spec.detection_out = L.DetectionOutput(
        spec.offsets, spec.scores, spec.priors, **usual | detection
    )
    return spec.to_proto()


def save_with_random_weights(definition, **given):
    """Writes MODEL_FILES, and returns the net and its inputs: random ones, unless given."""
    pathlib.Path(MODEL_FILES[0]).write_text(str(definition))
    net = caffe.Net(MODEL_FILES[0], caffe.TEST)
    inputs = {name: draw(*net.blobs[name].shape) for name in net.inputs} | given
    randomize_for(net, inputs)
    net.save(MODEL_FILES[1])
    return net, inputs


def run_opencv(inputs, output="", weights=MODEL_FILES[1]):
    net = cv2.dnn.readNetFromCaffe(MODEL_FILES[0], weights)
    for name, values in inputs.items():
        net.setInput(values, name)
    return net.forward(output)


def assert_agree(found, expected):
    np.testing.assert_allclose(
        found, expected.reshape(found.shape), rtol=1e-4, atol=1e-4, equal_nan=False
    )


def assert_same_detections(found, expected):
    """OpenCV pads its rows with zeros, and may order them by score across classes."""
    rows = expected[0, 0]
    rows = rows[rows[:, 2] > 0]
    assert len(rows) > 5
    assert_agree(found[0, 0], rows[np.lexsort((rows[:, 1], rows[:, 0]))])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"share_location": False, "background_label_id": 1},
        {"code_type": P.PriorBox.CORNER, "clip": True},
        {"variance_encoded_in_target": True, "keep_top_k": 400},
    ],
    ids=lambda settings: "+".join(settings) or "usual",
)
def test_ssd_layers_agree(settings, anywhere):
    net, inputs = save_with_random_weights(small_ssd(**settings))
    found = net.forward(["fine", "offsets", "priors"], **inputs)
    assert_same_detections(found.pop("detection_out"), run_opencv(inputs))
    for name, values in found.items():
        assert_agree(values, run_opencv(inputs, name))


@needs_zoo
@pytest.mark.parametrize(
    "file", ["mobilenet_ssd/MobileNetSSD_deploy.prototxt", "res10_ssd_face/deploy.prototxt"]
)
def test_a_published_ssd_agrees(file):
    net, inputs = save_with_random_weights((ZOO / file).read_text())
    assert_same_detections(net.forward(**inputs)["detection_out"], run_opencv(inputs))


def test_mobile_layers_agree():
    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [1, 6, 5, 7]})
    spec.filtered = L.ConvolutionDepthwise(
        spec.data, convolution_param={"num_output": 6, "group": 6, "kernel_size": 3, "pad": 1}
    )
    spec.shuffled = L.ShuffleChannel(L.ReLU6(L.Power(spec.filtered, scale=5)), group=2)
    net, inputs = save_with_random_weights(spec.to_proto())
    assert_agree(net.forward(**inputs)["shuffled"], run_opencv(inputs))


def test_faster_rcnn_layers_agree():
    spec = caffe.NetSpec()
    spec.features = L.Input(shape={"dim": [1, 18, 19, 25]})
    spec.im_info = L.Input(shape={"dim": [1, 3]})
    spec.scores = L.Sigmoid(spec.features)
    spec.offsets = L.Power(L.Convolution(spec.features, num_output=36, kernel_size=1), scale=0.1)
    spec.rois = L.Proposal(
        spec.scores,
        spec.offsets,
        spec.im_info,
        ratio=[0.5, 1, 2],
        scale=[4, 8, 16],
        post_nms_topn=30,
    )
    spec.pooled = L.ROIPooling(
        spec.features, spec.rois, pooled_h=4, pooled_w=2, spatial_scale=1 / 16
    )
    net, inputs = save_with_random_weights(spec.to_proto(), im_info=np.float32([[304, 400, 1]]))
    for name, values in net.forward(["rois"], **inputs).items():
        assert_agree(values, run_opencv(inputs, name))


def test_weights_in_nvidias_half_format_load():
    net, _ = save_with_random_weights(small_ssd())
    cv2.dnn.shrinkCaffeModel(MODEL_FILES[1], "half.caffemodel")
    shrunk = caffe.Net(MODEL_FILES[0], caffe.TEST, weights="half.caffemodel")
    for param, original in zip(shrunk.params["conv"], net.params["conv"], strict=True):
        np.testing.assert_array_equal(param.data, original.data.astype(np.float16))


def test_the_pages_lines_give_what_opencv_gives():
    save_with_random_weights(small_ssd(batch=1))
    image = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
    before, after, by_hand = re.findall(r"```python\n(.*?)```", OPENCV_PAGE.read_text(), re.DOTALL)

    def run(lines, **names):
        names |= {"cv2": cv2, "np": np, "image": image}
        exec(lines, names)
        return names

    assert_same_detections(run(after)["detections"], run(before)["detections"])
    for swap_rb in (False, True):
        settings = {"scale": 0.5, "size": (30, 20), "mean": (10, 20, 40), "swap_rb": swap_rb}
        expected = cv2.dnn.blobFromImage(image, *settings.values())
        np.testing.assert_allclose(
            run(by_hand, **settings)["blob"], expected, strict=True, equal_nan=False
        )
