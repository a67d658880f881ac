"""Only NumPy and Protocol Buffers are required, and a feature that needs more names its extra."""

import subprocess
import tomllib

import pytest

from checkout import ROOT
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
