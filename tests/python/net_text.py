"""Small nets written as text, in the test's own folder."""

import pathlib

import numpy as np

import caffe


def write_file(name, contents):
    data = contents if isinstance(contents, bytes) else contents.encode()
    pathlib.Path(name).write_bytes(data)
    return name


def layer(kind, bottoms, tops, settings="", name=None):
    """`bottoms` and `tops` are names with spaces between them. The first top names the layer."""
    ends = [f'bottom: "{blob}"' for blob in bottoms.split()]
    ends += [f'top: "{blob}"' for blob in tops.split()]
    name = name or tops.split()[0]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(ends)} {settings} }}\n'


def source(name, *shape):
    dims = " ".join(f"dim: {extent}" for extent in shape)
    return layer("Input", "", name, f"input_param {{ shape {{ {dims} }} }}")


def net_of(text, weights=None, phase=caffe.TEST):
    net = caffe.Net(write_file("net.prototxt", text), phase)
    if weights:
        net.copy_from(weights)
    return net


def output_of(net, **inputs):
    """The blob `y` after a pass on these inputs, which may have new shapes."""
    for name, values in inputs.items():
        net.blobs[name].reshape(*np.shape(values))
        net.blobs[name].data[...] = values
    return net.forward()["y"].copy()
