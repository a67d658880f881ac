"""caffe finetune, from small nets with random weights."""

import csv
import json
import os
import pathlib

import numpy as np
import pytest
from google.protobuf import text_format
from PIL import Image

import caffe
from caffe.proto.caffe_pb2 import NetParameter
from checkout import ROOT, command, error_of
from random_weights import randomize

FINETUNE = ["finetune", "-model", "net.prototxt", "-weights", "net.caffemodel", "-output", "tuned"]
WITHOUT_PLOTS = {"CAFFE_PYTHON": "true"}
COLOURS = {"=blue": (40, 40, 200), "green": (40, 200, 40), 'r"ed': (200, 40, 40)}
BODY = """
    input: "data" input_shape { dim: [1, 3, 16, 16] }
    layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
            convolution_param { num_output: 8 kernel_size: 3 stride: 2 } }
    layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
    layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }"""
POOL = """
    layer { name: "pool" type: "Pooling" bottom: "%s" top: "pool"
            pooling_param { pool: AVE global_pooling: true } }"""
HEADS = {
    "InnerProduct": POOL % "conv"
    + """
    layer { name: "flat" type: "Reshape" bottom: "pool" top: "flat"
            reshape_param { shape { dim: [1, -1] } } }
    layer { name: "fc" type: "InnerProduct" bottom: "flat" top: "fc"
            inner_product_param { num_output: 7 } }
    layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" }""",
    "Convolution": """
    layer { name: "fc" type: "Convolution" bottom: "conv" top: "fc"
            convolution_param { num_output: 7 kernel_size: 1 } }"""
    + POOL % "fc"
    + """
    layer { name: "rows" type: "Reshape" bottom: "pool" top: "rows"
            reshape_param { shape { dim: [0, 7] } } }""",
}


def pretrain(text):
    pathlib.Path("net.prototxt").write_text(text)
    net = caffe.Net("net.prototxt", caffe.TEST)
    randomize(net)
    net.save("net.caffemodel")
    return net


def write_photos(folder, count, seed=0):
    random = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        pathlib.Path(folder, name).mkdir(parents=True)
        for number in range(count):
            noise = random.integers(-40, 40, (*random.integers(20, 40, size=2), 3))
            Image.fromarray((colour + noise).astype(np.uint8)).save(f"{folder}/{name}/{number}.jpg")


def finetune(*flags, **variables):
    return command(*FINETUNE, "-std", 64, *flags, **variables).stderr


def contents(path):
    return pathlib.Path(path).read_bytes()


def test_from_photos_to_named_classes():
    pretrain(BODY + HEADS["InnerProduct"])
    write_photos("photos", 10)
    log = finetune("-data", "photos", "-epochs", 3, "-lr", 0.003)
    assert "assumed: shorter side to 18; the central 16x16; BGR; (x - 104,117,123) / 64" in log
    assert "24 pictures to train on and 6 to validate on" in log
    with open("tuned/confusion.csv") as file:
        assert list(csv.reader(file))[1:] == [
            ["'=blue", "2", "0", "0"],
            ["green", "0", "2", "0"],
            ['r"ed', "0", "0", "2"],
        ]
    for name in ("curves", "confusion"):
        assert Image.open(f"tuned/{name}.png").format == "PNG"

    write_photos("new", 2, seed=1)
    printed = command("predict", "-weights", "tuned/best.caffemodel", "-top", 1, "new").stdout
    assert printed.split()[2::3] == [name for name in COLOURS for _ in range(2)]
    assert caffe.load("tuned/best.caffemodel", "tuned/deploy.prototxt").net.outputs == ["prob"]

    # The files that it leaves are the whole recipe.
    best = contents("tuned/best.caffemodel")
    assert "not an empty folder" in error_of(*FINETUNE, "-data", "photos")
    os.remove("tuned/best.caffemodel")
    command("train", "-solver", "tuned/solver.prototxt")
    assert contents("tuned/best.caffemodel") == best


def test_a_convolution_as_head_a_frozen_body_and_a_divided_set():
    old = pretrain(BODY + HEADS["Convolution"])
    write_photos("photos/train", 5)
    write_photos("photos/val", 3, seed=1)
    log = finetune("-data", "photos", "-epochs", 3, "-lr", 0.01, "-freeze", "body", **WITHOUT_PLOTS)
    assert "9 of 9 validation pictures right" in log
    tuned = caffe.load("tuned/best.caffemodel").net
    assert list(tuned.params) == ["conv", "norm", "new_scores"]
    for name in ("conv", "norm"):
        for kept, blob in zip(tuned.params[name], old.params[name], strict=True):
            np.testing.assert_array_equal(kept.data, blob.data)

    # Weights that describe themselves need neither a net nor a guess.
    again = ["-weights", "tuned/best.caffemodel", "-data", "photos", "-output", "again"]
    log = command("finetune", *again, "-epochs", 1, **WITHOUT_PLOTS).stderr
    assert "Pictures: shorter side to 18; the central 16x16; BGR; (x - 104,117,123) / 64" in log


def test_from_onnx_and_back():
    pretrain(BODY + HEADS["InnerProduct"])
    command("export", *FINETUNE[1:5], "-output", "net.onnx")
    write_photos("photos", 5)
    flags = ["-data", "photos", "-output", "tuned", "-epochs", 3, "-lr", 0.003]
    log = command("finetune", "-model", "net.onnx", *flags, **WITHOUT_PLOTS).stderr
    assert "RGB; (x - 123.675,116.28,103.53) / 58.395,57.12,57.375" in log
    command("export", "-weights", "tuned/best.caffemodel", "-output", "tuned.onnx")
    printed = command("predict", "-weights", "tuned.onnx", "-top", 1, "photos").stdout
    assert printed.split()[2::3] == [name for name in COLOURS for _ in range(5)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "needs -data FOLDER"),
        ("-data photos/green", "photos/green: has no subfolders"),
        ("-data photos -validation 1", "a share between 0 and 1"),
        ("-data photos -freeze cnov", '"cnov" names no layer'),
        ("-data photos", "photos/green/cut.jpg"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(flags, message):
    pretrain(BODY + HEADS["InnerProduct"])
    write_photos("photos", 2)
    pathlib.Path("photos/green/cut.jpg").write_bytes(contents("photos/green/0.jpg")[:200])
    assert message in error_of(*FINETUNE, *flags.split())
    assert not os.path.exists("tuned")


SIDE = 64
OBJECTS = {"green": COLOURS["green"], "red": COLOURS['r"ed']}


def pretrain_ssd():
    """The example's, which has three classes, with its data layers made an Input."""
    net = text_format.Parse((ROOT / "examples/ssd/train_test.prototxt").read_text(), NetParameter())
    kept = [layer for layer in net.layer if "label" not in [*layer.bottom, *layer.top]]
    pretrain(f'input: "data" input_shape {{ dim: [1, 3, 64, 64] }} {NetParameter(layer=kept)}')


def draw_scenes(folder, count):
    """Yields the path of each picture, and the class and the corners of its one square."""
    random = np.random.default_rng(0)
    pathlib.Path(folder).mkdir(parents=True)
    for number in range(count):
        pixels = random.integers(90, 120, (SIDE, SIDE, 3), np.uint8)
        left, top = random.integers(2, 36, size=2).tolist()
        name = list(OBJECTS)[number % 2]
        pixels[top : top + 26, left : left + 26] = OBJECTS[name]
        Image.fromarray(pixels).save(f"{folder}/{number}.png")
        yield pathlib.Path(f"{folder}/{number}.png"), name, [left, top, left + 26, top + 26]


def write_voc(count):
    os.makedirs("set/Annotations")
    for path, name, box in draw_scenes("set/JPEGImages", count):
        sides = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        corners = "".join(f"<{side}>{value}</{side}>" for side, value in sides)
        pathlib.Path(f"set/Annotations/{path.stem}.xml").write_text(
            f"<annotation><object><name>{name}</name><bndbox>{corners}</bndbox></object>"
            "</annotation>"
        )


def write_yolo(count):
    """Both parts have pictures of the same names."""
    for part, size in (("train", count - 2), ("val", 2)):
        os.makedirs(f"set/labels/{part}")
        for path, name, box in draw_scenes(f"set/images/{part}", size):
            shares = np.array([box[0] + 13, box[1] + 13, 26, 26]) / SIDE
            line = " ".join(map(str, [list(OBJECTS).index(name), *shares]))
            pathlib.Path(f"set/labels/{part}/{path.stem}.txt").write_text(line)
    pathlib.Path("set/classes.txt").write_text("green\nred\n")


def write_coco(count):
    ids = {"green": 3, "red": 17}
    coco = {"images": [], "annotations": []}
    coco["categories"] = [{"id": number, "name": name} for name, number in ids.items()]
    for number, (path, name, box) in enumerate(draw_scenes("set", count)):
        coco["images"].append({"id": number, "file_name": path.name})
        found = {"image_id": number, "category_id": ids[name], "bbox": [*box[:2], 26, 26]}
        coco["annotations"].append(found)
    pathlib.Path("set/instances.json").write_text(json.dumps(coco))


@pytest.mark.parametrize("write_set", [write_voc, write_yolo, write_coco])
def test_annotations_are_found(write_set):
    pretrain_ssd()
    write_set(10)
    log = finetune("-data", "set", "-epochs", 1, **WITHOUT_PLOTS)
    assert "8 pictures to train on and 2 to validate on" in log
    assert caffe.load("tuned/best.caffemodel").classes == ["background", "green", "red"]
    net = caffe.Net("tuned/train_val.prototxt", caffe.TEST)
    net.forward(end=net._layer_names[0])
    boxes = net.blobs["label"].data[0, 0]
    for picture, (_, label, _, left, top, right, _, _) in zip(
        net.blobs["data"].data, boxes, strict=True
    ):
        assert (right - left) * SIDE == pytest.approx(26, abs=0.01)
        assert picture[:, round(top * SIDE), round(left * SIDE)].argmax() == label


def test_an_ssd_learns_new_objects():
    pretrain_ssd()
    write_voc(60)
    finetune("-data", "set", "-epochs", 12, "-lr", 0.001, **WITHOUT_PLOTS)
    scenes = list(draw_scenes("new", 4))
    model = caffe.load("tuned/best.caffemodel")
    for (_, name, box), found in zip(
        scenes, model.predict([path for path, _, _ in scenes]), strict=True
    ):
        assert found.findings[0].name == name
        np.testing.assert_allclose(found.findings[0].box, box, atol=6)


def test_a_bad_annotation_is_an_error_with_its_file():
    pretrain_ssd()
    write_voc(5)
    pathlib.Path("set/Annotations/3.xml").write_text("<annotation><object>")
    assert "set/Annotations/3.xml" in error_of(*FINETUNE, "-data", "set")
    assert not os.path.exists("tuned")
