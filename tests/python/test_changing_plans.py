"""A value depends neither on the plan that computes it nor on the plans that ran before."""

import contextlib
import itertools

import numpy as np
import pytest

import caffe
from net_text import layer, net_of
from small_nets import assert_close

pytestmark = pytest.mark.usefixtures("anywhere")


def dense(bottom, top):
    settings = 'num_output: 4 weight_filler { type: "gaussian" } bias_filler { type: "gaussian" }'
    return layer("InnerProduct", bottom, top, f"inner_product_param {{ {settings} }}")


def scale(blob):
    return layer("Scale", blob, blob, "scale_param { filler { value: 10 } }", name="scale")


def relu(blob):
    return layer("ReLU", blob, blob, name=f"{blob}_relu")


def with_loss(*layers):
    """The layers lead from `a` to `y`."""
    ones = "dummy_data_param { shape { dim: 3 dim: 4 } data_filler { value: 1 } }"
    loss = layer("Reduction", "y", "loss", "loss_weight: 0.1 reduction_param { operation: SUMSQ }")
    return layer("DummyData", "", "x", ones) + dense("x", "a") + "".join(layers) + loss


NETS = {
    "fork": with_loss(dense("a", "b"), dense("a", "c"), layer("Eltwise", "b c", "y")),
    "three_readers": with_loss(
        dense("a", "b"), layer("TanH", "a", "c"), dense("a", "d"), layer("Eltwise", "b c d", "y")
    ),
    "residual": with_loss(dense("a", "b"), scale("b"), layer("Eltwise", "a b", "y"), relu("y")),
    "concat": with_loss(dense("a", "b"), relu("b"), dense("a", "c"), layer("Concat", "b c", "y")),
    "scale_in_place": with_loss(scale("a"), layer("ReLU", "a", "y")),
    "scale_in_place_on_a_view": with_loss(
        layer("Sigmoid", "a", "s"), layer("Flatten", "s", "b"), scale("b"), layer("ReLU", "b", "y")
    ),
}
for_each_net = pytest.mark.parametrize("text", NETS.values(), ids=NETS)


def build(text):
    caffe.set_random_seed(1)
    return net_of(text, phase=caffe.TRAIN)


def plain(text):
    """A net that runs layer by layer, as any does that has a callback."""
    net = build(text)
    net.after_forward(lambda layer: None)
    return net


def cuts(net):
    return list(itertools.pairwise(net.layer_dict))


def gradients(net):
    return np.concatenate([blob.diff.ravel() for blobs in net.params.values() for blob in blobs])


def whole_pass(net):
    net.clear_param_diffs()
    net.forward()
    net.backward()
    return gradients(net)


def assert_right_or_unreadable(net, reference, side):
    for name, blob in net.blobs.items():
        with contextlib.suppress(caffe.Error):
            assert_close(getattr(blob, side), getattr(reference.blobs[name], side))


@for_each_net
def test_gradients_after_keep_only(text):
    net, expected = build(text), whole_pass(plain(text))
    for name in net.blobs:
        net.keep_all()
        assert_close(whole_pass(net), expected)
        net.keep_only([name])
        assert_close(whole_pass(net), expected)


@for_each_net
def test_gradients_in_and_after_a_pass_in_parts(text):
    net, expected = build(text), whole_pass(plain(text))
    net.keep_only()
    for before, after in cuts(net):
        net.clear_param_diffs()
        net.forward(end=before)
        net.forward(start=after)
        net.backward()
        assert_close(gradients(net), expected)
        assert_close(whole_pass(net), expected)


@for_each_net
def test_gradients_once_a_callback_is_added(text):
    net = build(text)
    net.keep_only()
    expected = whole_pass(net)
    net.before_backward(lambda layer: None)
    assert_close(whole_pass(net), expected)


@for_each_net
def test_debug_info_does_not_change_what_is_learned(text, tmp_path):
    def train(settings):
        (tmp_path / "net.prototxt").write_text(text)
        (tmp_path / "solver.prototxt").write_text(
            f'net: "net.prototxt" base_lr: 1e-4 lr_policy: "fixed" random_seed: 1 {settings}'
        )
        solver = caffe.get_solver("solver.prototxt")
        solver.net.keep_only()
        solver.step(4)
        return gradients(solver.net)

    assert_close(train("display: 2 debug_info: true"), train(""))


@for_each_net
def test_no_blob_is_left_half_done(text):
    net, reference = build(text), plain(text)
    whole_pass(reference)
    net.keep_only()
    net.forward()
    assert_right_or_unreadable(net, reference, "data")
    for before, after in cuts(net):
        net.forward(end=before)
        net.forward(start=after)
        assert_right_or_unreadable(net, reference, "data")
        net.backward()
        assert_right_or_unreadable(net, reference, "diff")


@for_each_net
def test_a_blob_that_is_kept_too_late_does_not_read_as_zero(text):
    net, reference = build(text), plain(text)
    whole_pass(reference)
    net.keep_only()
    net.forward()
    net.keep_all()
    net.backward()
    assert_right_or_unreadable(net, reference, "diff")


def test_gradients_edited_between_two_parts_count():
    def gradients_with_edit(net):
        net.forward()
        for diff in net.backward(end="y").values():
            diff *= 0.5
        net.backward(start="c")
        return gradients(net)

    net = build(NETS["concat"])
    net.keep_only()
    assert_close(gradients_with_edit(net), gradients_with_edit(plain(NETS["concat"])))
