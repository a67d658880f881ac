"""Mistakes are exceptions that say what is wrong, and the net goes on working."""

import pathlib

import numpy as np
import pytest

import caffe
from caffe import layers as L
from small_nets import (
    assert_close,
    build,
    draw,
    linear,
    linear_spec,
    regression_settings,
    with_python_layer,
    write,
)


def assert_usable(net):
    x = draw(2, 3)
    assert_close(net.forward(["y"], x=x)["y"], linear(net, x))


@pytest.mark.usefixtures("anywhere")
def test_a_wrong_shape_names_the_layer():
    net = build(linear_spec())
    net.blobs["x"].reshape(2, 5)
    with pytest.raises(caffe.Error, match='layer "y"'):
        net.forward()
    net.blobs["x"].reshape(2, 3)
    assert_usable(net)


@pytest.mark.usefixtures("anywhere")
def test_a_label_out_of_range_is_raised_by_its_own_pass():
    spec = linear_spec()
    spec.label = L.Input(shape={"dim": [2]})
    spec.loss = L.SoftmaxWithLoss(spec.y, spec.label)
    net = build(spec)
    with pytest.raises(caffe.Error, match="label 9"):
        net.forward(x=np.zeros((2, 3)), label=[0, 9])
    assert_close(net.forward(x=np.zeros((2, 3)), label=[0, 3])["loss"], np.log(4))


@pytest.mark.usefixtures("anywhere")
def test_a_python_layers_exception_arrives_unchanged():
    net = build(with_python_layer(linear_spec(), "Doubler", "fail"))
    with pytest.raises(KeyError, match="own complaint"):
        net.forward()
    net.layers[-1].param_str = ""
    assert_usable(net)


@pytest.mark.usefixtures("anywhere")
def test_a_callbacks_exception_leaves_the_step_undone():
    solver, failures = caffe.get_solver(regression_settings()), [1]
    solver.net.params["y"][1].data[...] = 1
    solver.add_callback(lambda: None, lambda: failures and 1 / (failures.pop() - 1))
    with pytest.raises(ZeroDivisionError):
        solver.step(1)
    solver.step(1)
    assert solver.iter == 1
    assert_close(solver.net.params["y"][1].data, np.full(4, 0.8))


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda net: net.blobs["x"].reshape(-1), caffe.Error, "-1"),
        (lambda net: net.blobs["x"].reshape(2**20, 2**20), caffe.Error, "1048576"),
        (lambda net: net.blobs["x"].reshape(2**40), caffe.Error, "1099511627776"),
        (lambda net: net.blobs["x"].reshape(1.5), TypeError, "float"),
        (lambda net: net.copy_from("absent.caffemodel"), caffe.Error, "absent.caffemodel"),
        (lambda net: net.copy_from("net.prototxt"), caffe.Error, "net.prototxt"),
        (lambda net: net.save("no/such/folder/w"), caffe.Error, "no/such/folder"),
        (lambda net: net.keep_only(["absent"]), caffe.Error, "absent"),
        (lambda net: net.forward(end="absent"), ValueError, "absent"),
        (lambda net: net.forward(x=draw(5, 3)), ValueError, r"\(2, 3\).*\(5, 3\)"),
        (lambda net: net.forward_all(x=draw(0, 3)), ValueError, "at least 1"),
        (lambda net: net.forward_all(absent=draw(2, 3)), ValueError, "absent"),
        (lambda net: net._forward(0, 99), caffe.Error, "99"),
        (lambda net: net.set_input_arrays(7, draw(1), draw(1)), caffe.Error, "no layer 7"),
        (lambda net: net.before_forward("not callable"), TypeError, "before_forward"),
        (lambda _: caffe.Net("net.prototxt", 5), caffe.Error, "phase 5"),
        (lambda _: caffe.Net("net.prototxt", "net.caffemodel"), TypeError, "needs a phase"),
        (lambda _: caffe.Net("net.prototxt", 0, stages="val"), TypeError, "list of names"),
        (lambda _: caffe.set_device(999), caffe.Error, "999"),
        (lambda _: caffe.set_precision("fp8"), caffe.Error, "fp8"),
        (lambda _: caffe.set_engine("MKL"), caffe.Error, "MKL"),
        (lambda _: caffe.load_plugin("absent.so"), caffe.Error, "absent.so"),
        (lambda _: caffe.get_solver(regression_settings(type="Adamm")), caffe.Error, "Adamm"),
    ],
)
def test_a_wrong_call_changes_nothing(mistake, kind, message):
    net = build(linear_spec())
    with pytest.raises(kind, match=message):
        mistake(net)
    assert_usable(net)


def test_a_python_layer_must_be_a_layer():
    with pytest.raises(TypeError, match=r"small_nets\.draw is not a subclass"):
        build(with_python_layer(linear_spec(), "draw"))


def test_a_message_may_quote_bytes_that_are_not_text():
    path = write(linear_spec())
    pathlib.Path(path).write_bytes(path.read_bytes().replace(b"InnerProduct", b"Caf\xe9"))
    with pytest.raises(caffe.Error, match="Caf"):
        caffe.Net(path, caffe.TEST)
