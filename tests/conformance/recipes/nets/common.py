"""What the net recipes share."""

from ..recorder import add, in_place, input_layer, layer

FORCE = "force_backward: true\n"


def both_passes(c, inputs, data=None, diffs=None, backward=True):
    """Forward and backward; outputs that are not losses get a random diff."""
    c.feed(**{name: c.uniform(v) if isinstance(v, tuple) else v for name, v in inputs.items()})
    c.do("forward")
    c.expect_each("data", list(c.net.blobs) if data is None else data)
    if not backward:
        return
    for name in c.net.outputs:
        if not c.net.blob_loss_weights[name]:
            c.set(("diff", name), c.uniform(tuple(c.net.blobs[name].shape)))
    c.do("backward")
    c.expect_each(
        "diff", [n for n in c.net.blobs if not n.startswith("label")] if diffs is None else diffs
    )
    c.expect_each("param_diff")


def graph(c, text, inputs, phase="TRAIN", data=None, diffs=None, backward=True, **options):
    shapes = {name: v if isinstance(v, tuple) else v.shape for name, v in inputs.items()}
    c.open_net(input_layer(**shapes) + text, phase, **options)
    c.draw_params()
    both_passes(c, inputs, data, diffs, backward)


def wiring(name, text, shape=lambda c: c.shape(2), **options):
    """A net with inputs x and t of one shape. {n} is x's second axis; {w} and {v} are weights."""

    def record(c):
        s = shape(c)
        filled = (
            text.replace("{n}", str(s[1]))
            .replace("{w}", str(c.real(1.5, 3)))
            .replace("{v}", str(c.real(0.2, 0.8)))
        )
        graph(c, filled, dict(x=s, t=s) if '"t"' in text else dict(x=s), **options)

    add("nets/" + name, record)


def square(name, bottom, rest=""):
    return layer(
        name, "InnerProduct", bottom, None, rest + " inner_product_param { num_output: {n} }"
    )


def euclid(name, bottoms, rest=""):
    return layer(name, "EuclideanLoss", bottoms, None, rest)


def image(c):
    return (2, c.size(2, 3)) + c.sizes(2, 3, 7)


def bn_scale(blob):
    return in_place("BatchNorm", blob) + in_place("Scale", blob, "scale_param { bias_term: true }")


NO_BIAS = "bias_term: false "


FROZEN = "param { lr_mult: 0 } param { lr_mult: 0 }"


SHARED = 'param { name: "w" } param { name: "b" }'
