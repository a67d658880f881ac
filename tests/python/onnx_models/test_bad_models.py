"""Models that are damaged, incomplete or beyond the layers get one clear error."""

import os
import pathlib

import numpy as np
import onnx
import pytest
from onnx_graphs import assert_agrees, normal, write_model

import caffe
from checkout import error_of

PRODUCT = "g (float[n, 40] x) => (float[n, 30] y) { y = MatMul(x, w) }"


def refusal(path):
    with pytest.raises(caffe.Error) as caught:
        caffe.Net(path, caffe.TEST)
    assert str(path) in str(caught.value)
    return str(caught.value)


def test_one_error_lists_every_node_that_no_layer_does():
    graph = """
    g (float[1, 1, 4, 4] x) => (float[] y) {
        a = Det(x)
        b = com.example.Magic(a)
        c = Pad <mode = "mirror"> (b, pads)
        d = Relu <tomorrow = 1> (c)
        y = Cast <to = 8> (d)
    }"""
    lines = refusal(write_model(graph, {"pads": np.zeros(8, np.int64)})).splitlines()[1:]
    assert [line.strip() for line in lines] == [
        'node "a" (Det, opset 17): no layer does this operator',
        'node "b" (com.example.Magic, opset 0): no layer does this operator',
        'node "c" (Pad, opset 17): no layer has the mode "mirror"',
        'node "d" (Relu, opset 17): no layer takes the attribute tomorrow',
        'node "y" (Cast, opset 17): no blob holds the type STRING',
    ]


@pytest.fixture
def with_side_file():
    os.mkdir("model")
    saving = {"save_as_external_data": True, "location": "m.data"}
    return write_model(PRODUCT, {"w": (40, 30)}, path="model/m.ONNX", format="protobuf", **saving)


def relocate(path, **entries):
    model = onnx.load(path, "protobuf", load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    pathlib.Path(path).write_bytes(model.SerializeToString())


def test_weights_in_a_side_file_beyond_2_gib(with_side_file):
    expected = assert_agrees(with_side_file, {"x": normal(2, 40)}).run({"x": normal(2, 40)})
    values = pathlib.Path("model/m.data").read_bytes()
    with open("model/far.data", "wb") as sparse:
        sparse.seek(2**31 + 4096)
        sparse.write(values)
    relocate(with_side_file, location="far.data", offset=str(2**31 + 4096))
    result = caffe.Net(with_side_file, caffe.TEST).run({"x": normal(2, 40)})
    np.testing.assert_array_equal(result["y"], expected["y"])


def test_a_folder_of_links_as_a_model_hub_keeps_it(with_side_file):
    os.mkdir("links")
    for name in ("m.ONNX", "m.data"):
        os.rename(f"model/{name}", f"model/{name}.hash")
        os.symlink(f"../model/{name}.hash", f"links/{name}")
    assert caffe.Net("links/m.ONNX", caffe.TEST).run({"x": normal(1, 40)})["y"].any()


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_a_side_file_outside_the_folder_is_refused(with_side_file, way):
    os.rename("model/m.data", "m.data")
    os.symlink("../m.data", "model/link")
    places = {"relative": "../m.data", "absolute": os.path.abspath("m.data"), "link": "link"}
    relocate(with_side_file, location=places[way])
    assert "outside the model's folder" in refusal(with_side_file)


def test_a_side_file_that_is_cut_or_missing(with_side_file):
    os.truncate("model/m.data", 100)
    assert "cut short" in refusal(with_side_file)
    os.remove("model/m.data")
    assert "Keep the two files together" in refusal(with_side_file)


def test_a_cut_file_is_refused():
    path = write_model(PRODUCT, {"w": (40, 30)})
    os.truncate(path, 2000)
    assert "is damaged" in refusal(path)


@pytest.mark.parametrize("dims", [[2**15, 2**15], [2**40, 2**40], [-1]])
def test_a_tensor_that_claims_another_size_is_refused(dims):
    model = onnx.load(write_model(PRODUCT, {"w": (40, 30)}))
    model.graph.initializer[0].dims[:] = dims
    onnx.save(model, "model.onnx")
    assert 'tensor "w"' in refusal("model.onnx")


def test_a_constant_beyond_the_limit_is_refused():
    graph = "g () => (float[] y) <int64[2] s = {40000, 40000}> { y = ConstantOfShape(s) }"
    assert "the limit is" in refusal(write_model(graph))


def test_a_function_that_calls_itself_is_refused():
    graph = """
    g (float[1] x) => (float[1] y) { y = local.Again(x) }
    <domain: "local", opset_import: ["": 17, "local": 1]> Again (a) => (b) { b = local.Again(a) }"""
    assert "nest over 32 deep" in refusal(write_model(graph))


def test_a_pytorch_file_is_told_how_to_export():
    pathlib.Path("model.pth").write_bytes(b"PK\x03\x04")
    assert "torch.onnx.export" in refusal("model.pth")
    assert "torch.onnx.export" in error_of("import", "-model", "model.pth", "-output", "m.prototxt")
