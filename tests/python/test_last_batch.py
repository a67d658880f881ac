"""Samples that do not fill a batch count as any others do: in forward_all and in `caffe test`."""

import re

import lmdb
import numpy as np
import pytest

import caffe
from checkout import command, needs_tools
from net_text import layer, net_of, source, write_file
from small_nets import assert_close, build, draw, linear, linear_spec, with_python_layer

DENSE = layer(
    "InnerProduct",
    "x",
    "y",
    'inner_product_param { num_output: 2 weight_filler { type: "xavier" } }',
)


def reshaped(bottom, top, *shape):
    dims = " ".join(f"dim: {extent}" for extent in shape)
    return layer("Reshape", bottom, top, f"reshape_param {{ shape {{ {dims} }} }}")


@pytest.mark.usefixtures("anywhere")
def test_forward_all_scores_no_padding():
    net = net_of(source("x", 4, 2) + source("label", 4) + layer("Accuracy", "x label", "y"))
    scores = net.forward_all(x=np.tile([0, 1], (6, 1)), label=[1, 1, 1, 0, 1, 0])
    assert_close(scores["y"], [0.75, 0.5])


def test_batch_statistics_see_no_padding():
    settings = "batch_norm_param { use_global_stats: false }"
    net = net_of(source("x", 4, 1) + layer("BatchNorm", "x", "y", settings))
    assert_close(net.forward_all(x=[[5], [9]])["y"], [[-1], [1]])


def test_padding_adds_no_gradient():
    text = DENSE + layer("EuclideanLoss", "y target", "loss")
    net = net_of(source("x", 4, 3) + source("target", 4, 2) + text, phase=caffe.TRAIN)
    net.params["y"][1].data[...] = 1
    x, target = draw(1, 3), draw(1, 2)
    values, _ = net.forward_backward_all(x=x, target=target)
    error = linear(net, x) - target
    assert_close(values["loss"], [(error**2).sum() / 2])
    assert_close(net.params["y"][1].diff, error[0])


def test_the_net_keeps_its_shapes_and_its_views():
    net = net_of(source("x", 4, 3) + DENSE)
    view, x = net.blobs["x"].data, draw(4, 3)
    net.forward_all(x=draw(5, 3))
    with pytest.raises(ValueError, match="broadcast"):
        net.forward_all(x=draw(1, 7))
    assert [blob.shape for blob in net.blobs.values()] == [(4, 3), (4, 2)]
    view[...] = x
    assert_close(net.forward()["y"], linear(net, x))


@pytest.mark.parametrize("shape", [(4, 6), (4, -1)])
def test_a_net_with_a_fixed_batch_gives_rows_but_no_sums(shape):
    fixed, x = source("x", 4, 2, 3) + reshaped("x", "y", *shape), draw(6, 2, 3)
    assert_close(net_of(fixed).forward_all(x=x)["y"], x.reshape(6, 6))
    with pytest.raises(ValueError, match="only batches of 4, and 'sum' would count the padding"):
        net_of(fixed + layer("Reduction", "y", "sum")).forward_all(x=x)


def test_a_python_layer_that_never_reshapes_gets_whole_batches():
    net, x = build(with_python_layer(linear_spec(), "Doubler")), draw(3, 3)
    assert_close(net.forward_all(x=x)["z"], 2 * linear(net, x))


SAMPLES = 7


def means_of_test(layers, batch_size):
    """Sample i is the value i, with the label 0 for the first four. `s` always picks class 0."""
    with lmdb.open("db") as database, database.begin(write=True) as records:
        for i in range(SAMPLES):
            datum = caffe.io.array_to_datum(np.full((1, 1, 1), i, np.uint8), int(i > 3))
            records.put(b"%d" % i, datum.SerializeToString())
    settings = f'data_param {{ source: "db" backend: LMDB batch_size: {batch_size} }}'
    text = layer("Data", "", "x label", settings)
    text += layer("InnerProduct", "x", "s", "inner_product_param { num_output: 2 }")
    net = net_of(text)
    net.params["s"][1].data[...] = 1, 0
    net.save("w.caffemodel")
    text += layer("Accuracy", "s label", "accuracy")
    text += layer("Reduction", "x", "mean", "reduction_param { operation: MEAN }")
    model = write_file("net.prototxt", text + layers)
    log = command("test", "-model", model, "-weights", "w.caffemodel").stderr
    means = {}
    for name, value in re.findall(r"\] (\w+) = (\S+)", log):
        means.setdefault(name, []).append(float(value))
    return means


@needs_tools
@pytest.mark.parametrize("batch_size", [4, 5, 9])
@pytest.mark.parametrize(
    "layers_for",
    [
        lambda size: layer("Softmax", "s", "prob"),
        lambda size: layer("Permute", "s", "by_class", "permute_param { order: 1 order: 0 }"),
        lambda size: reshaped("s", "fixed", size, 2),
        lambda size: reshaped("s", "spread", size, -1),
    ],
    ids=["rows", "columns", "fixed", "spread"],
)
def test_caffe_test_scores_every_sample(layers_for, batch_size):
    means = means_of_test(layers_for(batch_size), batch_size)
    assert_close(means["accuracy"], [4 / SAMPLES])
    assert_close(means["mean"], [3])


@needs_tools
def test_each_place_in_a_batch_has_the_mean_of_its_samples():
    means = means_of_test(layer("Power", "x", "copy"), 4)
    assert_close(means["copy"], [(0 + 4) / 2, (1 + 5) / 2, (2 + 6) / 2, 3])
