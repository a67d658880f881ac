"""What the api cases share: comparisons, and a few small nets."""

import struct
import zlib

import numpy as np

import caffe
from harness.compare import compare
from harness.player import write_file


def close(out, ref, tol=1e-5):
    compare("value", out, ref, tol)


def raises(kind, function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except kind:
        return True
    return False


def random(*shape):
    return np.random.uniform(-1, 1, shape).astype(np.float32)


def net_from(text, phase=None, **options):
    write_file("net.prototxt", text)
    return caffe.Net("net.prototxt", caffe.TRAIN if phase is None else phase, **options)


def on_input(shape, layers):
    dims = " ".join(f"dim: {extent}" for extent in shape)
    return (
        'force_backward: true layer { name: "x" type: "Input" top: "x" '
        f"input_param {{ shape {{ {dims} }} }} }}\n{layers}"
    )


SMALL = on_input(
    (2, 3, 4, 5),
    """
layer { name: "conv" type: "Convolution" bottom: "x" top: "conv"
        convolution_param { num_output: 2 kernel_size: 3
        weight_filler { type: "gaussian" std: 0.3 } bias_filler { value: 0.1 } } }
layer { name: "act" type: "TanH" bottom: "conv" top: "conv" }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "y" inner_product_param { num_output: 7
        weight_filler { type: "xavier" } bias_filler { type: "uniform" } } }""",
)

LINEAR = on_input(
    (2, 3),
    """
layer { name: "fc" type: "InnerProduct" bottom: "x" top: "y" inner_product_param { num_output: 4
        weight_filler { type: "gaussian" } bias_filler { type: "gaussian" } } }""",
)

REGRESSION = (
    LINEAR
    + """
layer { name: "loss" type: "Reduction" bottom: "y" top: "loss" loss_weight: 0.5
        reduction_param { operation: SUMSQ } }"""
)


def linear(net, x):
    return x.dot(net.params["fc"][0].data.T) + net.params["fc"][1].data


def solver_from(extra="", make=None, net=REGRESSION):
    write_file("net.prototxt", net)
    write_file(
        "solver.prototxt",
        'net: "net.prototxt" base_lr: 0.05 lr_policy: "fixed" max_iter: 5 '
        "snapshot_after_train: false " + extra,
    )
    return (make or caffe.get_solver)("solver.prototxt")


def read_message(message, path):
    with open(path, "rb") as f:
        message.ParseFromString(f.read())
    return message


def same_weights(a, b):
    return all(
        np.array_equal(p.data, q.data)
        for name in a.params
        for p, q in zip(a.params[name], b.params[name])
    )


def write_png(path, pixels):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(np.uint8).tobytes() for row in pixels)
    write_file(
        path,
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b""),
    )
