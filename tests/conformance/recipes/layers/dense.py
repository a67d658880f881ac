"""InnerProduct, and the layers with an index bottom."""

import numpy as np

from ..recorder import Exact, add, input_layer, layer, recipe
from .common import STALE, block, case, resized, single

for transpose in ("", "transpose: true"):
    for name, options, shape, outputs in (
        ("two_axes", "", lambda c: c.sizes(2, 3, 23), None),
        ("four_axes", "", lambda c: c.shape(), None),
        ("no_bias", "bias_term: false", lambda c: c.shape(3), None),
        ("batch1", "", lambda c: (1, c.size(9, 70)), None),
        ("one_output", "", lambda c: c.shape(3), (1, 1)),
        ("one_input", "", lambda c: (c.size(3, 9), 1), None),
        ("axis0", "axis: 0", lambda c: c.shape(3), None),
        ("axis2", "axis: 2", lambda c: c.shape(), None),
        ("last_axis", "axis: -1", lambda c: c.shape(), None),
        ("large", "", lambda c: (c.size(65, 99), c.size(513, 700)), (129, 200)),
        ("large_batch1", "", lambda c: (1, c.size(2001, 2500)), (257, 300)),
    ):
        case(
            "InnerProduct",
            name + "_transposed" * bool(transpose),
            lambda c, o=options + " " + transpose, s=shape, n=outputs: (
                block("inner_product", "num_output: %d %s" % (c.size(*(n or (3, 15))), o)),
                [s(c)],
            ),
        )
case(
    "InnerProduct",
    "large_aligned",
    lambda c: (block("inner_product", "num_output: 128"), [(64, 256)]),
)


def under_loss(c, kind, options, data, index, tops):
    """For layers with an index bottom, which Caffe cannot run under force_backward.

    A learnable Bias in front of each data bottom and a sum of squares behind each top make the
    gradients flow. `index` is a list: one value of the index bottom per pass.
    """
    xs, ys = ["x%d" % i for i in range(len(data))], ["y%d" % i for i in range(tops)]
    text = input_layer(index=index[0].shape, **{"in_" + x: s for x, s in zip(xs, data)})
    text += "".join(layer(x, "Bias", "in_" + x, None, "bias_param { num_axes: 0 }") for x in xs)
    text += layer("it", kind, " ".join(xs + ["index"]), " ".join(ys), options)
    text += "".join(
        layer(
            "loss_" + y,
            "Reduction",
            y,
            None,
            "loss_weight: 0.5 reduction_param { operation: SUMSQ }",
        )
        for y in ys
    )
    c.open_net(text)
    c.draw_params()
    for values in index:
        c.feed(index=values, **{"in_" + x: c.uniform(s) for x, s in zip(xs, data)})
        for x in xs:
            c.set(("diff", x), STALE)
        c.do("forward")
        c.expect_each("data", ys)
        c.do("backward")
        c.expect_each("diff", xs)
        if not xs:
            c.expect_each("param_diff")


def embed(c, options, shape, vocabulary=(5, 11), outputs=(3, 9)):
    words = c.size(*vocabulary)
    under_loss(
        c,
        "Embed",
        block("embed", "input_dim: %d num_output: %d %s" % (words, c.size(*outputs), options)),
        [],
        [c.labels(shape, words), c.labels(shape, words)],
        1,
    )


add("layers/Embed/one_axis", lambda c: embed(c, "", (c.size(9, 19),)))
add("layers/Embed/two_axes_no_bias", lambda c: embed(c, "bias_term: false", c.shape(2)))
add("layers/Embed/four_axes", lambda c: embed(c, "", (c.size(3, 7), 1, 1, 1)))
add("layers/Embed/many_collisions", lambda c: embed(c, "", (c.size(257, 300),), (2, 3), (33, 70)))


def batch_reindex(c, axes, index):
    shape = resized(c.shape(axes), 0, c.size(5, 7))
    under_loss(c, "BatchReindex", "", [shape], [index(c, shape[0])], 1)


add("layers/BatchReindex/permutation", batch_reindex, 4, lambda c, n: Exact(c.rng.permutation(n)))
add("layers/BatchReindex/repeats", batch_reindex, 3, lambda c, n: c.labels((2 * n + 1,), n - 1))
add("layers/BatchReindex/subset", batch_reindex, 2, lambda c, n: c.labels((2,), n))


def filter_(c, bottoms, selector_axes, *selectors):
    n = len(selectors[0])
    order = c.rng.permutation(n)
    under_loss(
        c,
        "Filter",
        "",
        [(n,) + c.shape(axes - 1) for axes in bottoms],
        [
            Exact(np.reshape(np.array(s)[order], (n,) + (1,) * (selector_axes - 1)))
            for s in selectors
        ],
        len(bottoms),
    )


add("layers/Filter/some", filter_, [4], 1, [1, 0, 0, 1, 1])
add("layers/Filter/all", filter_, [3], 2, [1, 1, 1])
add("layers/Filter/any_nonzero_selects", filter_, [2], 1, [-1, 0, 0.25, 7, 0, 0])
add("layers/Filter/two_bottoms", filter_, [4, 2], 4, [0, 1, 0, 1, 1])
add(
    "layers/Filter/selection_changes",
    filter_,
    [3],
    1,
    [1, 0, 0, 0, 0],
    [0, 1, 1, 1, 1],
    [1, 0, 1, 0, 0],
)


@recipe("layers/Filter/none")
def _(c):
    shape = c.shape()
    single(c, "Filter", "", [shape, Exact(np.zeros(shape[0]))], grads=False)
