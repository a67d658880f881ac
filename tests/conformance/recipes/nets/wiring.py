"""How layers are wired: splits, in-place layers, gradients, sharing and rules."""

from ..recorder import add, conv, dense, in_place, layer, pool, recipe
from .common import (
    FORCE,
    FROZEN,
    NO_BIAS,
    SHARED,
    bn_scale,
    both_passes,
    euclid,
    graph,
    image,
    square,
    wiring,
)

# ---------------------------------------------------------------- automatic Split layers

wiring("split/input_used_twice", FORCE + layer("a", "TanH", "x") + layer("b", "Sigmoid", "x"))
wiring(
    "split/top_used_three_times",
    FORCE
    + square("fc", "x")
    + layer("a", "TanH", "fc")
    + layer("b", "Sigmoid", "fc")
    + layer("sum", "Eltwise", "a fc b"),
)
wiring(
    "split/same_bottom_twice",
    FORCE + layer("product", "Eltwise", "x x", None, "eltwise_param { operation: PROD }"),
)
wiring("split/second_top", FORCE + layer("a", "TanH", "t") + layer("b", "Eltwise", "x t"))
wiring(
    "split/named_after_last_in_place_layer",
    FORCE
    + square("fc", "x")
    + in_place("TanH", "fc")
    + in_place("Dropout", "fc", "dropout_param { dropout_ratio: 0 }")
    + square("a", "fc")
    + square("b", "fc"),
)
wiring(
    "split/layer_and_top_names_differ",
    FORCE
    + layer("block/one", "TanH", "x", "block/one.out")
    + square("a", "block/one.out")
    + square("b", "block/one.out"),
)
wiring(
    "split/loss_weight_counts_as_a_use",
    square("fc", "x", "loss_weight: {v}") + euclid("loss", "fc t"),
)
wiring(
    "split/loss_feeds_a_layer",
    square("fc", "x")
    + euclid("loss", "fc t", "loss_weight: {v}")
    + layer("squared", "Power", "loss", None, "loss_weight: {v} power_param { power: 2 }"),
)
wiring(
    "split/explicit_and_automatic",
    FORCE
    + layer("fork", "Split", "x", "p q")
    + layer("a", "TanH", "p")
    + layer("b", "Eltwise", "p q"),
)
wiring(
    "split/branch_without_loss", square("fc", "x") + euclid("loss", "fc t") + square("side", "fc")
)
wiring(
    "split/silenced_branch",
    FORCE + square("fc", "x") + layer("a", "TanH", "fc") + layer("hush", "Silence", "fc", ""),
)

# ---------------------------------------------------------------- in-place layers

wiring("in_place/conv_relu", FORCE + conv("c", "x", 5, 3, "pad: 1") + in_place("ReLU", "c"), image)
for phase in ("TRAIN", "TEST"):
    wiring(
        "in_place/conv_bn_scale_relu_" + phase.lower(),
        FORCE
        + conv("c", "x", 5, 3, NO_BIAS + "pad: 1")
        + bn_scale("c")
        + in_place("ReLU", "c")
        + conv("d", "c", 3, 1),
        image,
        phase=phase,
    )
    wiring(
        "in_place/conv_bn_scale_relu_separate_tops_" + phase.lower(),
        FORCE
        + conv("c", "x", 3, 3, NO_BIAS + "pad: 1")
        + layer("bn", "BatchNorm", "c")
        + layer("s", "Scale", "bn", None, "scale_param { bias_term: true }")
        + layer("r", "ReLU", "s"),
        image,
        phase=phase,
    )
wiring(
    "in_place/relu_dropout",
    FORCE
    + square("fc", "x")
    + in_place("ReLU", "fc")
    + in_place("Dropout", "fc")
    + square("out", "fc"),
    phase="TEST",
)
wiring(
    "in_place/bias_scale_prelu",
    FORCE
    + layer("p", "Power", "x")
    + in_place("Bias", "p")
    + in_place("Scale", "p")
    + in_place("PReLU", "p"),
    image,
)
wiring("in_place/on_the_input", FORCE + in_place("TanH", "x") + square("fc", "x"))
wiring(
    "in_place/after_max_pooling",
    FORCE + pool("p", "x", "kernel_size: 2 stride: 2") + in_place("Sigmoid", "p"),
    image,
)
wiring(
    "in_place/after_eltwise",
    FORCE + layer("sum", "Eltwise", "x t") + in_place("ReLU", "sum"),
    image,
)
wiring(
    "in_place/after_concat",
    FORCE
    + conv("a", "x", 2, 1)
    + conv("b", "t", 3, 1)
    + layer("cat", "Concat", "a b")
    + in_place("ReLU", "cat"),
    image,
)
wiring(
    "in_place/through_reshape",
    FORCE
    + conv("c", "x", 3, 1)
    + layer("flat", "Reshape", "c", None, "reshape_param { shape { dim: 0 dim: -1 } }")
    + in_place("TanH", "flat"),
    image,
)
wiring(
    "in_place/through_flatten",
    FORCE + conv("c", "x", 3, 1) + layer("flat", "Flatten", "c") + in_place("TanH", "flat"),
    image,
    diffs=["x"],
)

# ---------------------------------------------------------------- what backward reaches

TWO = (
    square("fc1", "x", "%s")
    + layer("act", "TanH", "fc1")
    + square("fc2", "act", "%s")
    + euclid("loss", "fc2 t", "%s")
)
wiring("backward/inputs_get_no_diff", TWO % ("", "", ""))
wiring("backward/force_backward", FORCE + TWO % ("", "", ""))
wiring("backward/no_loss_no_backward", square("fc", "x") + layer("act", "TanH", "fc"))
wiring("backward/frozen_first_layer", TWO % (FROZEN, "", ""))
wiring("backward/frozen_last_layer", TWO % ("", FROZEN, ""))
wiring(
    "backward/frozen_weights_only",
    TWO % ("param { lr_mult: 0 }", "param { lr_mult: 1 } param { lr_mult: 0 }", ""),
)
wiring("backward/frozen_but_forced", FORCE + TWO % (FROZEN, FROZEN, ""))
wiring(
    "backward/lr_mult_does_not_scale_diffs", TWO % ("param { lr_mult: 5 decay_mult: 3 }", "", "")
)
wiring("backward/propagate_down_false", TWO % ("", "propagate_down: false", ""))
wiring("backward/propagate_down_false_but_forced", FORCE + TWO % ("", "propagate_down: false", ""))
wiring("backward/propagate_down_true_reaches_input", TWO % ("propagate_down: true", "", ""))
wiring(
    "backward/propagate_down_one_bottom",
    square("a", "x")
    + square("b", "t")
    + euclid("loss", "a b", "propagate_down: false propagate_down: true"),
)
wiring(
    "backward/propagate_down_one_branch",
    square("fc", "x")
    + square("a", "fc", "propagate_down: false")
    + square("b", "fc")
    + euclid("loss", "a b"),
)
wiring("backward/loss_weight_zero", TWO % ("", "", "loss_weight: 0"), diffs=["fc1", "fc2"])
wiring("backward/loss_weight_negative", TWO % ("", "", "loss_weight: -{w}"))
wiring(
    "backward/two_weighted_losses",
    TWO % ("", "", "loss_weight: {w}") + euclid("aux", "act t", "loss_weight: {v}"),
)
wiring(
    "backward/any_top_can_be_a_loss",
    square("fc", "x") + layer("act", "Sigmoid", "fc", None, "loss_weight: {w}"),
)
wiring(
    "backward/loss_without_a_top", square("fc", "x") + layer("loss", "EuclideanLoss", "fc t", "")
)
wiring(
    "backward/frozen_conv_and_scale",
    conv("a", "x", 3, 1)
    + conv("b", "a", 3, 3, "pad: 1", "param { lr_mult: 0 }")
    + in_place(
        "Scale", "b", "param { lr_mult: 1 } param { lr_mult: 0 } scale_param { bias_term: true }"
    )
    + layer("out", "TanH", "b", None, "loss_weight: 1"),
    image,
)
wiring(
    "backward/outputs_are_sorted_by_name",
    FORCE + layer("zebra", "TanH", "x") + layer("Mole", "Sigmoid", "x") + layer("ant", "Exp", "x"),
)


@recipe("nets/backward/accumulates_until_cleared")
def _(c):
    shape = image(c)
    graph(
        c,
        FORCE + conv("c", "x", 3, 3, "pad: 1") + in_place("PReLU", "c") + dense("fc", "c", 5),
        dict(x=shape),
    )
    both_passes(c, dict(x=shape))
    c.net_call("clear_param_diffs")
    c.expect_each("param_diff")
    both_passes(c, dict(x=shape))


@recipe("nets/backward/accuracy_beside_loss")
def _(c):
    n, classes = c.size(9, 15), c.size(2, 3)
    graph(
        c,
        dense("fc", "x", classes)
        + layer("accuracy", "Accuracy", "fc label")
        + layer("loss", "SoftmaxWithLoss", "fc label"),
        dict(x=(n, 5), label=c.labels((n,), classes)),
        diffs=["fc"],
    )


# ---------------------------------------------------------------- shared parameters

wiring(
    "shared/siamese",
    square("a", "x", SHARED)
    + square("b", "t", SHARED)
    + euclid("loss", "a t")
    + euclid("loss2", "b x"),
)
wiring(
    "shared/applied_three_times",
    FORCE
    + square("a", "x", SHARED)
    + in_place("TanH", "a")
    + square("b", "a", SHARED)
    + in_place("TanH", "b")
    + square("c", "b", SHARED),
)
wiring(
    "shared/weights_but_not_bias",
    FORCE + square("a", "x", 'param { name: "w" }') + square("b", "a", 'param { name: "w" }'),
)
wiring(
    "shared/convolutions_of_different_stride",
    FORCE
    + conv("a", "x", 3, 3, "pad: 1", SHARED)
    + conv("b", "x", 3, 3, "pad: 2 stride: 2", SHARED),
    image,
)
wiring(
    "shared/tied_autoencoder",
    FORCE
    + dense("code", "x", 9, 'param { name: "w" }')
    + in_place("Sigmoid", "code")
    + layer(
        "back",
        "InnerProduct",
        "code",
        None,
        'param { name: "w" } inner_product_param { num_output: {n} transpose: true }',
    ),
)
wiring(
    "shared/permissive",
    FORCE
    + dense("fc", "x", 5, 'param { name: "w" }')
    + conv("c", "x", 5, 3, "", 'param { name: "w" share_mode: PERMISSIVE }'),
    lambda c: (2, c.size(2, 7), 3, 3),
)

# ---------------------------------------------------------------- include / exclude rules

RULES = dict(
    always="",
    train="include { phase: TRAIN }",
    test="include { phase: TEST }",
    not_test="exclude { phase: TEST }",
    from2="include { min_level: 2 }",
    upto1="include { max_level: 1 }",
    just1="include { min_level: 1 max_level: 1 }",
    not_from1="exclude { min_level: 1 }",
    a='include { stage: "a" }',
    a_and_b='include { stage: "a" stage: "b" }',
    a_or_b='include { stage: "a" } include { stage: "b" }',
    not_a='include { not_stage: "a" }',
    neither='include { not_stage: "a" not_stage: "b" }',
    a_not_b='include { stage: "a" not_stage: "b" }',
    not_train_b='exclude { phase: TRAIN stage: "b" }',
    two_excludes='exclude { stage: "a" } exclude { min_level: 2 }',
    empty_include="include { }",
    empty_exclude="exclude { }",
)


def rules(c, phase, head="", **options):
    text = head + "".join(
        layer(name, "Power", "x", None, "%s power_param { shift: %s }" % (rule, c.real(1, 9)))
        for name, rule in RULES.items()
    )
    graph(c, text, dict(x=(2,)), phase, backward=False, **options)


for phase in ("TRAIN", "TEST"):
    for name, options in dict(
        plain={},
        level1=dict(level=1),
        level3=dict(level=3),
        negative_level=dict(level=-1),
        stage_a=dict(stages=["a"]),
        stage_b=dict(stages=["b"]),
        both_stages_level2=dict(stages=["b", "a"], level=2),
    ).items():
        add("nets/rules/%s_%s" % (phase.lower(), name), rules, phase, **options)
add(
    "nets/rules/state_in_the_file",
    rules,
    "TEST",
    'state { phase: TRAIN level: 2 stage: "a" }\n',
    stages=["b"],
)
wiring(
    "rules/same_name_in_both_phases",
    layer("y", "TanH", "x", None, "include { phase: TRAIN }")
    + layer("y", "Sigmoid", "x", None, "include { phase: TEST }"),
    phase="TEST",
    backward=False,
)
wiring("rules/phase_of_one_layer", layer("y", "Dropout", "x", None, "phase: TEST"), backward=False)
