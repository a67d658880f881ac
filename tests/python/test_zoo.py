"""Published nets build with the names and shapes that Caffe 1.0 gives them.

CAFFE_ZOO names a folder of MODEL/NET.prototxt files, each beside a NET.prototxt.shapes.json.
"""

import json
import os
import pathlib

import pytest

import caffe

ZOO = os.environ.get("CAFFE_ZOO")
RECORDS = sorted(pathlib.Path(ZOO).resolve().glob("*/*.shapes.json")) if ZOO else []


@pytest.mark.skipif(not ZOO, reason="CAFFE_ZOO is not set")
def test_the_zoo_has_nets():
    assert RECORDS


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_net_builds_as_in_caffe(record):
    expected = json.loads(record.read_text())
    net = caffe.Net(str(record).removesuffix(".shapes.json"), caffe.TEST)
    layers = list(zip(net._layer_names, net.layers, strict=True))
    assert (net.inputs, net.outputs) == (expected["inputs"], expected["outputs"])
    assert [[name, layer.type] for name, layer in layers] == expected["layers"]
    blobs = [(name, list(blob.shape)) for name, blob in net.blobs.items()]
    assert blobs == list(expected["blobs"].items())
    params = [(name, [list(blob.shape) for blob in blobs]) for name, blobs in net.params.items()]
    assert params == list(expected["params"].items())
