"""examples/detection/detect.py."""

import pathlib
import sys

import cv2
import numpy as np
from PIL import Image

import caffe
from caffe import layers as L
from checkout import ROOT, ZOO, needs_zoo, run
from small_nets import write

EXAMPLE = ROOT / "examples" / "detection" / "detect.py"


def detect(model, weights, image, *options):
    """The printed lines, and the picture."""
    image.save("in.png")
    result = run(sys.executable, EXAMPLE, model, weights, "in.png", "out.png", *options)
    return result.stdout.splitlines(), Image.open("out.png")


def write_blue_detector():
    """An SSD with one prior for each of 4 x 4 cells, whose score is how blue the cell is."""
    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [1, 3, 32, 32]})
    spec.cells = L.Pooling(spec.data, pool=caffe.params.Pooling.AVE, kernel_size=8, stride=8)
    spec.offsets = L.Convolution(spec.cells, num_output=4, kernel_size=1)
    spec.scores = L.Convolution(spec.cells, num_output=2, kernel_size=1)
    spec.found = L.DetectionOutput(
        *(L.Permute(head, order=[0, 2, 3, 1]) for head in (spec.offsets, spec.scores)),
        L.PriorBox(spec.cells, spec.data, min_size=8),
        num_classes=2,
        confidence_threshold=0.1,
    )
    net = caffe.Net(write(spec), caffe.TEST)
    net.params["scores"][0].data[1, 0] = 1
    net.save("blue.caffemodel")
    return "net.prototxt", "blue.caffemodel"


def test_draws_what_it_finds():
    image = Image.new("RGB", (400, 200), "green")
    model = write_blue_detector()
    assert detect(*model, image)[0] == []

    image.paste("blue", (200, 50, 300, 100))
    pathlib.Path("labels.txt").write_text("background\nsky\n")
    lines, picture = detect(*model, image, "--scale", str(1 / 255), "--labels", "labels.txt")
    ((name, _, *box),) = (line.split() for line in lines)
    assert (name, box) == ("sky:", ["200", "50", "300", "100"])
    assert picture.getpixel((250, 100)) == (255, 0, 0)


@needs_zoo
def test_a_trained_ssd_finds_a_qr_code():
    code = Image.fromarray(cv2.QRCodeEncoder.create().encode("Doppio"))
    image = Image.new("L", (480, 400), "white")
    image.paste(code.resize((200, 200), Image.Resampling.NEAREST), (220, 60))
    model = ZOO / "wechat_qr_detect" / "detect"
    (line,), _ = detect(f"{model}.prototxt", f"{model}.caffemodel", image, "--scale", str(1 / 255))
    np.testing.assert_allclose(
        [int(word) for word in line.split()[2:]], [220, 60, 420, 260], atol=25, equal_nan=False
    )
