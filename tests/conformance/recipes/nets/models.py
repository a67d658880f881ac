"""Small versions of well-known nets."""

import numpy as np

from ..recorder import Exact, add, conv, dense, in_place, layer, pool, recipe
from .common import FORCE, NO_BIAS, SHARED, bn_scale, graph


def unit(name, bottom, outputs, kernel, options="", relu=True):
    return (
        conv(name, bottom, outputs, kernel, NO_BIAS + "pad: %d %s" % (kernel // 2, options))
        + bn_scale(name)
        + in_place("ReLU", name) * relu
    )


def plain(name, bottom, outputs, kernel, options="", kind="Convolution"):
    return conv(name, bottom, outputs, kernel, options, kind=kind) + in_place("ReLU", name)


def head(bottom, classes, name="", rest=""):
    return (
        pool("mean" + name, bottom, "pool: AVE global_pooling: true")
        + dense("score" + name, "mean" + name, classes)
        + layer("loss" + name, "SoftmaxWithLoss", "score%s label" % name, None, rest)
    )


def lenet(c, k):
    return (
        conv("c1", "x", c.size(3, 6), 5)
        + pool("p1", "c1", "kernel_size: 2 stride: 2")
        + conv("c2", "p1", c.size(5, 9), 3)
        + pool("p2", "c2", "kernel_size: 2 stride: 2")
        + dense("fc", "p2", 11)
        + in_place("ReLU", "fc")
        + dense("score", "fc", k)
        + layer("loss", "SoftmaxWithLoss", "score label")
    )


def alexnet(c, k):
    return (
        plain("c1", "x", 6, 5, "stride: 2 pad: 2")
        + layer("n1", "LRN", "c1", None, "lrn_param { alpha: 0.3 }")
        + pool("p1", "n1", "kernel_size: 3 stride: 2")
        + plain("c2", "p1", 10, 3, "pad: 1 group: 2")
        + dense("fc", "c2", 9)
        + in_place("ReLU", "fc")
        + in_place("Dropout", "fc", "dropout_param { dropout_ratio: 0 }")
        + dense("score", "fc", k)
        + layer("loss", "SoftmaxWithLoss", "score label")
    )


def resnet(c, k):
    a, b = c.size(5, 7), c.size(9, 11)
    return (
        unit("stem", "x", a, 7, "stride: 2")
        + unit("a1", "stem", a, 3)
        + unit("a2", "a1", a, 3, relu=False)
        + layer("a", "Eltwise", "stem a2")
        + in_place("ReLU", "a")
        + unit("skip", "a", b, 1, "stride: 2", False)
        + unit("b1", "a", 5, 1, "stride: 2")
        + unit("b2", "b1", 5, 3)
        + unit("b3", "b2", b, 1, relu=False)
        + layer("b", "Eltwise", "skip b3")
        + in_place("ReLU", "b")
        + head("b", k)
    )


def inception(c, k):
    w = c.sizes(4, 2, 7)
    return (
        plain("stem", "x", 6, 3, "stride: 2")
        + plain("one", "stem", w[0], 1)
        + plain("r3", "stem", 3, 1)
        + plain("three", "r3", w[1], 3, "pad: 1")
        + plain("r5", "stem", 2, 1)
        + plain("five", "r5", w[2], 5, "pad: 2")
        + pool("p", "stem", "kernel_size: 3 pad: 1")
        + plain("proj", "p", w[3], 1)
        + layer("cat", "Concat", "one three five proj")
        + head("stem", k, "_aux", "loss_weight: 0.3")
        + head("cat", k)
    )


def mobilenet(c, k):
    a, b = c.size(5, 7), c.size(9, 11)
    return (
        unit("stem", "x", a, 3, "stride: 2")
        + unit("dw1", "stem", a, 3, "group: %d" % a)
        + unit("pw1", "dw1", b, 1)
        + unit("dw2", "pw1", b, 3, "stride: 2 group: %d" % b)
        + unit("pw2", "dw2", 7, 1)
        + head("pw2", k)
    )


def densenet(c, k):
    text, last = conv("stem", "x", 5, 3, NO_BIAS + "stride: 2"), "stem"
    for i in "12":
        text += (
            layer("bn" + i, "BatchNorm", last)
            + in_place("Scale", "bn" + i, "scale_param { bias_term: true }")
            + in_place("ReLU", "bn" + i)
            + conv("new" + i, "bn" + i, c.size(2, 3), 3, NO_BIAS + "pad: 1")
            + layer("cat" + i, "Concat", "%s new%s" % (last, i))
        )
        last = "cat" + i
    return text + head(last, k)


def squeeze_excite(c, k):
    a = c.size(5, 11)
    return (
        plain("stem", "x", a, 3, "stride: 2")
        + pool("squeeze", "stem", "pool: AVE global_pooling: true")
        + dense("down", "squeeze", 3)
        + in_place("ELU", "down")
        + dense("up", "down", a)
        + in_place("Sigmoid", "up")
        + layer("excite", "Scale", "stem up", None, "scale_param { axis: 0 }")
        + head("excite", k)
    )


def classifier(c, body, phase):
    n, classes = c.size(2, 3), c.size(3, 7)
    graph(
        c,
        FORCE + body(c, classes),
        dict(x=(n, 3) + c.sizes(2, 11, 15), label=c.labels((n,), classes)),
        phase,
        data=["score", "loss"],
        diffs=["x"],
    )
    for name, i in c.each_param():
        if c.net.layer_dict[name].type == "BatchNorm" and phase == "TRAIN":
            c.expect("param", name, i)


for body in (lenet, alexnet, inception, squeeze_excite):
    add("nets/models/" + body.__name__, classifier, body, "TRAIN")
for body in (resnet, mobilenet, densenet):
    for phase in ("TRAIN", "TEST"):
        add("nets/models/%s_%s" % (body.__name__, phase.lower()), classifier, body, phase)


@recipe("nets/models/unet")
def _(c):
    h, w = c.pick((14, 18), (18, 14), (16, 14), (14, 16))
    text = (
        FORCE
        + plain("down", "x", 3, 3)
        + pool("p", "down", "kernel_size: 2 stride: 2")
        + plain("mid", "p", c.size(5, 7), 3)
        + plain("up", "mid", 3, 2, "stride: 2", "Deconvolution")
        + layer("crop", "Crop", "down up", None, "crop_param { offset: 2 }")
        + layer("cat", "Concat", "up crop")
        + plain("mix", "cat", 5, 3)
        + conv("score", "mix", 3, 1)
        + layer("loss", "SoftmaxWithLoss", "score label", None, "loss_param { ignore_label: 255 }")
    )
    graph(
        c,
        text,
        dict(x=(2, 1, h, w), label=c.labels((2, 1, h - 8, w - 8), 3, 255)),
        data=["score", "loss"],
        diffs=["x"],
    )


@recipe("nets/models/language_model")
def _(c):
    steps, streams, words = c.size(5, 7), c.size(2, 3), c.size(7, 11)
    text = (
        layer("embed", "Embed", "word", None, "embed_param { input_dim: %d num_output: 5 }" % words)
        + layer("lstm", "LSTM", "embed cont", None, "recurrent_param { num_output: 6 }")
        + layer("rnn", "RNN", "lstm cont", None, "recurrent_param { num_output: 5 }")
        + dense("score", "rnn", words, "", "axis: 2")
        + layer(
            "loss",
            "SoftmaxWithLoss",
            "score label",
            None,
            "softmax_param { axis: 2 } loss_param { ignore_label: -1 }",
        )
    )
    graph(
        c,
        text,
        dict(
            word=c.labels((steps, streams), words),
            cont=Exact(np.indices((steps, streams))[0] > 0),
            label=c.labels((steps, streams), words, -1),
        ),
        data=["score", "loss"],
        diffs=["embed"],
    )


@recipe("nets/models/siamese_contrastive")
def _(c):
    n = c.size(5, 7)
    text = layer("pair", "Slice", "x", "left right")
    for side in ("left", "right"):
        text += (
            conv("c_" + side, side, 3, 3, "", SHARED)
            + in_place("TanH", "c_" + side)
            + dense("f_" + side, "c_" + side, 2, 'param { name: "f" }', NO_BIAS)
        )
    graph(
        c,
        text
        + layer(
            "loss",
            "ContrastiveLoss",
            "f_left f_right label",
            None,
            "contrastive_loss_param { margin: 2 }",
        ),
        dict(x=(n, 2, 5, 6), label=Exact(np.arange(n) % 2)),
        data=["f_left", "f_right", "loss"],
        diffs=["f_left", "f_right"],
    )
