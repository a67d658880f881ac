"""Weights say how they are used, and pictures then reach the net as they did in validation."""

import json
import pathlib

import numpy as np
import onnx
import pytest
import safetensors
from PIL import Image

import caffe
from caffe.proto.caffe_pb2 import NetParameter
from checkout import ROOT, TOOLS, command, error_of, run
from small_nets import assert_close

CLASSES = ["cat", 'd"og', "émeu"]
FILES = [f"photos/{name}/0.png" for name in CLASSES]
BODY = """
    layer { name: "scores" type: "InnerProduct" bottom: "data" top: "scores"
            inner_product_param { num_output: 3 weight_filler { type: "gaussian" std: 0.001 } } }
    layer { name: "aside" type: "TanH" bottom: "scores" top: "aside" }
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }
    layer { name: "less" type: "HingeLoss" bottom: "aside" bottom: "label" loss_weight: 0.3
            top: "less" }
    layer { name: "right" type: "Accuracy" bottom: "scores" bottom: "label" top: "right" }"""
COLOURS = "bgr2rgb: true mean_value: [120, 110, 100] std_value: [60, 50, 40]"


@pytest.fixture(autouse=True)
def _photos(_clean_start):
    random = np.random.default_rng(0)
    for path, size in zip(FILES, [(20, 31), (40, 23), (17, 17)], strict=True):
        pathlib.Path(path).parent.mkdir(parents=True)
        Image.fromarray(random.integers(256, size=(*size, 3), dtype=np.uint8)).save(path)
    pathlib.Path("list").write_text("".join(f"{path} {i}\n" for i, path in enumerate(FILES)))


def data_layer(kind, source, transform):
    return f"""layer {{ name: "data" type: "{kind}" top: "data" top: "label" {source}
                        transform_param {{ {transform} }} }}"""


def folder(transform, settings=""):
    source = f'image_data_param {{ source: "photos" batch_size: 3 {settings} }}'
    return data_layer("ImageData", source, transform)


def database(transform, kind="Data"):
    return data_layer(kind, 'data_param { source: "db" backend: LMDB batch_size: 3 }', transform)


def train(net, settings="test_iter: 1 test_interval: 9 test_initialization: false"):
    """Returns the test net, after a pass with the weights of run_iter_1."""
    pathlib.Path("net.prototxt").write_text(net)
    pathlib.Path("solver.prototxt").write_text(
        'net: "net.prototxt" base_lr: 1e-6 lr_policy: "fixed" max_iter: 1 snapshot_prefix: "run" '
        + settings
    )
    solver = caffe.get_solver("solver.prototxt")
    solver.solve()
    tested = caffe.Net("net.prototxt", caffe.TEST)
    tested.share_with(solver.net)
    tested.forward()
    return tested


def assert_as_in_validation(model, tested):
    np.testing.assert_array_equal(
        [model.prepare(path) for path in FILES], tested.blobs["data"].data
    )
    odds = np.exp(tested.blobs["scores"].data)
    for found, row in zip(model.predict(FILES), odds, strict=True):
        assert [item.label for item in found.findings] == list(np.argsort(-row))
        assert_close([item.score for item in found.findings], -np.sort(-row) / row.sum())


@pytest.mark.parametrize(
    ("transform", "settings"),
    [
        (f"short_side: 12 crop_size: 10 interp_mode: CUBIC {COLOURS}", ""),
        ("crop_h: 7 crop_w: 9 scale: 0.01", "new_height: 11 new_width: 14 is_color: false"),
        ("crop_size: 8 random_aspect_ratio_param { } max_rotation_angle: 20", ""),
        ("crop_size: 9", ""),
        ("resize_param { height: 8 width: 9 resize_mode: FIT_LARGE_SIZE_AND_PAD }", ""),
    ],
)
def test_a_folder(transform, settings):
    tested = train(folder(transform, settings) + BODY)
    model = caffe.load("run_iter_1.caffemodel")
    assert model.classes == CLASSES
    assert [layer.type for layer in model.net.layers] == ["Input", "InnerProduct", "Softmax"]
    assert_as_in_validation(model, tested)
    picture = Image.open(FILES[0])
    for pixels in (picture, np.array(picture)):
        np.testing.assert_array_equal(model.prepare(pixels), model.prepare(FILES[0]))


def test_a_database_with_a_mean_file_and_no_test_net():
    run(TOOLS / "convert_imageset", "-resize_height", 12, "-resize_width", 14, "./", "list", "db")
    run(TOOLS / "compute_image_mean", "db", "mean")
    names = 'description { class_name: ["a", "b", "c"] }'
    tested = train(names + database('mean_file: "mean" crop_size: 10 scale: 0.02') + BODY, "")
    pathlib.Path("mean").unlink()
    command("export", "-weights", "run_iter_1.caffemodel", "-output", "run.safetensors")
    model = caffe.load("run.safetensors")
    assert model.classes == ["a", "b", "c"]
    assert_as_in_validation(model, tested)


def test_annotated_data():
    run(TOOLS / "convert_annoset", "-encoded", "./", "list", "db")
    transform = f"resize_param {{ height: 9 width: 8 }} {COLOURS}"
    tested = train(database(transform, "AnnotatedData") + BODY)
    assert_as_in_validation(caffe.load("run_iter_1.caffemodel"), tested)


def test_pictures_with_masks():
    for path in FILES:
        mask = pathlib.Path(path.replace("photos", "masks"))
        mask.parent.mkdir(parents=True)
        Image.new("L", Image.open(path).size).save(mask)
    source = """image_data_param { source: "photos" mask_folder: "masks" batch_size: 3
                                   new_height: 17 new_width: 17 }"""
    tested = train(
        data_layer("ImageMaskData", source, COLOURS)
        + """layer { name: "scores" type: "Scale" bottom: "data" top: "scores" }
             layer { name: "loss" type: "DiceLoss" bottom: "scores" bottom: "label" top: "l" }"""
    )
    predictions = caffe.load("run_iter_1.caffemodel").predict(FILES)
    assert [found.mask.shape for found in predictions] == [(20, 31), (40, 23), (17, 17)]
    np.testing.assert_array_equal(predictions[2].mask, tested.blobs["scores"].data[2].argmax(0))


def test_every_file_of_weights_has_the_description():
    keeps = "test_iter: 1 test_interval: 1 snapshot_best: true ema_decay: 0.5 snapshot_format: HDF5"
    tested = train(folder(f"short_side: 12 crop_size: 10 {COLOURS}") + BODY, keeps)
    caffe.load("run_iter_1.caffemodel.h5").net.save("again.caffemodel")
    for name in ("again.caffemodel", "run_iter_1_ema.caffemodel.h5"):
        assert_as_in_validation(caffe.load(name), tested)
    assert caffe.load("run_best.caffemodel.h5").classes == CLASSES

    for name in ("run.safetensors", "run.onnx"):
        command("export", "-weights", "again.caffemodel", "-output", name)
    with safetensors.safe_open("run.safetensors", "numpy") as file:
        stored = file.metadata()
    assert json.loads(stored["caffe.classes"]) == CLASSES
    del stored["caffe.deploy"]
    assert {item.key: item.value for item in onnx.load("run.onnx").metadata_props} == stored


def scores_of(*words):
    printed = command("predict", "-json", "-", *words, FILES[0]).stdout
    return {item["name"]: item["score"] for item in json.loads(printed)[0]["findings"]}


def test_flags_overrule_single_settings_and_describe_plain_weights():
    train(folder("short_side: 12 crop_size: 10 mean_value: 9 scale: 0.5") + BODY)
    weights = NetParameter.FromString(pathlib.Path("run_iter_1.caffemodel").read_bytes())
    pathlib.Path("deploy.prototxt").write_text(str(weights.description.deploy))
    weights.ClearField("description")
    pathlib.Path("plain.caffemodel").write_bytes(weights.SerializeToString())
    with pytest.raises(caffe.Error, match="does not hold its net"):
        caffe.load("plain.caffemodel")
    with pytest.raises(caffe.Error, match="do not say how pictures are prepared"):
        caffe.load("plain.caffemodel", "deploy.prototxt").predict(FILES)

    pathlib.Path("names").write_text("\n".join(CLASSES))
    plain = ["-model", "deploy.prototxt", "-weights", "plain.caffemodel", "-labels", "names"]
    flags = ["-short_side", 12, "-mean", 70, "-std", 2]
    command("export", *plain, *flags, "-output", "told.caffemodel")
    expected = scores_of("-weights", "run_iter_1.caffemodel", "-mean", 70)
    assert scores_of("-weights", "told.caffemodel") == expected
    assert scores_of("-weights", "run_iter_1.caffemodel") != expected


def test_weights_cannot_run_code():
    weights = NetParameter()
    layer = weights.description.deploy.layer.add(name="it", type="Python", top=["x"])
    layer.python_param.module = "this"
    pathlib.Path("w.caffemodel").write_bytes(weights.SerializeToString())
    assert "may not run code" in error_of("predict", "-weights", "w.caffemodel", FILES[0])


@pytest.mark.parametrize("pictures", [FILES[0], np.zeros((9, 9, 3), np.uint8), [np.zeros((9, 9))]])
def test_what_is_no_list_of_pictures_is_refused(pictures):
    train(folder("crop_size: 9") + BODY)
    with pytest.raises(TypeError):
        caffe.load("run_iter_1.caffemodel").predict(pictures)


@pytest.mark.parametrize("extension", ["caffemodel", "caffemodel.h5", "safetensors"])
def test_stored_weights_still_describe_themselves(extension):
    """Its filters copy the input: a class's score is the mean of its prepared channel."""
    model = caffe.load(ROOT / f"tests/reliability/stored/described/weights.{extension}")
    picture = np.full((12, 24, 3), (180, 60, 100), np.uint8)
    picture[:, :3] = 255  # Beyond the crop.
    (found,) = model.predict([picture])
    assert [item.name for item in found.findings] == ["red", "blue", "grün"]
    odds = np.exp([(180 - 120) / 60, (100 - 100) / 40, (60 - 110) / 50])
    assert_close([item.score for item in found.findings], odds / odds.sum())
