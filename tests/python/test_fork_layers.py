"""The forks' layers that need a net, or a reference of their own."""

import itertools

import numpy as np
import pytest

import caffe
from net_text import layer, net_of, output_of, source
from onnx_node import run_node
from small_nets import assert_close, draw

BACKWARD = "force_backward: true "


def test_transpose_is_permute():
    net = net_of(
        source("x", 2, 3, 4) + layer("Transpose", "x", "y", "transpose_param { dim: [2, 0, 1] }")
    )
    x = draw(2, 3, 4)
    assert_close(output_of(net, x=x), x.transpose(2, 0, 1))


def test_auto_crop_lines_its_bottoms_up():
    padded = "convolution_param { num_output: 1 kernel_size: 1 pad: 2 weight_filler { value: 1 } }"
    net = net_of(
        source("x", 1, 1, 3, 4)
        + layer("Convolution", "x", "wide", padded)
        + layer("AutoCrop", "wide x", "y")
    )
    x = draw(1, 1, 3, 4)
    assert_close(output_of(net, x=x), x)


def test_unpooling_returns_each_maximum_to_its_place():
    window = "kernel_size: 2 stride: 2"
    net = net_of(f"""
        input: "x" input_dim: [1, 1, 3, 3]
        layers {{ type: POOLING name: "pool" bottom: "x" top: "pool" top: "mask"
                  pooling_param {{ pool: MAX {window} }} }}
        layers {{ type: UNPOOLING name: "y" bottom: "pool" bottom: "mask" top: "y"
                  unpooling_param {{ unpool: MAX {window} unpool_size: 3 }} }}""")
    x = [[[[1, 2, 3], [9, 4, 5], [6, 7, 8]]]]
    assert_close(output_of(net, x=x), [[[[0, 0, 0], [9, 0, 5], [0, 7, 8]]]])


def test_a_bare_normalize_beside_unit_weights_gives_cosines(anywhere):
    classes = "inner_product_param { num_output: 3 normalize: true bias_term: false }"
    net = net_of(
        source("x", 2, 4)
        + layer("Normalize", "x", "unit")
        + layer("InnerProduct", "unit", "y", classes)
    )
    assert list(net.params) == ["y"]
    for _ in range(3):
        x, weights = 9 * draw(2, 4), 9 * draw(3, 4)
        net.params["y"][0].data[...] = weights
        x_unit, w_unit = (a / np.linalg.norm(a, axis=1, keepdims=True) for a in (x, weights))
        assert_close(output_of(net, x=x), x_unit @ w_unit.T)


def test_centres_move_whatever_the_loss_weight(anywhere):
    settings = (
        'loss_weight: 0.01 center_loss_param { num_output: 4 center_filler { type: "gaussian" } }'
    )
    net = net_of(
        BACKWARD
        + source("x", 3, 2)
        + source("label", 3)
        + layer("CenterLoss", "x label", "y", settings),
        phase=caffe.TRAIN,
    )
    x, labels, centres = draw(3, 2), np.array([2, 0, 2]), net.params["y"][0]
    output_of(net, x=x, label=labels)
    assert_close(net.backward()["x"], 0.01 * (x - centres.data[labels]) / 3)
    pulls = [(centres.data[k] - x[labels == k]).sum(0) / (1 + sum(labels == k)) for k in range(4)]
    assert_close(centres.diff, pulls)


def test_ctc_sums_every_path_and_its_gradient_is_that_of_the_sum(anywhere):
    steps, classes, spellings = 5, 3, [(1, 1), (2, 1, 2), ()]
    labels = [[*spelling, 0, 0, 0][:3] for spelling in spellings]
    x = 3 * draw(steps, len(spellings), classes)
    p = np.exp(x) / np.exp(x).sum(2, keepdims=True)
    through = np.zeros(x.shape)
    for path in itertools.product(range(classes), repeat=steps):
        spelling = tuple(k for k, _ in itertools.groupby(path) if k != 0)
        if spelling in spellings:
            places = range(steps), spellings.index(spelling), path
            through[places] += p[places].prod()
    totals = through.sum(2, keepdims=True)

    net = net_of(
        BACKWARD
        + source("x", *x.shape)
        + source("label", 3, 3, 1, 1)
        + layer("WarpCTCLoss", "x label", "y"),
        phase=caffe.TRAIN,
    )
    assert_close(output_of(net, x=x, label=labels), -np.log(totals[0]).mean())
    assert_close(net.backward()["x"], p - through / totals)


def test_the_forks_lstm_is_caffes_with_its_parameters_in_another_order():
    fillers = 'num_output: 3 weight_filler { type: "gaussian" } bias_filler { type: "gaussian" }'
    net = net_of(
        source("x", 4, 2, 5)
        + layer(
            "ContinuationIndicator",
            "",
            "cont",
            "continuation_indicator_param { time_step: 4 batch_size: 2 }",
        )
        + layer("LSTM", "x cont", "expected", f"recurrent_param {{ {fillers} }}")
        + layer("Lstm", "x", "y", "lstm_param { num_output: 3 }")
    )
    for own, position in zip(net.params["y"], [0, 2, 1], strict=True):
        own.data[...] = net.params["expected"][position].data
    assert_close(output_of(net, x=draw(4, 2, 5)), net.blobs["expected"].data)


def test_clipping_threshold_bounds_the_gradient_of_each_gate():
    settings = "lstm_param { num_output: 1 clipping_threshold: 0.01 weight_filler { value: 1 } }"
    net = net_of(
        BACKWARD + source("x", 1, 1, 1) + layer("Lstm", "x", "y", settings), phase=caffe.TRAIN
    )
    net.backward(y=np.ones_like(output_of(net, x=[[[1]]])))
    assert_close(net.params["y"][2].diff, [0.01, 0, 0.01, 0.01])


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align_is_onnx_runtimes(anywhere, aligned, ratio):
    x = draw(2, 4, 6, 7)
    regions = np.float32([[1, 1, 2, 9.5, 7], [0, -5, -3, 20, 15], [1, 4, 4, 4.5, 4.25]])
    settings = (
        f"pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 sampling_ratio: {ratio} aligned: {aligned}"
    )
    net = net_of(
        source("x", *x.shape)
        + source("regions", 3, 5)
        + layer("ROIAlign", "x regions", "y", f"roi_align_param {{ {settings} }}")
    )
    (expected,) = run_node(
        "RoiAlign",
        [x, regions[:, 1:], np.int64(regions[:, 0])],
        output_height=2,
        output_width=3,
        spatial_scale=0.5,
        sampling_ratio=ratio,
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )
    assert_close(output_of(net, x=x, regions=regions), expected)
