"""Python layers in the `caffe` command."""

import pathlib
import subprocess

import pytest

import caffe
from caffe import layers as L
from small_nets import BUILD, CHILD_ENV, with_python_layer, write

COMMAND = BUILD / "tools" / "caffe"

pytestmark = pytest.mark.skipif(not COMMAND.exists(), reason="the command is not built")


def train(param_str, *flags):
    """Two steps of minimising the sum of z = 2 (x W' + b), over two rows of zeros."""
    spec = caffe.NetSpec()
    spec.x = L.DummyData(shape={"dim": [2, 3]})
    spec.y = L.InnerProduct(spec.x, num_output=4, weight_filler={"value": 1})
    spec.loss = L.Reduction(with_python_layer(spec, "Doubler", param_str).z, loss_weight=1)
    pathlib.Path("solver.prototxt").write_text(
        f'net: "{write(spec)}" base_lr: 0.25 lr_policy: "fixed" max_iter: 2 '
        'snapshot_prefix: "run" solver_mode: CPU'
    )
    command = [COMMAND, "train", "-solver", "solver.prototxt", *flags]
    return subprocess.run(command, env=CHILD_ENV, text=True, capture_output=True, timeout=120)


def assert_trained(result):
    assert result.returncode == 0, result.stderr
    net = caffe.Net("net.prototxt", "run_iter_2.caffemodel", caffe.TEST)
    assert net.params["y"][1].data.tolist() == [-2] * 4


def test_trains_through_a_python_layer_on_the_cpu():
    assert_trained(train(""))


def test_trains_through_a_python_layer_on_a_device(device):
    assert_trained(train("", "-gpu", str(device)))


def test_an_exception_ends_the_run_with_its_message():
    result = train("fail")
    assert result.returncode == 1
    assert "the layer's own complaint" in result.stderr


def test_the_command_does_not_link_python():
    libraries = subprocess.run(["ldd", COMMAND], text=True, capture_output=True, check=True).stdout
    assert "libcaffe" in libraries
    assert "libpython" not in libraries
