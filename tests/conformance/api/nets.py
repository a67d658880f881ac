"""caffe.Net."""

import gc

import numpy as np

import caffe

from .common import (
    LINEAR,
    REGRESSION,
    SMALL,
    close,
    linear,
    net_from,
    raises,
    random,
    read_message,
    same_weights,
)


def test_net_introspection():
    net = net_from(SMALL)
    assert list(net.blobs) == ["x", "conv", "y"] and list(net.params) == ["conv", "fc"]
    assert list(net._layer_names) == list(net.layer_dict) == ["x", "conv", "act", "fc"]
    assert list(net._blob_names) == ["x", "conv", "y"]
    assert [layer.type for layer in net.layers] == ["Input", "Convolution", "TanH", "InnerProduct"]
    assert [len(layer.blobs) for layer in net.layers] == [0, 2, 0, 2]
    assert net.inputs == ["x"] and net.outputs == ["y"]
    assert (
        net.top_names["fc"] == ["y"]
        and net.bottom_names["act"] == ["conv"]
        and net.bottom_names["x"] == []
    )
    assert [p.data.shape for p in net.params["conv"]] == [(2, 3, 3, 3), (2,)]
    assert raises(KeyError, lambda: net.blobs["absent"]) and raises(
        KeyError, lambda: net.params["act"]
    )


def test_net_params_are_live():
    net = net_from(LINEAR)
    x = random(2, 3)
    net.forward(x=x)
    net.params["fc"][0].data[...] = 0
    net.layers[1].blobs[-1].data[...] = [1, 2, 3, 4]
    close(net.forward(x=x)["y"], [[1, 2, 3, 4]] * 2)


def test_net_missing_files_raise():
    assert raises(RuntimeError, caffe.Net, "absent.prototxt", caffe.TEST)
    assert raises(RuntimeError, net_from, LINEAR, weights="absent.caffemodel")


def test_forward_results():
    net = net_from(SMALL)
    x = random(2, 3, 4, 5)
    out = net.forward(x=x.astype(np.float64))
    assert isinstance(out, dict) and set(out) == {"y"}
    assert set(net.forward(blobs=["conv"])) == {"y", "conv"}
    assert set(net.forward(end="act")) == {"conv"}  # the layer's tops, not its name
    assert set(net.forward(start="fc", end="fc", blobs=["x"])) == {"y", "x"}
    close(net.blobs["x"].data, x)


def test_forward_checks_its_arguments():
    net = net_from(LINEAR)
    assert raises(Exception, net.forward, wrong=random(2, 3))
    assert raises(Exception, net.forward, x=random(5, 3))
    assert raises(ValueError, net.forward, start="absent")
    assert net.forward(x=random(2, 3))["y"].shape == (2, 4)


def test_backward_results():
    net = net_from(LINEAR)
    x, dy = random(2, 3), random(2, 4)
    net.forward(x=x)
    out = net.backward(y=dy)
    assert set(out) == {"x"}
    close(out["x"], dy.dot(net.params["fc"][0].data))
    close(net.params["fc"][0].diff, dy.T.dot(x))
    assert set(net.backward(diffs=["y"])) == {"x", "y"} and set(net.backward(end="fc")) == {"x"}
    assert raises(Exception, net.backward, wrong=dy)


def test_forward_all_pads_the_last_batch():
    net = net_from(LINEAR)
    for rows in (1, 4, 5):
        x = random(rows, 3)
        out = net.forward_all(x=x, blobs=["x"])
        close(out["y"], linear(net, x))
        close(out["x"], x)


def test_forward_backward_all():
    net = net_from(LINEAR)
    x, dy = random(5, 3), random(5, 4)
    outs, diffs = net.forward_backward_all(x=x, y=dy)
    close(outs["y"], linear(net, x))
    close(diffs["x"], dy.dot(net.params["fc"][0].data))


def test_loss_weights():
    net = net_from(REGRESSION)
    assert list(net.blob_loss_weights.items()) == [("x", 0), ("y", 0), ("loss", 0.5)]
    loss = net.forward(x=random(2, 3))["loss"]
    assert loss.shape == ()
    close(float(loss), (net.blobs["y"].data ** 2).sum())  # the blob is not weighted
    close(net.blobs["loss"].diff, 0.5)


def test_net_callbacks():
    net, calls = net_from(LINEAR), []
    for name in ("before_forward", "after_forward", "before_backward", "after_backward"):
        getattr(net, name)(lambda layer, name=name: calls.append(f"{name[0]}{layer}"))
    net.forward()
    assert calls == ["b0", "a0", "b1", "a1"], calls


def test_save_and_load():
    net = net_from(SMALL)
    net.save("w.caffemodel")
    other = net_from(SMALL)
    assert not same_weights(net, other)
    other.copy_from("w.caffemodel")
    assert same_weights(net, other)
    assert same_weights(net, caffe.Net("net.prototxt", "w.caffemodel", caffe.TEST))
    assert same_weights(net, caffe.Net("net.prototxt", caffe.TEST, weights="w.caffemodel"))
    assert same_weights(
        net, caffe.Net(network_file="net.prototxt", phase=caffe.TEST, weights="w.caffemodel")
    )


def test_save_and_load_hdf5():
    net = net_from(SMALL)
    net.save_hdf5("w.h5")
    with open("w.h5", "rb") as f:
        assert f.read(4) == b"\x89HDF"
    other = net_from(SMALL)
    other.load_hdf5("w.h5")
    assert same_weights(net, other)


def test_saved_model_contents():
    from caffe.proto import caffe_pb2

    net = net_from('name: "small" ' + SMALL)
    net.save("w.caffemodel")
    model = read_message(caffe_pb2.NetParameter(), "w.caffemodel")
    assert model.name == "small" and [layer.name for layer in model.layer] == [
        "x",
        "conv",
        "act",
        "fc",
    ]
    layer = model.layer[1]
    assert (layer.type, list(layer.bottom), layer.convolution_param.num_output) == (
        "Convolution",
        ["x"],
        2,
    )
    assert list(layer.blobs[0].shape.dim) == [2, 3, 3, 3] and len(layer.blobs[0].diff) == 0
    close(np.array(layer.blobs[0].data), net.params["conv"][0].data.ravel())


def test_share_with():
    owner, guest = net_from(LINEAR), net_from(LINEAR, caffe.TEST)
    guest.share_with(owner)
    x = random(2, 3)
    guest.forward(x=x)
    owner.params["fc"][0].data[...] = random(4, 3)
    close(guest.forward(x=x)["y"], linear(owner, x))
    owner.params["fc"][0].diff[...] = 1
    assert not guest.params["fc"][0].diff.any()  # only data is shared


def test_set_input_arrays_checks_its_arguments():
    net = net_from(
        'layer { name: "m" type: "MemoryData" top: "x" top: "label" '
        "memory_data_param { batch_size: 2 channels: 1 height: 2 width: 3 } }"
    )
    x, labels = random(4, 1, 2, 3), random(4)
    for bad in (
        (x.astype(np.float64), labels),
        (x[:3], labels[:3]),
        (x, labels[:2]),
        (random(4, 1, 3, 2), labels),
    ):
        assert raises(RuntimeError, net.set_input_arrays, *bad)
    assert raises(RuntimeError, net_from(LINEAR).set_input_arrays, x, labels)
    net.set_input_arrays(x.copy(), labels.copy())  # the net keeps these alive
    gc.collect()
    close(net.forward()["x"], x[:2])
