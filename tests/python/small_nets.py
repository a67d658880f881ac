"""The nets, layers and comparisons that these tests share."""

import os
import pathlib
import subprocess
import sys

import numpy as np

import caffe
from caffe import layers as L

BUILD = pathlib.Path(caffe._caffe.__file__).resolve().parents[1]

# For child processes, which also import this module.
_FOLDERS = [os.path.dirname(__file__), os.path.dirname(*caffe.__path__)]
CHILD_ENV = {**os.environ, "PYTHONPATH": os.pathsep.join(_FOLDERS)}

_RANDOM = np.random.default_rng(0)


def restart_draws():
    _RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def draw(*shape):
    return _RANDOM.uniform(-1, 1, shape).astype(np.float32)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5, equal_nan=False)


def run_python(script, **options):
    return subprocess.run(
        [sys.executable, "-c", script], env=CHILD_ENV, text=True, timeout=120, **options
    )


def write(spec, name="net.prototxt"):
    path = pathlib.Path(name)
    path.write_text(f"force_backward: true\n{spec.to_proto()}")
    return path


def build(spec, phase=caffe.TRAIN):
    return caffe.Net(write(spec), phase)


def linear_spec():
    """y = x W' + b, with x of 2 x 3 and y of 2 x 4."""
    spec = caffe.NetSpec()
    spec.x = L.Input(shape={"dim": [2, 3]})
    spec.y = L.InnerProduct(spec.x, num_output=4, weight_filler={"type": "gaussian"})
    return spec


def linear(net, x):
    weights, bias = net.params["y"]
    return x @ weights.data.T + bias.data


def regression_settings(**settings):
    """Minimises |y|^2 / 2 over the linear net, at a rate of 0.1."""
    spec = linear_spec()
    spec.loss = L.Reduction(spec.y, operation=caffe.params.Reduction.SUMSQ, loss_weight=0.5)
    return caffe.SolverParameter(
        net_param=spec.to_proto(),
        base_lr=0.1,
        lr_policy="fixed",
        snapshot_after_train=False,
        **settings,
    )


def with_python_layer(spec, layer, param_str=""):
    """Adds the top `z`: the class of this module named `layer`, on the top `y`."""
    spec.z = L.Python(spec.y, module=__name__, layer=layer, param_str=param_str)
    return spec


class Doubler(caffe.Layer):
    """Takes its views once, and uses them for every pass. Calls `hook` in each forward pass."""

    def setup(self, bottom, top):
        top[0].reshape(*bottom[0].shape)
        self.bottom, self.x, self.y = bottom[0], bottom[0].data, top[0].data
        self.dx, self.dy = bottom[0].diff, top[0].diff
        self.hook = lambda: None

    def forward(self, bottom, top):
        self.hook()
        if self.param_str == "fail":
            raise KeyError("the layer's own complaint")
        self.y[...] = 2 * self.x

    def backward(self, top, propagate_down, bottom):
        self.dx[...] = 2 * self.dy
