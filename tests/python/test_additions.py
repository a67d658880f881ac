"""What OpenCL Caffe and Doppio add to Caffe 1.0's interface."""

import pathlib

import numpy as np
import pytest

import caffe
from caffe import layers as L
from small_nets import BUILD, assert_close, build, draw, linear, linear_spec, regression_settings

SINE_PLUGIN = BUILD / "examples" / "libsine_layer.so"
ROLL_PLUGIN = BUILD / "examples" / "libroll_layer.so"


def test_enumerate_devices_prints_a_line_for_each(capsys):
    count = caffe.enumerate_devices()
    lines = capsys.readouterr().out.splitlines()
    assert [line.split(":")[0] for line in lines] == [f"Device {n}" for n in range(count)]
    assert caffe.enumerate_devices(silent=True) == count
    assert not capsys.readouterr().out


def test_select_device_by_number_and_by_position(device):
    caffe.set_devices((device,))
    caffe.select_device(device, False)
    caffe.select_device(0, True)
    with pytest.raises(caffe.Error, match="no position 1"):
        caffe.select_device(1, True)
    with pytest.raises(caffe.Error, match="no device 999"):
        caffe.set_devices([device, 999])
    net, x = build(linear_spec()), draw(2, 3)
    assert_close(net.forward(x=x)["y"], linear(net, x))


def test_a_solver_comes_from_settings_or_a_file():
    settings = regression_settings(max_iter=2, type="Nesterov", momentum=0.5)
    path = pathlib.Path("solver.prototxt")
    path.write_text(str(settings))
    for solver in (
        caffe.get_solver(settings),
        caffe.get_solver(path),
        caffe.get_solver_from_file(str(path)),
    ):
        solver.net.params["y"][1].data[...] = 1
        solver.solve()
        assert (solver.iter, solver.param.momentum) == (2, 0.5)
        # The gradient is 2b: b goes 1, 0.7, 0.44.
        assert_close(solver.net.params["y"][1].data, np.full(4, 0.44))


@pytest.mark.usefixtures("anywhere")
def test_apply_update_uses_the_diffs_as_they_are():
    solver = caffe.get_solver(regression_settings())
    solver.net.params["y"][1].diff[...] = [1, 2, 3, 4]
    solver.apply_update()
    assert solver.iter == 1
    assert_close(solver.net.params["y"][1].data, [-0.1, -0.2, -0.3, -0.4])


@pytest.mark.usefixtures("anywhere")
def test_set_input_arrays_with_and_without_a_layer_index():
    spec = caffe.NetSpec()
    shape = {"batch_size": 2, "channels": 1, "height": 2, "width": 3, "ntop": 2}
    spec.a, spec.a_label = L.MemoryData(**shape)
    spec.b, spec.b_label = L.MemoryData(**shape)
    net = build(spec)
    a, b, labels = draw(4, 1, 2, 3), draw(2, 1, 2, 3), draw(4)
    net.set_input_arrays(data=a, labels=labels)
    net.set_input_arrays(1, b, labels[2:].reshape(2, 1, 1, 1))
    for rows in (slice(0, 2), slice(2, 4)):
        results = net.forward()
        assert_close(results["a"], a[rows])
        assert_close(results["b"], b)
        assert_close(results["b_label"].ravel(), labels[2:])
    with pytest.raises(caffe.Error, match="contiguous"):
        net.set_input_arrays(a[::2], labels[:2])


def test_set_layer_input_arrays_with_volumes_and_no_labels():
    spec = caffe.NetSpec()
    spec.a, spec.a_label = L.MemoryData(dim=[1, 2], ntop=2)
    spec.b = L.MemoryData(dim=[1, 2, 3, 2, 2])
    net, a, b = build(spec), draw(1, 2), draw(2, 2, 3, 2, 2)
    net.set_layer_input_arrays(net.layers[0], a, draw(1))
    net.set_layer_input_arrays(net.layer_dict["b"], b, None)
    for sample in range(2):
        assert_close(net.forward()["b"][0], b[sample])
    with pytest.raises(caffe.Error, match="1 samples but 0 labels"):
        net.set_input_arrays(0, a, None)
    with pytest.raises(caffe.Error, match=r"expected \(N, 2, 3, 2, 2\)"):
        net.set_input_arrays(1, a, None)
    with pytest.raises(ValueError, match="not one of this net's"):
        net.set_layer_input_arrays(build(spec).layers[1], b, None)


@pytest.mark.usefixtures("device")
def test_set_precision_rounds_activations_but_not_weights():
    net, x = build(linear_spec()), draw(2, 3)
    weights, exact = net.params["y"][0].data.copy(), linear(net, x)
    caffe.set_precision("bf16")
    y = net.forward(x=x)["y"]
    assert not (y.view(np.uint32) & 0xFFFF).any()
    np.testing.assert_allclose(y, exact, atol=0.05)
    np.testing.assert_array_equal(net.params["y"][0].data, weights)


@pytest.mark.usefixtures("anywhere")
@pytest.mark.skipif(not SINE_PLUGIN.exists(), reason="the examples are not built")
def test_a_plugins_layer_runs_inside_a_net():
    caffe.load_plugin(SINE_PLUGIN)
    spec = linear_spec()
    spec.z = L.Sine(spec.y)
    net, x = build(spec), draw(2, 3)
    net.params["z"][0].data[...] = 2
    assert_close(net.forward(x=x)["z"], np.sin(2 * linear(net, x)))


@pytest.mark.usefixtures("anywhere")
@pytest.mark.skipif(not ROLL_PLUGIN.exists(), reason="the examples are not built")
def test_a_plugins_settings_come_from_a_net_spec_and_from_a_forks_prototxt(tmp_path):
    caffe.load_plugin(ROLL_PLUGIN)
    spec = linear_spec()
    spec.z = L.Roll(spec.x, roll_param={"shift": -1})
    x = draw(2, 3)
    assert_close(build(spec).forward(x=x)["z"], np.roll(x, -1, axis=1))

    model = tmp_path / "net.prototxt"
    model.write_text(
        f"""{linear_spec().to_proto()}
        layer {{ name: "z" type: "Roll" bottom: "x" top: "z" roll_param {{ axis: 0 }} }}"""
    )
    assert_close(caffe.Net(model, caffe.TEST).forward(x=x)["z"], np.roll(x, 1, axis=0))


def test_a_layer_shows_its_settings_as_opencl_caffes_do():
    settings = build(linear_spec()).layers[1].layer_param
    assert (settings.name, settings.type) == ("y", "InnerProduct")
    assert (settings.top_size, settings.get_top(0)) == (1, "y")
    assert (settings.bottom_size, settings.get_bottom(0)) == (1, "x")
    with pytest.raises(AttributeError, match="fixed"):
        settings.name = "other"


def test_a_solver_shows_its_max_iter():
    assert caffe.get_solver(regression_settings(max_iter=7)).max_iter == 7


def test_a_weighted_euclidean_loss_has_opencl_caffes_gradient():
    spec = caffe.NetSpec()
    spec.a, spec.b, spec.w = L.Input(shape={"dim": [2, 3]}, ntop=3)
    spec.loss = L.EuclideanLoss(spec.a, spec.b, spec.w)
    net = build(spec)
    a, b, w = draw(3, 2, 3)
    assert_close(net.forward(a=a, b=b, w=w)["loss"], np.mean((w * (a - b)) ** 2) / 2)
    net.backward()
    assert_close(net.blobs["a"].diff, w * (a - b) / 6)
    assert_close(net.blobs["b"].diff, w * (b - a) / 6)
