"""Nets with int8 layers: what they compute, how they fuse, and Intel Caffe's spelling."""

import pathlib

import numpy as np
import pytest

import caffe
from caffe.proto import caffe_pb2
from checkout import command, error_of
from net_text import layer, net_of, output_of, source, write_file
from small_nets import draw


def int8(scale, zero_point=0):
    return f"int8_param {{ scale: {scale} zero_point: {zero_point} }}"


def conv(bottom, top, filters, window, rounding=""):
    fillers = 'weight_filler { type: "msra" } bias_filler { type: "gaussian" std: 0.1 }'
    settings = f"convolution_param {{ num_output: {filters} {window} {fillers} }} {rounding}"
    return layer("Convolution", bottom, top, settings)


def rounded(x, scale, zero_point=0):
    scale = np.float32(scale)
    return np.clip(np.rint(x * (1 / scale)), -zero_point, 255 - zero_point) * scale


def int8_weights(weights):
    scales = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True) / 127
    return np.rint(weights / scales) * scales


def steps_of(text):
    """What the plan runs that has to do with bytes, in order."""
    printed = command("summary", "-plan", "-model", write_file("plan.prototxt", text)).stdout
    words = ("int8 product", "int8 pooling", "int8 join", "dequantize", "requantize", "quantize")
    lines = [line for line in printed.splitlines() if line.startswith("forward")]
    return [
        [w for w in words if f" {w}" in line] for line in lines if any(w in line for w in words)
    ]


EVERY_FUSION = (
    source("x", 2, 3, 13, 11)
    + conv("x", "a", 16, "kernel_size: 3 stride: 2 pad_mode: SAME_LOWER", int8(0.008, 128))
    + layer("ReLU", "a", "a", name="relu")
    + layer("Pooling", "a", "p", "pooling_param { pool: MAX kernel_size: 2 stride: 1 }")
    + conv("p", "b", 16, "kernel_size: 3 pad: 1 group: 16", int8(0.012))
    + layer("ReLU6", "b", "b", name="relu6")
    + conv("b", "c", 16, "kernel_size: 3 pad: 1", int8(0.02))
    + layer("Quantize", "c", "early", int8(0.03, 120))
    + layer("Quantize", "p", "shortcut", int8(0.012))
    + layer("Eltwise", "shortcut early", "sum")
    + layer("ReLU", "sum", "sum", name="after")
    + conv("sum", "left", 8, "kernel_size: 1", int8(0.02))
    + conv("sum", "right", 12, "kernel_size: 1 group: 4", int8(0.02))
    + layer("Concat", "left right", "both")
    + layer(
        "Pooling",
        "both",
        "mean",
        f"pooling_param {{ pool: AVE global_pooling: true }} {int8(0.06, 130)}",
    )
    + layer(
        "InnerProduct",
        "mean",
        "y",
        'inner_product_param { num_output: 5 weight_filler { type: "msra" } }' + int8(0.03, 127),
    )
)


@pytest.mark.parametrize(
    "window",
    [
        "kernel_size: 3 pad: 1",
        "kernel_size: 4 stride: 2 pad_mode: SAME_LOWER",
        "kernel_size: 3 stride: 2 pad_mode: SAME_UPPER group: 2",
        "kernel_size: 2 dilation: 2 axis: 2",
    ],
)
def test_a_layer_multiplies_its_rounded_bottom_and_weights(anywhere, window):
    head = source("x", 2, 4, 6, 8)
    net = net_of(head + conv("x", "y", 6, window, int8(0.007, 100)))
    plain = net_of(head + conv("x", "y", 6, window))
    x = draw(2, 4, 6, 8)
    for _ in range(2):
        weights, bias = net.params["y"]
        weights.data[...] = draw(*weights.shape)
        found = output_of(net, x=x)
        plain.params["y"][0].data[...] = int8_weights(weights.data)
        plain.params["y"][1].data[...] = bias.data
        np.testing.assert_allclose(found, output_of(plain, x=rounded(x, 0.007, 100)), atol=2e-5)


def test_quantize_rounds_and_saturates(anywhere):
    net = net_of(source("x", 2, 3, 5) + layer("Quantize", "x", "y", int8(0.005, 60)))
    x = draw(2, 3, 5)
    np.testing.assert_array_equal(output_of(net, x=x), rounded(x, 0.005, 60))


def test_no_plan_changes_a_bit(anywhere):
    net, x = net_of(EVERY_FUSION), draw(2, 3, 13, 11)
    with_all_blobs = output_of(net, x=x)
    assert len(np.unique(with_all_blobs)) == with_all_blobs.size
    for index in range(len(net.layers)):
        net._forward(index, index)
    np.testing.assert_array_equal(net.blobs["y"].data, with_all_blobs)
    net.keep_only([])
    for _ in range(4):  # The last are replays.
        np.testing.assert_array_equal(output_of(net, x=x), with_all_blobs)
    caffe.set_mode_cpu()
    np.testing.assert_array_equal(output_of(net, x=x), with_all_blobs)


def test_values_stay_in_bytes_from_the_input_to_the_output():
    product, pooling = ["int8 product"], ["int8 pooling"]
    assert steps_of(EVERY_FUSION) == [
        ["quantize"], product, pooling, product, product, product, product, ["int8 join"], pooling,
        ["int8 product", "dequantize"],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (layer("Quantize", "x", "y"), "needs int8_param"),
        (layer("Quantize", "x", "y", int8(0)), "scale is 0, but must be above 0"),
        (layer("Quantize", "x", "y", int8(1, 256)), "zero_point is 256"),
        (layer("ReLU", "x", "y", int8(1)), "has no effect on a layer of type ReLU"),
        (
            conv("x", "y", 3, "kernel_size: 1", "int8_param { scale: 1 weight_scale: [1, 2] }"),
            "2 of weight_scale, for 3",
        ),
        (conv("x", "y", 3, "kernel_size: 1 axis: 0", int8(1)), "at most two spatial axes"),
        (
            layer("InnerProduct", "x", "y", f"inner_product_param {{ num_output: 1 }} {int8(1)}"),
            "from 1 to 65793",
        ),
        (
            layer(
                "InnerProduct",
                "x",
                "y",
                f"inner_product_param {{ num_output: 1 transpose: true }} {int8(1)}",
            ),
            "without transpose",
        ),
        (conv("x", "y", 3, "kernel_size: 1", "quantization_param { bw_params: 4 }"), "needs 8 for"),
        (
            conv(
                "x", "y", 3, "kernel_size: 1", "quantization_param { bw_params: 8 bw_layer_in: 8 }"
            ),
            "needs scale_in",
        ),
    ],
)
def test_refuses_settings_that_cannot_be_right(text, complaint):
    with pytest.raises(caffe.Error, match=complaint):
        net_of(source("x", 1, 2, 200, 200) + text)


def test_cannot_be_trained():
    text = EVERY_FUSION + layer("Reduction", "y", "loss", "loss_weight: 1")
    net = net_of(text)
    assert net.forward()["loss"] != 0
    with pytest.raises(caffe.Error, match="an int8 layer has no backward pass"):
        net.backward()
    write_file(
        "solver.prototxt",
        'net: "net.prototxt" base_lr: 1 lr_policy: "fixed" max_iter: 1 solver_mode: CPU',
    )
    assert "an int8 layer cannot be trained" in error_of("train", "-solver", "solver.prototxt")


def test_saves_weights_as_bytes_only_if_nothing_is_lost():
    text = source("x", 1, 4, 3, 3) + conv("x", "y", 5, "kernel_size: 3", int8(0.01, 128))
    net = net_of(text)
    weights = net.params["y"][0].data
    for are_rounded in (False, True):
        net.save("net.caffemodel")
        stored = caffe_pb2.NetParameter.FromString(pathlib.Path("net.caffemodel").read_bytes())
        assert len(stored.layer[1].blobs[0].int8_data) == are_rounded * weights.size
        np.testing.assert_array_equal(net_of(text, "net.caffemodel").params["y"][0].data, weights)
        weights[...] = int8_weights(weights)

    stored.layer[1].blobs[0].int8_scale.pop()
    with pytest.raises(caffe.Error, match="damaged: it is 5x4x3x3, but has 180 bytes and 4 scales"):
        net_of(text, write_file("cut.caffemodel", stored.SerializeToString()))


def intel(scale_in, scale_out, more=""):
    bits = f"bw_layer_in: 8 bw_params: 8 bw_layer_out: {8 if scale_out else 32}"
    return f"quantization_param {{ {bits} scale_in: {scale_in} scale_out: {scale_out} {more} }}"


def test_obeys_intel_caffes_scales(anywhere):
    text = (
        source("x", 2, 4, 3, 3)
        + conv(
            "x", "a", 4, "kernel_size: 1", intel(64, 32, "is_negative_input: true scale_params: 8")
        )
        + layer("ReLU", "a", "a", name="relu")
        + conv("a", "b", 4, "kernel_size: 1", intel(32, 16, "scale_params: 999"))
        + layer("Scale", "b", "b", "scale_param { filler { value: -2 } }", name="scale")
        + layer("Eltwise", "a b", "sum")
        + conv(
            "sum", "y", 2, "kernel_size: 1", intel(16, 0, "is_negative_input: true fl_params: 4")
        )
    )
    net, x = net_of(text), draw(2, 4, 3, 3)

    def product(name, x, round_weights):
        weights, bias = (blob.data for blob in net.params[name])
        return (
            np.einsum("kc,nchw->nkhw", round_weights(weights)[..., 0, 0], x) + bias[:, None, None]
        )

    a = rounded(product("a", rounded(x, 1 / 64, 128), lambda w: rounded(w, 1 / 8, 128)), 1 / 32)
    total = rounded(a - 2 * product("b", a, int8_weights), 1 / 16, 128)
    expected = product("y", total, lambda w: rounded(w, 1 / 16, 128))
    net.keep_only([])
    np.testing.assert_allclose(output_of(net, x=x), expected, atol=1e-5)
    assert steps_of(text) == [["quantize"], *[["int8 product"]] * 2, ["int8 product", "dequantize"]]
