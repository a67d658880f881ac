"""The module's own names, and blobs."""

import gc

import numpy as np

import caffe

from .common import LINEAR, SMALL, close, linear, net_from, raises, random

# ---------------------------------------------------------------- module


def test_module_constants():
    assert (caffe.TRAIN, caffe.TEST) == (0, 1)
    assert isinstance(caffe.__version__, str)
    for name in (
        "set_mode_cpu",
        "set_mode_gpu",
        "set_device",
        "set_random_seed",
        "init_log",
        "log",
    ):
        assert callable(getattr(caffe, name)), name
    assert caffe.solver_count() == 1 and caffe.solver_rank() == 0


def test_layer_type_list():
    expected = [
        "AbsVal",
        "Accuracy",
        "ArgMax",
        "BNLL",
        "BatchNorm",
        "BatchReindex",
        "Bias",
        "Concat",
        "ContrastiveLoss",
        "Convolution",
        "Crop",
        "Data",
        "Deconvolution",
        "Dropout",
        "DummyData",
        "ELU",
        "Eltwise",
        "Embed",
        "EuclideanLoss",
        "Exp",
        "Filter",
        "Flatten",
        "HDF5Data",
        "HDF5Output",
        "HingeLoss",
        "Im2col",
        "ImageData",
        "InfogainLoss",
        "InnerProduct",
        "Input",
        "LRN",
        "LSTM",
        "LSTMUnit",
        "Log",
        "MVN",
        "MemoryData",
        "MultinomialLogisticLoss",
        "PReLU",
        "Parameter",
        "Pooling",
        "Power",
        "Python",
        "RNN",
        "ReLU",
        "Reduction",
        "Reshape",
        "SPP",
        "Scale",
        "Sigmoid",
        "SigmoidCrossEntropyLoss",
        "Silence",
        "Slice",
        "Softmax",
        "SoftmaxWithLoss",
        "Split",
        "TanH",
        "Threshold",
        "Tile",
        "WindowData",
    ]
    missing = set(expected) - set(caffe.layer_type_list())
    assert not missing, sorted(missing)


def test_timer():
    timer = caffe.Timer()
    timer.start()
    timer.stop()
    assert timer.ms >= 0


# ---------------------------------------------------------------- blobs


def test_blob_attributes():
    net = net_from(SMALL)
    x, y = net.blobs["x"], net.blobs["y"]
    assert (x.num, x.channels, x.height, x.width, x.count) == (2, 3, 4, 5, 120)
    assert (y.num, y.channels, y.height, y.width, y.count) == (2, 7, 1, 1, 14)
    assert list(y.shape) == [2, 7] and len(x.shape) == 4 and x.shape[-1] == 5
    for array in (x.data, x.diff):
        assert (
            isinstance(array, np.ndarray)
            and array.dtype == np.float32
            and array.shape == (2, 3, 4, 5)
        )
        assert array.flags.c_contiguous and array.flags.writeable and not array.any()


def test_blob_data_is_a_live_view():
    net = net_from(LINEAR)
    net.blobs["x"].data[1, 2] = 3
    net.blobs["x"].data.flat[0] = -1
    net.blobs["x"].data[...] *= 2
    x = np.array([[-2, 0, 0], [0, 0, 6]], np.float32)
    close(net.blobs["x"].data, x)
    assert np.shares_memory(net.blobs["x"].data, net.blobs["x"].data)
    assert not np.shares_memory(net.blobs["x"].data, net.blobs["x"].diff)
    close(net.forward()["y"], linear(net, x))


def test_forward_returns_views():
    net = net_from(LINEAR)
    held = net.forward(x=random(2, 3))["y"]
    x = random(2, 3)
    net.forward(x=x)
    close(held, linear(net, x))


def test_blob_data_cannot_be_rebound():
    blob = net_from(LINEAR).blobs["x"]
    assert raises(AttributeError, setattr, blob, "data", random(2, 3))


def test_blob_views_outlive_the_net():
    net = net_from(SMALL)
    weights, blob = net.params["conv"][0].data, net.blobs["y"]
    expected = weights.copy()
    del net
    gc.collect()
    others = [net_from(SMALL) for _ in range(3)]
    close(weights, expected)
    blob.data[...] = 2
    assert blob.data.sum() == 28 and not others[0].blobs["y"].data.any()


def test_blob_reshape():
    blob = net_from(LINEAR).blobs["x"]
    blob.data[...] = np.arange(6).reshape(2, 3)
    blob.reshape(3, 1, 2)
    close(blob.data, np.arange(6).reshape(3, 1, 2))
    blob.reshape(4)  # shrinking keeps the memory
    close(blob.data, np.arange(4))
    blob.reshape(5, 6)  # growing starts afresh
    assert blob.data.shape == blob.diff.shape == (5, 6) and not blob.data.any()
    blob.reshape()
    assert blob.data.shape == () and blob.count == 1
