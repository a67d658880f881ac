"""The losses and Accuracy."""

import numpy as np

import caffe

from ..recorder import Exact, add, input_layer, layer, recipe
from .common import block, case, large, single


def loss(kind, name, draw, grads=(0,), **options):
    case(kind, name, draw, grads=grads, top_diffs=0, **options)


def scores_and_labels(c, shape, axis=1, ignored=None, spread=3):
    rest = list(shape)
    classes = rest.pop(axis)
    return [c.uniform(shape, -spread, spread), c.labels(tuple(rest), classes, ignored)]


def weight(c):
    return "loss_weight: %s " % c.real(1.5, 4)


def infogain(c, options, shape, axis=1, ignored=None):
    matrix = c.uniform((1, 1, shape[axis], shape[axis]), 0.1, 1)
    with open("H.binaryproto", "wb") as f:
        f.write(caffe.io.array_to_blobproto(matrix).SerializeToString())
    c.keep("H.binaryproto")
    options += " " + block(
        "infogain_loss", 'source: "H.binaryproto"' + " axis: %d" % axis * (axis != 1)
    )
    return options, scores_and_labels(c, shape, axis, ignored)


def sigmoid_targets(c, options, shape, ignored=None, spread=3):
    return options, [c.uniform(shape, -spread, spread), c.labels(shape, 2, ignored)]


NORMALIZATIONS = [("default", "")] + [
    (m.lower(), "normalization: " + m) for m in ("FULL", "VALID", "BATCH_SIZE", "NONE")
]
LEGACY_NORMALIZATIONS = [
    ("normalize_true", "normalize: true"),
    ("normalize_false", "normalize: false"),
    ("normalization_beats_normalize", "normalize: false normalization: FULL"),
]
for name, mode in NORMALIZATIONS + LEGACY_NORMALIZATIONS:
    for suffix, ignored in (("", None), ("_ignore", 255)):
        options = block("loss", (mode + (" ignore_label: %d" % ignored if ignored else "")).strip())
        loss(
            "SoftmaxWithLoss",
            name + suffix,
            lambda c, o=options, i=ignored: (o, scores_and_labels(c, c.shape(), 1, i)),
        )
        loss(
            "SigmoidCrossEntropyLoss",
            name + suffix,
            lambda c, o=options, i=ignored: sigmoid_targets(c, o, c.shape(3), i),
        )
        if "normalize" not in mode:
            loss(
                "InfogainLoss",
                name + suffix,
                lambda c, o=options, i=ignored: infogain(c, o, c.shape(), 1, i),
            )

loss("SoftmaxWithLoss", "two_axes", lambda c: ("", scores_and_labels(c, c.sizes(2, 3, 13))))
loss("SoftmaxWithLoss", "batch1", lambda c: ("", scores_and_labels(c, (1, c.size(5, 13)))))
loss(
    "SoftmaxWithLoss", "labels_with_four_axes", lambda c: ("", [(5, 7), c.labels((5, 1, 1, 1), 7)])
)
loss("SoftmaxWithLoss", "loss_weight", lambda c: (weight(c), scores_and_labels(c, c.shape())))
loss(
    "SoftmaxWithLoss",
    "axis2_batch_size",
    lambda c: (
        "softmax_param { axis: 2 } loss_param { normalization: BATCH_SIZE }",
        scores_and_labels(c, c.shape(), 2),
    ),
)
loss(
    "SoftmaxWithLoss",
    "last_axis",
    lambda c: ("softmax_param { axis: -1 }", scores_and_labels(c, c.shape(3), -1)),
)
for label in (0, -1):
    loss(
        "SoftmaxWithLoss",
        "ignore_" + ("zero" if label == 0 else "minus_one"),
        lambda c, i=label: (
            block("loss", "ignore_label: %d" % i),
            scores_and_labels(c, (5, 7, 3, 2), 1, i),
        ),
    )
loss(
    "SoftmaxWithLoss",
    "all_ignored",
    lambda c: (block("loss", "ignore_label: 1"), [(3, 5), Exact([1, 1, 1])]),
)
loss(
    "SoftmaxWithLoss",
    "vanishing_probability",
    lambda c: ("", [Exact(c.rng.uniform(-1, 1, (3, 5)) + [300, 0, 0, 0, 0]), Exact([0, 2, 4])]),
)
loss(
    "SoftmaxWithLoss",
    "many_classes",
    lambda c: ("", scores_and_labels(c, (c.size(5, 9), c.size(1001, 1100)))),
)
loss(
    "SoftmaxWithLoss",
    "large",
    lambda c: (block("loss", "ignore_label: 255"), scores_and_labels(c, large(c), 1, 255)),
)
loss("SigmoidCrossEntropyLoss", "loss_weight", lambda c: sigmoid_targets(c, weight(c), c.shape()))
loss(
    "SigmoidCrossEntropyLoss",
    "soft_targets",
    lambda c: ("", [c.uniform((5, 7), -3, 3), c.uniform((5, 7), 0, 1)]),
)
loss(
    "SigmoidCrossEntropyLoss",
    "huge_logits",
    lambda c: sigmoid_targets(c, "", c.shape(), spread=200),
)
loss(
    "SigmoidCrossEntropyLoss",
    "large",
    lambda c: sigmoid_targets(c, "", (c.size(17, 23), c.size(257, 300))),
)
loss(
    "SigmoidCrossEntropyLoss",
    "all_ignored",
    lambda c: (
        block("loss", "ignore_label: -1 normalization: VALID"),
        [(3, 5), Exact(-np.ones((3, 5)))],
    ),
)
loss("InfogainLoss", "two_axes_loss_weight", lambda c: infogain(c, weight(c), c.shape(2)))
loss(
    "InfogainLoss",
    "probabilities_top",
    lambda c: infogain(c, "loss_weight: 1 loss_weight: 0", c.shape(3)),
    tops=2,
)
loss("InfogainLoss", "axis2", lambda c: infogain(c, "", c.shape(), 2))


@recipe("layers/InfogainLoss/matrix_from_bottom")
def _(c):
    # Caffe refuses force_backward here, so a learnable Bias in front asks for the gradient.
    n, classes = c.shape(2)
    c.open_net(
        input_layer(x=(n, classes), label=(n,), H=(classes, classes))
        + layer("scores", "Bias", "x")
        + layer("it", "InfogainLoss", "scores label H", "loss")
    )
    for _ in range(2):
        c.feed(
            x=c.uniform((n, classes), -3, 3),
            label=c.labels((n,), classes),
            H=c.uniform((classes, classes), 0.1, 1),
        )
        c.do("forward")
        c.expect("data", "loss")
        c.do("backward")
        c.expect("diff", "scores")


loss("EuclideanLoss", "four_axes", lambda c: ("", [c.shape()] * 2), grads=None)
loss("EuclideanLoss", "one_axis", lambda c: ("", [c.shape(1)] * 2), grads=None)
loss("EuclideanLoss", "loss_weight", lambda c: (weight(c), [c.shape(2)] * 2), grads=None)
loss("EuclideanLoss", "shapes_differ", lambda c: ("", [(5, 6), (5, 2, 3, 1)]), grads=None)
loss(
    "EuclideanLoss",
    "ignores_normalization",
    lambda c: (block("loss", "normalization: FULL"), [c.shape(3)] * 2),
    grads=None,
)
loss("EuclideanLoss", "large", lambda c: ("", [large(c)] * 2), grads=None)
for name, options in (("default", ""), ("l1", "norm: L1"), ("l2", "norm: L2")):
    loss(
        "HingeLoss",
        name,
        lambda c, o=options: (block("hinge_loss", o), scores_and_labels(c, c.sizes(2, 3, 13))),
    )
    loss(
        "HingeLoss",
        name + "_loss_weight",
        lambda c, o=options: (
            weight(c) + block("hinge_loss", o),
            [c.uniform((5, 3, 2, 1), -3, 3), c.labels((5,), 6)],
        ),
    )


def multinomial(c, options, low=0.05):
    n, classes = c.sizes(2, 3, 11)
    return options, [c.uniform((n, classes), low, 1 if low else 0), c.labels((n,), classes)]


loss("MultinomialLogisticLoss", "defaults", lambda c: multinomial(c, ""))
loss("MultinomialLogisticLoss", "loss_weight", lambda c: multinomial(c, weight(c)))
loss("MultinomialLogisticLoss", "zero_probability", lambda c: multinomial(c, "", 0))


def contrastive(c, options):
    n = c.size(13, 23)
    pair = [c.uniform(s, -0.7, 0.7) for s in [(n, c.size(2, 5))] * 2]
    return options, pair + [Exact(c.rng.permutation(np.arange(n) % 3 == 0))]


for name, options in (
    ("defaults", ""),
    ("margin", "margin: 1.4"),
    ("legacy", "legacy_version: true"),
    ("legacy_margin", "legacy_version: true margin: 1.7"),
):
    loss(
        "ContrastiveLoss",
        name,
        lambda c, o=options: contrastive(c, block("contrastive_loss", o)),
        grads=[0, 1],
    )
loss("ContrastiveLoss", "loss_weight", lambda c: contrastive(c, weight(c)), grads=[0, 1])


def accuracy(c, options, shape, axis=1, ignored=None, absent=0, **rest):
    shape = shape(c)
    scores = c.distinct(shape)
    labels = c.labels(tuple(np.delete(shape, axis)), shape[axis] - absent, ignored).values
    right = (
        (c.rng.rand(*labels.shape) < 0.4)
        & (labels != ignored)
        & (scores.argmax(axis) < shape[axis] - absent)
    )
    single(
        c,
        "Accuracy",
        block("accuracy", options),
        [scores, Exact(np.where(right, scores.argmax(axis), labels))],
        grads=False,
        phase="TEST",
        **rest,
    )


def table(c):
    return (c.size(33, 70), c.size(6, 11))


def maps(c):
    return (3, c.size(5, 7)) + c.sizes(2, 5, 9)


for name, arguments in dict(
    defaults=("", table),
    top_k=("top_k: 3", table),
    spatial=("", maps),
    spatial_top_k=("top_k: 2", maps),
    axis2=("axis: 2", maps, 2),
    last_axis=("axis: -1", maps, -1),
    ignore=("ignore_label: 2", maps, 1, 2),
    ignore_out_of_range=("ignore_label: 255 top_k: 2", maps, 1, 255),
    absent_class=("", table, 1, None, 2),
).items():
    add("layers/Accuracy/" + name, accuracy, *arguments)
    add("layers/Accuracy/%s_per_class" % name, accuracy, *arguments, tops=2)
