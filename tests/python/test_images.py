"""Classifier, Detector, and the parts of caffe.io that the conformance suite leaves out."""

import numpy as np
import pytest
from PIL import Image

import caffe
from caffe import layers as L
from small_nets import assert_close, build, draw


@pytest.fixture
def model():
    """A net on 4 x 4 images whose output is its input, flattened."""
    spec = caffe.NetSpec()
    spec.x = L.Input(shape={"dim": [3, 3, 4, 4]})
    spec.y = L.InnerProduct(spec.x, num_output=48)
    net = build(spec)
    net.params["y"][0].data[...] = np.eye(48)
    net.save("net.caffemodel")
    return "net.prototxt", "net.caffemodel"


def flat(image):
    return image.transpose(2, 0, 1).ravel()


def test_classifier_averages_ten_crops(model):
    images = [draw(6, 8, 3), draw(6, 8, 3)]
    scores = caffe.Classifier(*model, image_dims=(6, 8)).predict(images)
    for image, row in zip(images, scores, strict=True):
        five = [image[y : y + 4, x : x + 4] for y, x in ((0, 0), (0, 4), (2, 0), (2, 4), (1, 2))]
        mean = np.mean(five, axis=0)
        assert_close(row, flat(mean + mean[:, ::-1]) / 2)


def test_detector_scores_each_window(model):
    pixels = np.arange(300, dtype=np.uint16).reshape(10, 10, 3).astype(np.uint8)
    Image.fromarray(pixels).save("a.png")
    windows = np.array([[0, 1, 4, 5], [6, 2, 10, 6]])
    detections = caffe.Detector(*model, raw_scale=255).detect_windows([("a.png", windows)])
    for (top, left, bottom, right), found in zip(windows, detections, strict=True):
        assert (found["filename"], found["window"][0]) == ("a.png", top)
        assert_close(found["prediction"], flat(pixels[top:bottom, left:right]))


def test_detector_fills_missing_context_with_the_mean(model):
    detector = caffe.Detector(
        *model, mean=np.array([10, 20, 30]), raw_scale=100, channel_swap=(2, 1, 0), context_pad=1
    )
    crop = detector.crop(np.ones((40, 40, 3), np.float32), [0, 0, 19, 19])
    expected = np.ones((4, 4, 3))
    expected[0], expected[:, 0] = [0.3, 0.2, 0.1], [0.3, 0.2, 0.1]
    assert_close(crop, expected)


def test_preprocess_leaves_its_argument_alone():
    transformer = caffe.io.Transformer({"x": (1, 3, 4, 4)})
    transformer.set_transpose("x", (2, 0, 1))
    transformer.set_raw_scale("x", 255)
    image = np.ones((4, 4, 3), np.float32)
    assert (transformer.preprocess("x", image) == 255).all()
    assert (image == 1).all()


@pytest.mark.parametrize(
    ("pixels", "rgb"),
    [
        (np.array([[51]], np.uint8), [0.2] * 3),
        (np.array([[13107]], np.uint16), [0.2] * 3),
        (np.array([[[51, 7]]], np.uint8), [0.2] * 3),
        (np.array([[[51, 102, 255, 7]]], np.uint8), [0.2, 0.4, 1]),
    ],
    ids=["grey", "sixteen_bits", "grey_and_alpha", "alpha"],
)
def test_load_image_gives_rgb_whatever_the_file_holds(pixels, rgb):
    Image.fromarray(pixels).save("a.png")
    assert_close(caffe.io.load_image("a.png"), [[rgb]])


def test_resize_image_lines_up_the_corners_of_other_channel_counts():
    ramp = np.arange(8, dtype=np.float32).reshape(1, 4, 2)
    assert_close(caffe.io.resize_image(ramp, (1, 7))[0, :, 0], np.arange(7))
