"""A view that Python holds shows each pass's results, and writes through it count."""

import gc
import weakref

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
)

pytestmark = pytest.mark.usefixtures("anywhere")


def test_held_views_work_in_both_directions():
    net = build(linear_spec())
    x, y, dx, dy = (getattr(net.blobs[n], side) for side in ("data", "diff") for n in "xy")
    weights, weight_diffs = net.params["y"][0].data, net.params["y"][0].diff
    for _ in range(3):
        x[...], dy[...], weights[...], weight_diffs[...] = draw(2, 3), draw(2, 4), draw(4, 3), 1
        net.forward()
        assert_close(y, x @ weights.T)
        net.backward()
        assert_close(dx, dy @ weights)
        assert_close(weight_diffs, 1 + dy.T @ x)
    net.clear_param_diffs()
    assert not weight_diffs.any()


def test_a_write_counts_after_its_view_is_dropped():
    net = build(linear_spec())
    row = net.blobs["x"].data[1]
    net.forward()
    row[...] = 1
    del row
    assert_close(net.forward()["y"], linear(net, np.array([[0, 0, 0], [1, 1, 1]])))


def test_a_view_of_shared_weights_counts_in_the_other_net():
    owner, guest = build(linear_spec()), build(linear_spec())
    guest.share_with(owner)
    weights, x = owner.params["y"][0].data, draw(2, 3)
    for _ in range(2):
        weights[...] = draw(4, 3)
        assert_close(guest.forward(x=x)["y"], x @ weights.T)


def test_held_views_follow_a_solver_and_its_callbacks():
    solver = caffe.get_solver(regression_settings())
    bias = solver.net.params["y"][1]
    values, gradient, seen = bias.data, bias.diff, []

    def on_gradients_ready():
        seen.append(gradient.copy())
        gradient[...] = -1

    solver.add_callback(lambda: None, on_gradients_ready)
    solver.step(3)
    assert_close(values, np.full(4, 0.3))
    assert_close(seen, np.repeat([[0], [0.2], [0.4]], 4, axis=1))  # Two rows of y = b.


def test_held_views_work_inside_a_net_callback():
    spec = linear_spec()
    spec.z = L.Power(spec.y, scale=3)
    net = build(spec)
    y = net.blobs["y"].data
    net.before_forward(lambda layer: np.add(y, 1, out=y) if layer == 2 else None)
    for x in (draw(2, 3), draw(2, 3)):
        assert_close(net.forward(x=x)["z"], 3 * (linear(net, x) + 1))


def test_a_python_layer_may_keep_its_views():
    spec = with_python_layer(linear_spec(), "Doubler")
    spec.out = L.Power(spec.z, scale=3)
    net = build(spec)
    for _ in range(2):
        x, d_out = draw(2, 3), draw(2, 4)
        assert_close(net.forward(x=x)["out"], 6 * linear(net, x))
        assert_close(net.backward(out=d_out)["x"], 6 * d_out @ net.params["y"][0].data)


def test_a_view_keeps_its_values_when_the_blob_outgrows_it():
    net = build(linear_spec())
    old = net.forward(x=draw(2, 3))["y"]
    expected = old.copy()
    net.blobs["x"].reshape(500, 3)
    assert net.forward(x=draw(500, 3))["y"].shape == (500, 4)
    np.testing.assert_array_equal(old, expected)


def test_a_python_layers_bottom_does_not_outlive_its_net():
    layer = build(with_python_layer(linear_spec(), "Doubler")).layers[-1]
    layer.x[...] = 1
    with pytest.raises(caffe.Error, match="its net is gone"):
        layer.bottom.reshape(1)


def test_a_solver_that_its_own_callback_names_is_collected():
    def make():
        solver = caffe.get_solver(regression_settings())
        solver.add_callback(lambda: solver.iter, lambda: None)
        solver.net.after_forward(lambda _: solver.iter)
        return weakref.ref(solver)

    reference = make()
    gc.collect()
    assert reference() is None


def test_keep_only_hides_the_other_blobs_until_keep_all():
    spec = linear_spec()
    spec.hidden = L.TanH(spec.y)
    spec.out = L.Power(spec.hidden, scale=3)
    net, x = build(spec, caffe.TEST), draw(2, 3)
    net.keep_only(["y"])
    results = net.forward(["y"], x=x)
    assert_close(results["y"], linear(net, x))
    assert_close(results["out"], 3 * np.tanh(linear(net, x)))
    with pytest.raises(caffe.Error, match=r"(?i)keep"):
        net.blobs["hidden"].data.sum()
    net.keep_all()
    assert_close(net.forward(["hidden"])["hidden"], np.tanh(linear(net, x)))
