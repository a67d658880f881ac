"""Passes that differ from the last: new shapes, and part of a net."""

import numpy as np

from ..layers.common import block, off_centre, single
from ..recorder import Exact, add, conv, dense, in_place, layer, pool, recipe
from .common import FORCE, bn_scale, both_passes, graph, image

# ---------------------------------------------------------------- reshaping between passes


def changing(c, axes=4, keep=(1,), low=5):
    """Four shapes that agree on the `keep` axes: small, larger, smaller, the first transposed."""
    base = c.shape(axes)[:2] + c.sizes(axes - 2, low, low + 2)

    def vary(change):
        return tuple(d if i in keep else max(1, change(i, d)) for i, d in enumerate(base))

    base = vary(lambda i, d: 2 if i == 0 else min(d, 3) if i == 1 else d)
    return [
        base,
        vary(lambda i, d: d + (1 if i < 2 else c.int(1, 3))),
        vary(lambda i, d: d - 1),
        base[:2] + base[:1:-1],
    ]


def reshaped(c, kind, options="", keep=(), bottoms=1, axes=4, low=5, values=None, **rest):
    shapes = changing(c, axes, keep, low)
    rounds = [values(c, s) if values else [s] * bottoms for s in shapes]
    single(c, kind, options, rounds[0], then=rounds[1:], **rest)


for name, (kind, options, rest) in dict(
    conv=(
        "Convolution",
        block("convolution", "num_output: 3 kernel_size: 3 pad: 1"),
        dict(keep=[1], low=3),
    ),
    conv_stride2=(
        "Convolution",
        block("convolution", "num_output: 5 kernel_size: 3 stride: 2"),
        dict(keep=[1]),
    ),
    conv_k1=(
        "Convolution",
        block("convolution", "num_output: 3 kernel_size: 1"),
        dict(keep=[1], low=3),
    ),
    deconv=(
        "Deconvolution",
        block("convolution", "num_output: 2 kernel_size: 2 stride: 2"),
        dict(keep=[1], low=3),
    ),
    max_pool=("Pooling", block("pooling", "kernel_size: 3 stride: 2"), {}),
    global_pool=("Pooling", block("pooling", "pool: AVE global_pooling: true"), {}),
    spp=("SPP", block("spp", "pyramid_height: 2"), {}),
    lrn=("LRN", "", dict(low=3)),
    lrn_within=("LRN", block("lrn", "norm_region: WITHIN_CHANNEL local_size: 3"), dict(low=3)),
    batch_norm=("BatchNorm", "", dict(keep=[1], low=3, values=lambda c, s: [off_centre(c, s)])),
    batch_norm_test=("BatchNorm", "", dict(keep=[1], low=3, phase="TEST")),
    bias=("Bias", "", dict(keep=[1], low=3)),
    prelu=("PReLU", "", dict(keep=[1], low=3)),
    scale=("Scale", block("scale", "bias_term: true"), dict(keep=[0, 1], low=3)),
    inner_product=(
        "InnerProduct",
        block("inner_product", "num_output: 5"),
        dict(keep=[1, 2], axes=3),
    ),
    softmax=("Softmax", "", dict(keep=[1], axes=3)),
    mvn=("MVN", "", dict(axes=3)),
    eltwise_max=("Eltwise", block("eltwise", "operation: MAX"), dict(bottoms=2, axes=3)),
    concat=("Concat", "", dict(bottoms=2, axes=3)),
    flatten=("Flatten", "", dict(axes=3)),
    reshape=("Reshape", block("reshape", "shape { dim: -1 dim: 0 }"), dict(axes=3)),
    tile=("Tile", block("tile", "tiles: 2"), dict(axes=3)),
    split=("Split", "", dict(axes=3, tops=2)),
    slice=("Slice", block("slice", "axis: 2 slice_point: 2"), dict(axes=3, tops=2)),
    reduction=("Reduction", block("reduction", "operation: MEAN axis: 1"), dict(axes=3)),
    euclidean_loss=("EuclideanLoss", "", dict(bottoms=2, axes=3, top_diffs=0)),
    softmax_loss=(
        "SoftmaxWithLoss",
        "",
        dict(
            keep=[1],
            axes=3,
            top_diffs=0,
            grads=[0],
            values=lambda c, s: [s, c.labels((s[0], s[2]), s[1])],
        ),
    ),
    lstm_streams=(
        "LSTM",
        block("recurrent", "num_output: 3"),
        dict(
            keep=[0, 2], axes=3, grads=[0], values=lambda c, s: [s, Exact(np.indices(s[:2])[0] > 0)]
        ),
    ),
).items():
    add("nets/reshape/" + name, reshaped, kind, options, **rest)


def fully_convolutional(c, explicit):
    shapes = changing(c, low=6)
    text = (
        FORCE
        + conv("c", "x", 3, 3, "pad: 1")
        + in_place("ReLU", "c")
        + pool("p", "c", "kernel_size: 2 stride: 2")
        + conv("up", "p", 2, 4, "stride: 2", kind="Deconvolution")
        + layer("crop", "Crop", "up x", None, "crop_param { offset: 1 }")
        + layer("prob", "Softmax", "crop")
    )
    graph(c, text, dict(x=shapes[0]), data=["prob"], diffs=[])
    for shape in shapes[1:]:
        if explicit:
            c.do("reshape_blob", blob="x", shape=list(shape))
            c.net_call("reshape")
            c.expect_structure()
        both_passes(c, dict(x=shape), ["prob"], [])


add("nets/reshape/whole_net_on_forward", fully_convolutional, False)
add("nets/reshape/whole_net_explicitly", fully_convolutional, True)


# ---------------------------------------------------------------- running part of a net


def chain(c):
    shape = image(c)
    graph(
        c,
        FORCE
        + conv("c", "x", 3, 3, "pad: 1")
        + layer("act", "TanH", "c")
        + pool("p", "act", "pool: AVE kernel_size: 2")
        + dense("fc", "p", 5)
        + layer("prob", "Softmax", "fc"),
        dict(x=shape),
        data=["prob"],
        diffs=["x"],
    )
    return list(c.net.blobs)


def partial_forward(c, changed, **span):
    blobs = chain(c)
    c.feed(**{changed: c.uniform(tuple(c.net.blobs[changed].shape))})
    c.do("forward", **span)
    c.expect_each("data", blobs)


def partial_backward(c, changed, **span):
    blobs = chain(c)
    c.set(("diff", changed), c.uniform(tuple(c.net.blobs[changed].shape)))
    c.do("backward", **span)
    c.expect_each("diff", blobs)
    c.expect_each("param_diff")


add("nets/partial/forward_end", partial_forward, "x", end="act")
add("nets/partial/forward_start", partial_forward, "act", start="p")
add("nets/partial/forward_start_end", partial_forward, "c", start="act", end="fc")
add("nets/partial/forward_one_layer", partial_forward, "p", start="fc", end="fc")
add("nets/partial/backward_start", partial_backward, "p", start="p")
add("nets/partial/backward_end", partial_backward, "prob", end="p")
add("nets/partial/backward_start_end", partial_backward, "fc", start="fc", end="act")


@recipe("nets/partial/stop_before_in_place_layers")
def _(c):
    shape = image(c)
    graph(
        c,
        conv("c", "x", 3, 3, "pad: 1") + bn_scale("c") + in_place("ReLU", "c"),
        dict(x=shape),
        "TEST",
        backward=False,
    )
    for end in ("c", "c_batchnorm", "c_scale"):
        c.do("forward", end=end)
        c.expect("data", "c")


@recipe("nets/partial/weights_edited_between_passes")
def _(c):
    shape = (2, c.size(5, 9)) + c.sizes(2, 5, 9)
    graph(
        c,
        conv("c", "x", 7, 3, "pad: 1")
        + bn_scale("c")
        + in_place("ReLU", "c")
        + dense("fc", "c", 3),
        dict(x=shape),
        "TEST",
        data=["fc"],
        backward=False,
    )
    c.draw_params()
    c.do("forward")
    c.expect("data", "fc")
