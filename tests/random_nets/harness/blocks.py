"""Runs of layers as real nets have them. Each adds to `net` after the blob `x`.

One that needs an image adds nothing after any other blob.
"""

import functools

import numpy as np

from .layers import convolution, global_pool, inner_product, normalize, rectify, window_pool


def _for_images(block):
    @functools.wraps(block)
    def guarded(net, x):
        if x.is_image:
            block(net, x)

    return guarded


def tail(net, x):
    return rectify(net, normalize(net, x))


def unit(net, x, outputs=None, same=False):
    x = convolution(net, x, outputs, same)
    return tail(net, x) if net.rng.random() < 0.6 else rectify(net, x)


def deconvolution(net, x):
    tail(net, convolution(net, x, kind="Deconvolution"))


def dense(net, x):
    rng = net.rng
    if rng.random() < 0.2:
        inner_product(net, tail(net, inner_product(net, x, 259)))
        return
    if x.is_image and rng.random() < 0.4 and x.has_fixed_sample_shape:
        kind, settings = rng.choice(
            [("Flatten", ""), ("Reshape", "reshape_param { shape { dim: 0 dim: -1 } }")]
        )
        x = net.view(kind, x, [(s[0], int(np.prod(s[1:]))) for s in x.shapes], settings)
    tail(net, inner_product(net, x))


def residual(net, x):
    rng = net.rng
    projects = rng.random() < 0.4
    outputs = rng.choice(net.widths) if projects else x.channels
    branch = tail(net, x) if rng.random() < 0.25 else x
    branch.readers += branch is x  # The shortcut reads it too.
    if rng.random() < 0.5:
        branch = unit(net, branch, same=True)
    branch = normalize(net, convolution(net, branch, outputs, same=True))
    shortcut = normalize(net, convolution(net, x, outputs, same=True)) if projects else x
    operands = [branch, shortcut]
    rng.shuffle(operands)
    rectify(net, net.layer("Eltwise", operands, branch.shapes))


@_for_images
def strided_residual(net, x):
    outputs, operands = net.rng.choice(net.widths), []
    shapes = [(s[0], outputs, (s[2] + 1) // 2, (s[3] + 1) // 2) for s in x.shapes]
    for kernel in net.rng.sample([1, 1, 3], 2):
        params = net.params(("strided", outputs, x.channels, kernel), 1)
        window = f"kernel_size: {kernel} pad: {kernel // 2} stride: 2"
        settings = f"convolution_param {{ num_output: {outputs} {window} bias_term: false }}"
        operands.append(
            normalize(net, net.layer("Convolution", [x], shapes, f"{params} {settings}"))
        )
    rectify(net, net.layer("Eltwise", operands, shapes))


def branches(net, x):
    rng = net.rng
    parts = [x if rng.random() < 0.2 else unit(net, x, same=True) for _ in range(rng.randint(2, 4))]
    rng.shuffle(parts)
    top = net.layer("Concat", parts, x.with_channels(sum(part.channels for part in parts)))
    if rng.random() < 0.5:
        tail(net, top)


def eltwise(net, x):
    rng = net.rng
    alike = [blob for blob in net.blobs if blob.shapes == x.shapes]
    parts = [x] + [rng.choice(alike) for _ in range(rng.choice([1, 1, 2]))]
    coefficients = " ".join(f"coeff: {rng.choice([1, -0.5, 2]):g}" for _ in parts)
    settings = rng.choice(["", "", "operation: PROD", "operation: MAX", coefficients])
    rectify(net, net.layer("Eltwise", parts, x.shapes, f"eltwise_param {{ {settings} }}"))


@_for_images
def pool(net, x):
    window_pool(net, rectify(net, convolution(net, x)) if net.rng.random() < 0.5 else x)


@_for_images
def gate(net, x):
    """Squeeze and excitation."""
    squeezed = inner_product(net, global_pool(net, x), x.channels)
    factors = net.pointwise("Sigmoid", squeezed, reads_top=True)
    net.layer("Scale", [x, factors], x.shapes, "scale_param { axis: 0 }")


@_for_images
def volume(net, x):
    """A convolution over three axes, between two Reshapes."""
    if x.channels > 12:
        return
    known, outputs = len(net.blobs), net.rng.randint(1, 3)

    def with_depth(depth):
        return [(shape[0], depth, *shape[1:]) for shape in x.shapes]

    settings = "reshape_param { shape { dim: 1 } axis: 1 num_axes: 0 }"
    y = net.view("Reshape", x, with_depth(1), settings)
    settings = f"convolution_param {{ num_output: {outputs} kernel_size: 3 pad: 1 }}"
    y = tail(net, net.layer("Convolution", [y], with_depth(outputs), settings))
    del net.blobs[known:]
    net.view("Flatten", y, x.with_channels(outputs * x.channels), "flatten_param { end_axis: 2 }")


def pair(net, x):
    """A layer with two tops: an explicit Split, or one convolution over two bottoms."""
    if x.is_image and net.rng.random() < 0.5:
        other = net.rng.choice([blob for blob in net.blobs if blob.shapes == x.shapes])
        settings = f"convolution_param {{ num_output: {x.channels} kernel_size: 3 pad: 1 }}"
        tops = net.two_tops("Convolution", [x, other], [x.shapes] * 2, settings)
    else:
        tops = net.two_tops("Split", [x], [x.shapes] * 2)
        tops[0].is_alias = tops[1].is_alias = True
    unit(net, tops[0])


@_for_images
def fork_layer(net, x):
    """What only Caffe's forks have."""
    net.suits_peer = False
    choice = net.rng.randrange(5)
    if choice == 0 and x.channels % 2 == 0:
        net.layer("ShuffleChannel", [x], x.shapes, "shuffle_channel_param { group: 2 }")
    elif choice == 1:
        shapes = [(*shape[:2], 6, 7) for shape in x.shapes]
        net.layer("Interp", [x], shapes, "interp_param { height: 6 width: 7 }")
    elif choice == 2:
        factors = convolution(net, global_pool(net, x), x.channels, same=True)
        other = unit(net, x, x.channels, same=True)
        rectify(net, net.layer("Axpy", [factors, other, x], x.shapes))
    elif choice == 3:
        shapes = [(*shape[:2], shape[3], shape[2]) for shape in x.shapes]
        net.layer("Permute", [x], shapes, "permute_param { order: 0 order: 1 order: 3 order: 2 }")
    else:
        total = convolution(net, x, x.channels, same=True)
        if total.name not in net.weighted:
            net.add("Eltwise", [total, x], [total.name])
            total.readers = 0
            rectify(net, total)
