"""Older prototxt dialects and syntax."""

from ..recorder import dense, dims, input_layer, layer, recipe
from .common import FORCE, both_passes, image, wiring


def dialect(c, text, inputs, phase="TRAIN", **options):
    c.open_net(text, phase)
    c.draw_params()
    both_passes(c, inputs, **options)


def legacy_input(name, shape):
    return 'input: "%s"\n%s\n' % (name, " ".join("input_dim: %d" % d for d in shape))


def v1(name, kind, bottoms, rest="", top=None):
    return 'layers { name: "%s" type: %s %s top: "%s" %s }\n' % (
        name,
        kind,
        " ".join('bottom: "%s"' % b for b in bottoms.split()),
        top or name,
        rest,
    )


@recipe("nets/legacy/input_dim")
def _(c):
    a, b = image(c), image(c)
    dialect(
        c,
        FORCE
        + legacy_input("a", a)
        + legacy_input("b", b)
        + dense("fa", "a", 3)
        + dense("fb", "b", 3)
        + dense("again", "b", 2),
        dict(a=a, b=b),
    )


@recipe("nets/legacy/input_shape")
def _(c):
    a, b = c.shape(2), c.shape(3)
    dialect(
        c,
        FORCE
        + 'input: "a" input: "b" input_shape { %s } input_shape { %s }\n' % (dims(a), dims(b))
        + dense("fa", "a", 3)
        + dense("fb", "b", 3),
        dict(a=a, b=b),
    )


@recipe("nets/legacy/v1_alexnet_style")
def _(c):
    shape = (2, 3) + c.sizes(2, 9, 11)
    dialect(
        c,
        'name: "old"\n'
        + legacy_input("x", shape)
        + legacy_input("label", (2, 1, 1, 1))
        + v1(
            "c",
            "CONVOLUTION",
            "x",
            "blobs_lr: 1 blobs_lr: 2 weight_decay: 1 weight_decay: 0 "
            "convolution_param { num_output: 5 kernel_size: 3 stride: 2 pad: 1 }",
        )
        + v1("relu", "RELU", "c", top="c")
        + v1("norm", "LRN", "c", "lrn_param { local_size: 3 alpha: 0.5 }")
        + v1("p", "POOLING", "norm", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }")
        + v1("drop", "DROPOUT", "p", top="p")
        + v1(
            "fc",
            "INNER_PRODUCT",
            "p",
            "blobs_lr: 1 blobs_lr: 0 inner_product_param { num_output: 7 }",
        )
        + v1("prob", "SOFTMAX", "fc", "include { phase: TRAIN }")
        + v1("accuracy", "ACCURACY", "fc label", "include { phase: TEST }")
        + v1("loss", "SOFTMAX_LOSS", "fc label", "loss_weight: 2"),
        dict(x=shape, label=c.labels((2, 1, 1, 1), 7)),
        "TEST",
        diffs=["c", "fc"],
    )


@recipe("nets/legacy/v1_type_names")
def _(c):
    shape = (2, 2) + c.sizes(2, 2, 5)
    text = legacy_input("x", shape) + legacy_input("label", (2, 1, 1, 1))
    for kind, bottoms, rest in [
        (k, "x", "")
        for k in [
            "ABSVAL",
            "ARGMAX",
            "BNLL",
            "EXP",
            "FLATTEN",
            "MVN",
            "SIGMOID",
            "SPLIT",
            "TANH",
            "THRESHOLD",
            "SOFTMAX",
        ]
    ] + [
        ("POWER", "x", "power_param { power: 2 }"),
        ("CONCAT", "x tanh", ""),
        ("SLICE", "x", ""),
        ("ELTWISE", "x exp", "eltwise_param { operation: PROD }"),
        ("IM2COL", "x", "convolution_param { kernel_size: 2 }"),
        ("DECONVOLUTION", "x", "convolution_param { num_output: 1 kernel_size: 2 }"),
        ("EUCLIDEAN_LOSS", "x exp", ""),
        ("HINGE_LOSS", "flatten label", ""),
        ("SIGMOID_CROSS_ENTROPY_LOSS", "x sigmoid", ""),
        ("MULTINOMIAL_LOGISTIC_LOSS", "sigmoid label", ""),
        ("DUMMY_DATA", "", "dummy_data_param { num: 1 channels: 2 height: 1 width: 1 }"),
    ]:
        text += v1(kind.lower(), kind, bottoms, rest)
    dialect(
        c,
        text + 'layers { name: "hush" type: SILENCE bottom: "bnll" }\n',
        dict(x=shape, label=c.labels((2, 1, 1, 1), 2)),
        backward=False,
    )


@recipe("nets/legacy/v1_shared_params")
def _(c):
    shape = (3, c.size(2, 7), 1, 1)
    rest = 'param: "w" param: "b" inner_product_param { num_output: %d }' % shape[1]
    dialect(
        c,
        FORCE
        + legacy_input("x", shape)
        + v1("a", "INNER_PRODUCT", "x", rest)
        + v1("b", "INNER_PRODUCT", "a", rest),
        dict(x=shape),
    )


wiring(
    "legacy/batch_norm_with_three_param_specs",
    FORCE
    + layer("bn", "BatchNorm", "x", None, "param { lr_mult: 1 } param { lr_mult: 0 } param { }"),
    image,
)


@recipe("nets/legacy/text_format_liberties")
def _(c):
    shape = image(c)
    dialect(
        c,
        """# a comment with a "quote and a { brace
name: 'single' " and joined"
force_backward: True
layer: { name: 'x', type: 'Input'; top: "x" input_param: { shape: { dim: [%d, %d, %d, %d] } } }
layer {
  convolution_param { kernel_size: [3, 2], pad: 0x1 num_output: 3 bias_term: f }  # fields in any order
  top: "c#1" bottom: "\\170" name: "c\\"1" type: "Convolution"
}
layer < name: "p" type: "Power" bottom: "c#1" top: "p" power_param < scale: -.5f shift: 1e-1 power: 2. > >
layer { name: "pool" type: "Pooling" bottom: ["p"] top: "pool" pooling_param { pool: 1 kernel_size: 2 } }
"""  # noqa: E501 (the layout of this text is what the case tests)
        % shape,
        dict(x=shape),
    )


@recipe("nets/legacy/weights_inside_the_prototxt")
def _(c):
    n = c.size(2, 5)

    def numbers(count):
        return " ".join("data: %s" % c.real(-1, 1) for _ in range(count))

    c.open_net(
        input_layer(x=(2, n))
        + dense(
            "fc",
            "x",
            3,
            "blobs { shape { dim: 3 dim: %d } %s } blobs { shape { dim: 3 } %s }"
            % (n, numbers(3 * n), numbers(3)),
        )
    )
    c.expect_each("param")
    both_passes(c, dict(x=(2, n)), backward=False)
