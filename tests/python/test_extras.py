"""Only NumPy and Protocol Buffers are required, and a feature that needs more names its extra."""

import pathlib
import subprocess
import tomllib

import pytest

from checkout import ROOT
from net_text import layer, source
from small_nets import run_python

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["PIL", "scipy", "matplotlib", "pydot", "onnx"]))
import caffe, numpy as np
"""


@pytest.mark.parametrize(
    ("use", "extra", "requirement"),
    [
        ("caffe.io.load_image('cat.jpg')", "images", "pillow"),
        ("caffe.io.resize_image(np.ones((2, 2, 3)), (4, 4))", "images", "scipy"),
        ("import caffe.draw", "draw", "pydot"),
        ("import caffe.export", "onnx", "onnx"),
        ("import caffe.onnx_backend", "onnx", "onnx"),
    ],
)
def test_the_error_names_the_extra(use, extra, requirement):
    error = run_python(WITHOUT_EXTRAS + use, stderr=subprocess.PIPE).stderr.splitlines()[-1]
    assert error.startswith("ModuleNotFoundError: ")
    assert error.endswith(f"-m pip install 'doppio-caffe[{extra}]'")
    assert any(line.startswith(requirement) for line in EXTRAS[extra])


def test_a_model_predicts_from_arrays_without_any():
    weights = ROOT / "tests/reliability/stored/described/weights.caffemodel"
    script = f"assert caffe.load('{weights}').predict([np.ones((9, 7, 3), np.uint8)])[0].findings"
    run_python(WITHOUT_EXTRAS + script, check=True)


def test_a_net_runs_without_importing_protocol_buffers():
    pathlib.Path("net.prototxt").write_text(source("x", 2) + layer("ReLU", "x", "y"))
    script = """
import sys, caffe
net = caffe.Net("net.prototxt", caffe.TEST)
assert net.run({"x": [-1.0, 2.0]})["y"].tolist() == [0, 2]
assert "google.protobuf" not in sys.modules
assert net.layers[1].layer_param.phase == caffe.proto.caffe_pb2.TEST == caffe.TEST
"""
    run_python(script, check=True)


def test_every_public_name_is_there_on_first_use():
    script = """
import caffe.classifier
assert {*caffe.__all__, "proto", "net_spec", "detector"} <= set(dir(caffe))
assert all(hasattr(caffe, name) for name in dir(caffe)) and not hasattr(caffe, "Iterable")
"""
    run_python(script, check=True)
