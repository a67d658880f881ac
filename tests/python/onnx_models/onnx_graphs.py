"""Small ONNX models from text, and their comparison with ONNX Runtime."""

import collections

import numpy as np
import onnx
import onnxruntime

import caffe


def write_model(graph, weights=None, opset=17, path="model.onnx", **saving):
    """`weights` has an array, or the shape of a random one, for each initializer."""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}, "local": 1, "ai.onnx.ml": 2]> {graph}'
    )
    random = np.random.default_rng(0)
    for name, values in (weights or {}).items():
        if isinstance(values, tuple):
            values = random.normal(0, 0.5, values).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    onnx.save(model, path, **saving)
    return path


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def types_of(net):
    return collections.Counter(layer.type for layer in net.layers if layer.type != "Split")


def assert_agrees(path, *feeds, net=None):
    """Returns the net, which has run on each of `feeds` in turn."""
    net = net or caffe.Net(path, caffe.TEST)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    for feed in feeds:
        ours = net.run(feed)
        assert sorted(ours) == sorted(names)
        for name, expected in zip(names, session.run(None, feed), strict=True):
            assert (ours[name].dtype, ours[name].shape) == (expected.dtype, expected.shape)
            np.testing.assert_allclose(ours[name], expected, rtol=1e-4, atol=2e-5)
    return net
