"""What the layer recipes share: one layer between inputs, and draws of shapes and values."""

from ..recorder import Exact, add, input_layer, layer

STALE = 3.0  # left in tops and bottom diffs beforehand: it must be overwritten
EARLIER = 0.25  # left in parameter diffs beforehand: it must be added to


def single(
    c,
    kind,
    options,
    inputs,
    tops=1,
    phase="TRAIN",
    grads=None,
    top_diffs=None,
    inplace=False,
    earlier=EARLIER,
    params=None,
    then=(),
):
    """Check one layer.

    inputs: a shape (drawn uniformly) or values, per bottom.
    grads: bottoms whose diffs are checked (default: all); False for no backward pass.
    top_diffs: how many tops get a random diff (default: all; 0 leaves loss weights alone).
    then: further lists of inputs, of any shape, for the same net.
    """
    rounds = [
        [c.uniform(x) if isinstance(x, tuple) else x for x in xs] for xs in [inputs] + list(then)
    ]
    xs = ["x%d" % i for i in range(len(inputs))]
    ys = xs[:1] if inplace else ["y%d" % i for i in range(tops)]
    c.open_net(
        ("" if grads is False else "force_backward: true\n")
        + input_layer(**{x: v.shape for x, v in zip(xs, rounds[0])})
        + layer("it", kind, " ".join(xs), " ".join(ys), options),
        phase,
    )
    checked = [] if grads is False else xs if grads is None else [xs[i] for i in grads]
    for name in ys:
        c.set(("data", name), STALE)
    for name in checked:
        c.set(("diff", name), STALE)
    if params is None:
        c.draw_params()
    for i, values in enumerate(params or []):
        c.set(("param", "it", i), values)
    for target in c.each_param() if grads is not False and kind != "BatchNorm" else []:
        c.set(("param_diff",) + target, earlier)
    for values in rounds:
        c.feed(**dict(zip(xs, values)))
        c.do("forward")
        c.expect_each("data", ys)
        if kind == "BatchNorm":
            c.expect_each("param")
        if grads is False:
            continue
        for name in ys[:top_diffs]:
            c.set(("diff", name), c.uniform(tuple(c.net.blobs[name].shape)))
        c.do("backward")
        c.expect_each("diff", checked)
        if kind != "BatchNorm":
            c.expect_each("param_diff")


def case(kind, name, draw, **options):
    """Register single(): draw(c) gives (the layer's options as prototxt, its inputs)."""
    add("layers/%s/%s" % (kind, name), lambda c: single(c, kind, *draw(c), **options))


def block(name, text):
    return "%s_param { %s }" % (name, text) if text else ""


def resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return tuple(shape)


def large(c):
    """Many work-groups' worth of elements, with a ragged end."""
    return (c.pick(2, 3), c.size(17, 39)) + c.sizes(2, 21, 39)


def with_zeros(c, shape):
    return Exact(c.off_zero(shape) * c.rng.randint(0, 2, shape))


def off_centre(c, shape):
    return c.uniform(shape, -1, 3)


def ties(c, shape):
    return Exact(c.rng.randint(-1, 2, shape))
