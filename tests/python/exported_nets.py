"""Compares a net with what ONNX Runtime makes of its export."""

import pathlib

import numpy as np
import onnxruntime

import caffe
from random_weights import randomize
from small_nets import draw

IMAGE = (2, 4, 7, 10)


def load(text):
    pathlib.Path("net.prototxt").write_text(text)
    net = caffe.Net("net.prototxt", caffe.TEST)
    randomize(net)
    return net


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def assert_agrees(session, net, spread=1):
    """Within 1e-4, of the largest value where that exceeds 1."""
    inputs = {
        item.name: spread * draw(*net.blobs[item.name].shape) for item in session.get_inputs()
    }
    for name, values in inputs.items():
        net.blobs[name].data[...] = values
    names = [item.name for item in session.get_outputs()]
    expected = net.forward(names)
    for name, found in zip(names, session.run(names, inputs), strict=True):
        tolerance = 1e-4 * max(1, abs(expected[name]).max())
        found = found.astype(np.float32)  # As blobs hold integers and bools.
        np.testing.assert_allclose(found, expected[name], 0, tolerance, False, strict=True)
