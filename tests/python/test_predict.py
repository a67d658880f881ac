"""caffe predict"""

import json
import pathlib

import numpy as np
import pytest
from PIL import Image

import caffe
from caffe import layers as L
from checkout import command, error_of
from small_nets import build

PREDICT = ["predict", "-model", "net.prototxt", "-weights", "net.caffemodel"]


@pytest.fixture(autouse=True)
def _net_that_scores_each_channel_by_its_mean(_clean_start):
    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [10, 3, 4, 4]})
    spec.z = L.Pooling(spec.data, pool=caffe.params.Pooling.AVE, global_pooling=True)
    spec.scores = L.Scale(spec.z)
    build(spec).save("net.caffemodel")
    Image.new("RGB", (200, 100), (30, 20, 10)).save("a.png")


def predict(*words):
    return [line.split("\t") for line in command(*PREDICT, *words).stdout.splitlines()]


@pytest.mark.parametrize(
    ("flags", "ranking"),
    [
        ("", "30 2  20 1  10 0"),
        ("-rgb -top 2", "30 0  20 1"),
        ("-mean 1,2,30 -scale 0.5", "9 1  4.5 0  0 2"),
        ("-rgb -mean 10 -scale 1,3,5", "30 1  20 0  0 2"),
    ],
)
def test_ranks_classes(flags, ranking):
    found = [f"{float(score):g} {label}" for _, score, label in predict(*flags.split(), "a.png")]
    assert found == ranking.split("  ")


def test_runs_on_a_device(device):
    assert predict("-gpu", device, "-top", 1, "a.png") == [["a.png", "30.0000", "2"]]


@pytest.mark.parametrize("side", [4, 6])
def test_takes_a_mean_file_of_any_size(side):
    mean = np.zeros((1, 3, side, side))
    mean[0, 2, : side // 2] = 50
    pathlib.Path("mean.binaryproto").write_bytes(
        caffe.io.array_to_blobproto(mean).SerializeToString()
    )
    assert predict("-mean", "mean.binaryproto", "a.png")[2] == ["a.png", "5.0000", "2"]
    # Like numbers, it is in the order that the net has its channels.
    assert predict("-rgb", "-mean", "mean.binaryproto", "a.png")[2] == ["a.png", "-15.0000", "2"]


def test_names_classes_and_goes_on_after_a_bad_image():
    pathlib.Path("names.txt").write_bytes(b"blue\r\ngreen\r\nred {0}, crimson\r\n\r\n")
    result = command(*PREDICT, "-labels", "names.txt", "-top", 1, "absent.png", "a.png", status=1)
    assert result.stdout == "a.png\t30.0000\tred {0}, crimson\n"
    assert "error: absent.png" in result.stderr


def test_prints_detections_in_pixels_with_names_from_a_label_map():
    """Two priors with no offsets, whose scores are parameters too."""
    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [1, 3, 4, 4]})
    spec.unused = L.Silence(spec.data, ntop=0)
    for name, shape in (("offsets", [1, 8]), ("scores", [1, 6]), ("priors", [1, 2, 8])):
        spec[name] = L.Parameter(shape={"dim": shape})
    settings = {"num_classes": 3, "confidence_threshold": 0.1, "nms_param": {"nms_threshold": 0.5}}
    spec.found = L.DetectionOutput(
        spec.offsets, spec.scores, spec.priors, detection_output_param=settings
    )
    net = build(spec, caffe.TEST)
    net.params["scores"][0].data[0] = [0, 0.6, 0.3, 0, 0, 0.9]
    net.params["priors"][0].data[0] = [[0.1, 0.2, 0.3, 0.4, 0.5, 0.5, 1, 1], [0.1] * 8]
    net.save("net.caffemodel")
    pathlib.Path("map.txt").write_text(
        'item { name: "n1" label: 1 display_name: "cat" } item { name: "dog" label: 2 }'
    )
    assert predict("-labels", "map.txt", "a.png") == [
        ["a.png", "0.9000", "dog", "100 50 200 100"],
        ["a.png", "0.6000", "cat", "20 20 60 40"],
    ]
    assert predict("-threshold", 0.95, "a.png") == []

    predict("-threshold", 0.7, "-output", "drawn", "a.png")
    marked = np.any(np.array(Image.open("drawn/a.png.png")) != (30, 20, 10), axis=2)
    assert marked[50, 100:].all() and marked[50:, 100].all()
    assert not marked[55:95, 105:195].any() and not marked[:, :100].any()


def test_a_guess_at_the_preprocessing_is_not_silent():
    assert "this is assumed: stretched to 4x4; BGR" in command(*PREDICT, "a.png").stderr
    assert "assumed" not in command(*PREDICT, "-mean", 1, "a.png").stderr
    assert "does not hold its net" in error_of("predict", "-weights", "net.caffemodel", "a.png")


def test_an_onnx_model_is_assumed_to_want_what_finetune_assumes():
    onnx = pytest.importorskip("onnx")
    text = '<ir_version: 8, opset_import: ["": 17]> net (float[1,3,4,4] x) => (float[1,3,1,1] y)'
    onnx.save(onnx.parser.parse_model(text + "{ y = GlobalAveragePool(x) }"), "net.onnx")
    found = json.loads(command("predict", "-model", "net.onnx", "-json", "-", "a.png").stdout)
    stated = ["-rgb", "-mean", "123.675,116.28,103.53", "-std", "58.395,57.12,57.375"]
    assert found == json.loads(
        command("predict", "-model", "net.onnx", *stated, "-json", "-", "a.png").stdout
    )


def test_goes_through_folders_in_batches_and_writes_json():
    names = ["p/1.png", "p/2.PNG", 'p/in "side"/3.png', "p/z.png"]
    pathlib.Path('p/in "side"').mkdir(parents=True)
    for number, name in enumerate(names, 1):
        Image.new("RGB", (7, 5), (number, 0, 0)).save(name, "PNG")
    pathlib.Path("p/notes.txt").write_text("stray")
    pathlib.Path("p/25.png").write_text("damaged")
    result = command(*PREDICT, "-top", 1, "-batch", 3, "-json", "-", "p", status=1)
    found = json.loads(result.stdout)
    assert "p/25.png" in found.pop(2)["error"]
    assert found == [
        {"picture": name, "height": 5, "width": 7, "findings": [finding]}
        for number, name in enumerate(names, 1)
        for finding in [{"name": "2", "score": number, "label": 2}]
    ]


def test_a_net_that_names_its_batch_size_gets_that():
    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [1, 3, 1, 1]})
    spec.flat = L.Reshape(spec.data, shape={"dim": [1, -1]})
    spec.scores = L.Scale(spec.flat, num_axes=0)
    build(spec).save("net.caffemodel")
    Image.new("RGB", (2, 2), (0, 9, 0)).save("b.png")
    assert predict("-top", 1, "a.png", "b.png") == [
        ["a.png", "30.0000", "2"],
        ["b.png", "9.0000", "1"],
    ]


def test_a_mask_is_put_back_where_the_net_looked():
    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [1, 3, 4, 4]})
    spec.scores = L.Scale(spec.data)
    build(spec).save("net.caffemodel")
    pixels = np.full((8, 16, 3), (0, 200, 0), np.uint8)
    pixels[:2] = (200, 0, 0)
    Image.fromarray(pixels).save("a.png")
    assert predict("-short_side", 4, "-output", "drawn", "a.png") == [
        ["a.png", "0.7500", "1"],
        ["a.png", "0.2500", "2"],
    ]
    expected = np.full((8, 16), 255)
    expected[:2, 4:12], expected[2:, 4:12] = 2, 1
    np.testing.assert_array_equal(Image.open("drawn/a.png.mask.png"), expected)
    tinted = np.any(np.array(Image.open("drawn/a.png.png")) != pixels, axis=2)
    np.testing.assert_array_equal(tinted, expected != 255)
    Image.open("a.png").save("drawn/a.png")
    assert "would overwrite" in error_of(*PREDICT, "-output", "drawn", "drawn")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "no image was given"),
        ("-mean 1,2 a.png", "one for each of the 3 channels"),
        ("-output drawn a.png", "this net gives classes"),
        ("-json a.png a.png", "would overwrite the input"),
        ("-short_side 3 a.png", "does not cover"),
        ("-scale half a.png", '-scale is "half"'),
        ("-labels net.prototxt a.png", "classes, but the net scores 3"),
    ],
)
def test_says_what_is_wrong(flags, message):
    assert message in error_of(*PREDICT, *flags.split())
