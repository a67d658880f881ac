"""Python layers in the `caffe` command."""

import pathlib

import caffe
from caffe import layers as L
from checkout import COMMAND, command, needs_tools, run
from small_nets import with_python_layer, write

pytestmark = needs_tools


def train(param_str, *flags, status=0):
    """Two steps of minimising the sum of z = 2 (x W' + b), over two rows of zeros."""
    spec = caffe.NetSpec()
    spec.x = L.DummyData(shape={"dim": [2, 3]})
    spec.y = L.InnerProduct(spec.x, num_output=4, weight_filler={"value": 1})
    spec.loss = L.Reduction(with_python_layer(spec, "Doubler", param_str).z, loss_weight=1)
    pathlib.Path("solver.prototxt").write_text(
        f'net: "{write(spec)}" base_lr: 0.25 lr_policy: "fixed" max_iter: 2 '
        'snapshot_prefix: "run" solver_mode: CPU'
    )
    return command("train", "-solver", "solver.prototxt", *flags, status=status)


def assert_trained():
    net = caffe.Net("net.prototxt", "run_iter_2.caffemodel", caffe.TEST)
    assert net.params["y"][1].data.tolist() == [-2] * 4


def test_trains_through_a_python_layer_on_the_cpu():
    train("")
    assert_trained()


def test_trains_through_a_python_layer_on_a_device(device):
    train("", "-gpu", device)
    assert_trained()


def test_an_exception_ends_the_run_with_its_message():
    assert "the layer's own complaint" in train("fail", status=1).stderr


def test_the_command_does_not_link_python():
    libraries = run("ldd", COMMAND).stdout
    assert "libcaffe" in libraries
    assert "libpython" not in libraries
