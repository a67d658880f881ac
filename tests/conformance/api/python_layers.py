"""Layers written in Python, and the cases that name them."""

import numpy as np

import caffe

from .common import LINEAR, close, linear, net_from, on_input, raises, random, solver_from


class Times(caffe.Layer):
    def setup(self, bottom, top):
        self.factor, self.calls = float(self.param_str), ["setup"]

    def reshape(self, bottom, top):
        self.calls.append("reshape")
        top[0].reshape(*bottom[0].data.shape)

    def forward(self, bottom, top):
        self.calls.append("forward")
        top[0].data[...] = self.factor * bottom[0].data

    def backward(self, top, propagate_down, bottom):
        self.calls.append("backward")
        if propagate_down[0]:
            bottom[0].diff[...] = self.factor * top[0].diff


class Source(caffe.Layer):
    """No bottoms; reports its phase and a counter, in a top that grows with every pass."""

    def setup(self, bottom, top):
        assert len(bottom) == 0 and len(top) == 2 and self.param_str == ""
        self.passes = 0

    def reshape(self, bottom, top):
        top[0].reshape(1)
        top[1].reshape(self.passes + 1, 2)

    def forward(self, bottom, top):
        self.passes += 1
        top[0].data[0] = self.phase
        top[1].data[...] = self.passes

    def backward(self, top, propagate_down, bottom):
        pass


class Offset(caffe.Layer):
    """Adds a learnable number."""

    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.blobs[0].data[0] = 2

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data + self.blobs[0].data

    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[0] += top[0].diff.sum()


class SquaredError(caffe.Layer):
    def setup(self, bottom, top):
        self.asked = None

    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        top[0].data[...] = ((bottom[0].data - bottom[1].data) ** 2).sum() / 2

    def backward(self, top, propagate_down, bottom):
        self.asked = [bool(flag) for flag in propagate_down]
        bottom[0].diff[...] = top[0].diff[0] * (bottom[0].data - bottom[1].data)


class Failing(Times):
    def setup(self, bottom, top):
        self.calls = []
        if self.param_str == "setup":
            raise ZeroDivisionError()

    def forward(self, bottom, top):
        raise ZeroDivisionError()


def python_layer(name, cls, wiring, param_str=None):
    setting = "" if param_str is None else f'param_str: "{param_str}"'
    return (
        f'layer {{ name: "{name}" type: "Python" {wiring} '
        f'python_param {{ module: "{__name__}" layer: "{cls}" {setting} }} }}\n'
    )


def test_python_layer_between_native_layers():
    net = net_from(
        on_input(
            (2, 3),
            'layer { name: "a" type: "TanH" bottom: "x" top: "a" }'
            + python_layer("b", "Times", 'bottom: "a" top: "b"', "-2.5")
            + 'layer { name: "y" type: "Exp" bottom: "b" top: "y" }',
        )
    )
    for shape in ((2, 3), (5, 1, 4)):
        x, dy = random(*shape), random(*shape)
        net.blobs["x"].reshape(*shape)
        y = np.exp(-2.5 * np.tanh(x))
        close(net.forward(x=x)["y"], y)
        close(net.backward(y=dy)["x"], dy * y * -2.5 * (1 - np.tanh(x) ** 2))


def test_python_layer_is_reachable_and_called_in_order():
    net = net_from(on_input((2, 3), python_layer("y", "Times", 'bottom: "x" top: "y"', "3")))
    layer = net.layers[1]
    assert isinstance(layer, Times) and layer.type == "Python" and layer.param_str == "3"
    net.forward()
    net.backward()
    assert layer.calls == ["setup", "reshape", "reshape", "forward", "backward"], layer.calls


def test_python_layer_in_place():
    net = net_from(on_input((2, 3), python_layer("twice", "Times", 'bottom: "x" top: "x"', "2")))
    x = random(2, 3)
    close(net.forward(x=x)["x"], 2 * x)


def test_python_data_layer():
    for phase in (caffe.TRAIN, caffe.TEST):
        net = net_from(
            python_layer("source", "Source", 'top: "phase" top: "count"')
            + 'layer { name: "y" type: "Power" bottom: "count" top: "y" power_param { power: 2 } }',
            phase,
        )
        for passes in (1, 2, 3):
            out = net.forward()
            assert out["phase"][0] == phase
            close(out["y"], np.full((passes, 2), passes**2))


def test_python_layer_parameters_train_and_save():
    solver = solver_from(
        net=on_input((2, 3), python_layer("y", "Offset", 'bottom: "x" top: "y" loss_weight: 1'))
    )
    solver.step(2)
    close(solver.net.params["y"][0].data, [2 - 2 * 0.05 * 6])
    solver.net.save("w.caffemodel")
    close(caffe.Net("net.prototxt", caffe.TEST, weights="w.caffemodel").params["y"][0].data, [1.4])


def test_python_loss_layer():
    net = net_from(
        LINEAR.replace("force_backward: true", "")
        + 'layer { name: "t" type: "Input" top: "t" input_param { shape { dim: 2 dim: 4 } } }'
        + python_layer("loss", "SquaredError", 'bottom: "y" bottom: "t" top: "loss" loss_weight: 3')
    )
    x, t = random(2, 3), random(2, 4)
    error = linear(net, x) - t
    close(net.forward(x=x, t=t)["loss"], [(error**2).sum() / 2])
    net.backward()
    assert net.layers[3].asked == [True, False]
    close(net.params["fc"][0].diff, 3 * error.T.dot(x))


def test_python_layer_exceptions_reach_the_caller():
    def failing(when):
        return on_input((2,), python_layer("y", "Failing", 'bottom: "x" top: "y"', when))

    assert raises(ZeroDivisionError, net_from, failing("setup"))
    assert raises(ZeroDivisionError, net_from(failing("forward")).forward)
    assert raises(Exception, net_from, failing("setup").replace(__name__, "no_such_module"))
