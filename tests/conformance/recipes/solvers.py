"""Group `solvers`: weights after a few steps.

Rates and decays are large on purpose, so that every term of an update rule moves the weights
by far more than the tolerance.
"""

import functools
import operator

import h5py
import numpy as np

from .nets.common import FROZEN, NO_BIAS, bn_scale
from .recorder import Exact, add, conv, dense, in_place, input_layer, layer, pool, recipe

CLASSES = 3
SOLVERS = dict(
    SGD=lambda c: "base_lr: %s momentum: %s" % (c.real(0.2, 0.4), c.real(0.5, 0.9)),
    Nesterov=lambda c: "base_lr: %s momentum: %s" % (c.real(0.2, 0.4), c.real(0.5, 0.9)),
    AdaGrad=lambda c: "base_lr: %s delta: %s" % (c.real(0.1, 0.2), c.real(0.01, 0.05)),
    RMSProp=lambda c: (
        "base_lr: %s rms_decay: %s delta: %s"
        % (c.real(0.04, 0.08), c.real(0.6, 0.9), c.real(0.01, 0.05))
    ),
    AdaDelta=lambda c: (
        "base_lr: %s momentum: %s delta: %s"
        % (c.real(0.6, 0.9), c.real(0.6, 0.9), c.real(0.003, 0.01))
    ),
    Adam=lambda c: (
        "base_lr: %s momentum: %s momentum2: %s delta: %s"
        % (c.real(0.05, 0.1), c.real(0.5, 0.8), c.real(0.85, 0.95), c.real(0.01, 0.05))
    ),
)
POLICIES = dict(
    fixed=lambda c: "",
    step=lambda c: "gamma: %s stepsize: %d" % (c.real(0.3, 0.7), c.int(2, 3)),
    exp=lambda c: "gamma: %s" % c.real(0.6, 0.9),
    inv=lambda c: "gamma: %s power: %s" % (c.real(0.2, 0.6), c.real(0.5, 0.9)),
    multistep=lambda c: (
        "gamma: %s stepvalue: %d stepvalue: %d" % (c.real(0.3, 0.7), c.int(1, 2), c.int(4, 5))
    ),
    poly=lambda c: "power: %s" % c.real(0.5, 2),
    sigmoid=lambda c: "gamma: %s stepsize: 3" % c.real(-1.2, -0.5),
)


def settings(c, kind="SGD", policy="fixed", extra="", decay=True, net='net: "net.prototxt"'):
    return '%s\ntype: "%s" %s\nlr_policy: "%s" %s\nmax_iter: 9 %s\n%s\n' % (
        net,
        kind,
        SOLVERS[kind](c),
        policy,
        POLICIES[policy](c),
        "weight_decay: %s" % c.real(0.05, 0.15) if decay else "",
        extra,
    )


def loss_of(bottom, rest=""):
    return dense("score", bottom, CLASSES, rest) + layer("loss", "SoftmaxWithLoss", "score label")


def mlp(c, first="", second=""):
    return dense("fc", "x", c.size(3, 7), first) + in_place("TanH", "fc") + loss_of("fc", second)


def multipliers(c):
    return mlp(
        c,
        "param { lr_mult: 0.5 decay_mult: 3 } param { lr_mult: 2 decay_mult: 0 }",
        "param { lr_mult: 0 } param { decay_mult: 0.25 }",
    )


def shared(c):
    return (
        dense("fc", "x", 5)
        + dense("a", "fc", 5, 'param { name: "w" lr_mult: 0.5 } param { name: "b" }')
        + in_place("TanH", "a")
        + dense("b", "a", 5, 'param { name: "w" decay_mult: 2 } param { name: "b" }')
        + in_place("TanH", "b")
        + loss_of("b")
    )


def convnet(c):
    return (
        conv("c", "x", c.size(3, 6), 3, NO_BIAS + "pad: 1")
        + bn_scale("c")
        + in_place("ELU", "c")
        + conv("d", "c", 3, 3, "stride: 2 pad: 1")
        + in_place("TanH", "d")
        + loss_of("d")
    )


def batch_shape(c):
    return (c.size(3, 6), 2) + c.sizes(2, 2, 3)


def train(c, shape, steps):
    for _ in range(steps):
        c.feed(x=c.uniform(shape), label=c.labels(shape[:1], CLASSES))
        c.solver_call("step", 1)


def expect_state(c):
    c.do("expect_iter", iter=c.solver.iter)
    c.expect_each("param")


def start(c, solver, body=mlp, shape=None):
    shape = shape or batch_shape(c)
    c.text("net.prototxt", input_layer(x=shape, label=shape[:1]) + body(c))
    c.open_solver(solver)
    c.draw_params()
    return shape


def run(c, solver, body=mlp, shape=None):
    """One step, then six more, each on a new batch."""
    shape = start(c, solver, body, shape)
    for steps in (1, 6):
        train(c, shape, steps)
        expect_state(c)
    c.expect("data", "loss")


def from_memory(c, kind, extra, body=mlp):
    shape = batch_shape(c)
    c.text(
        "net.prototxt",
        layer(
            "data",
            "MemoryData",
            "",
            "x label",
            "memory_data_param { batch_size: %d channels: %d height: %d width: %d }" % shape,
        )
        + body(c),
    )
    c.open_solver(settings(c, kind, "exp", extra))
    c.draw_params()
    rows = 5 * shape[0]
    c.do(
        "set_input_arrays",
        data=c.source(c.uniform((rows,) + shape[1:])),
        labels=c.source(c.labels((rows,), CLASSES)),
    )
    c.solver_call("step", 4)
    expect_state(c)


def resume(c, kind, form, body=mlp, policy="multistep"):
    """Snapshot, then restore into a new solver; it must go on as if nothing had happened."""
    solver = settings(c, kind, policy, 'snapshot_prefix: "snap" snapshot_format: ' + form)
    shape = start(c, solver, body)
    train(c, shape, 3)
    c.solver_call("snapshot")
    c.do("expect_files", pattern="snap*", names=snapshot_names(3, form))
    c.open_solver(solver)
    c.solver_call("restore", snapshot_names(3, form)[1])
    expect_state(c)
    train(c, shape, 4)
    expect_state(c)


def snapshot_names(iteration, form="BINARYPROTO"):
    return [
        "snap_iter_%d.%s%s" % (iteration, what, ".h5" * (form == "HDF5"))
        for what in ("caffemodel", "solverstate")
    ]


def update_in_diff(c, kind):
    train(c, start(c, settings(c, kind)), 2)
    c.expect_each("param_diff")


def defaults(c, kind):
    momentum = "momentum: 0.9" if kind in ("AdaDelta", "Adam") else ""
    rate = {"AdaDelta": 200, "RMSProp": 0.01}.get(kind, 0.1)
    run(
        c,
        'net: "net.prototxt" type: "%s" base_lr: %s lr_policy: "fixed" %s\n'
        % (kind, rate, momentum),
    )


for kind in SOLVERS:
    prefix = "solvers/%s/" % kind
    for policy in POLICIES:
        add(prefix + "policy_" + policy, lambda c, k=kind, p=policy: run(c, settings(c, k, p)))
    for name, extra, body in (
        ("l1", 'regularization_type: "L1"', mlp),
        ("clip", "clip_gradients: 0.2", mlp),
        ("multipliers", "", multipliers),
        ("multipliers_l1", 'regularization_type: "L1"', multipliers),
        ("shared_weights", "", shared),
        ("shared_weights_clip", "clip_gradients: 0.2", shared),
    ):
        add(prefix + name, lambda c, k=kind, e=extra, b=body: run(c, settings(c, k, "fixed", e), b))
    add(
        prefix + "convnet_with_batch_norm",
        lambda c, k=kind: run(c, settings(c, k, "exp"), convnet, (5, 2) + c.sizes(2, 3, 6)),
    )
    add(prefix + "no_decay", lambda c, k=kind: run(c, settings(c, k, decay=False)))
    add(prefix + "default_settings", defaults, kind)
    add(
        prefix + "legacy_solver_type",
        lambda c, k=kind: run(
            c, settings(c, k).replace('type: "%s"' % k, "solver_type: " + k.upper())
        ),
    )
    add(prefix + "iter_size", from_memory, kind, "iter_size: 3")
    add(prefix + "iter_size_clip", from_memory, kind, "iter_size: 2 clip_gradients: 0.4")
    add(prefix + "iter_size_shared_weights", from_memory, kind, "iter_size: 2", shared)
    add(prefix + "update_is_left_in_diff", update_in_diff, kind)
    add(prefix + "resume", resume, kind, "BINARYPROTO")
    add(prefix + "resume_hdf5", resume, kind, "HDF5")

add(
    "solvers/general/type_defaults_to_sgd", lambda c: run(c, settings(c).replace('type: "SGD"', ""))
)
add("solvers/general/clip_not_reached", lambda c: run(c, settings(c, extra="clip_gradients: 1000")))
add("solvers/general/frozen_layer", lambda c: run(c, settings(c), lambda c: mlp(c, FROZEN)))
add(
    "solvers/general/layer_outside_the_loss_still_decays",
    lambda c: run(c, settings(c), lambda c: mlp(c) + dense("side", "x", 2)),
)
add(
    "solvers/general/display_and_average_loss",
    lambda c: run(c, settings(c, extra="display: 2 average_loss: 3")),
)
add(
    "solvers/general/multistep_repeated_value",
    lambda c: run(
        c,
        settings(c).replace(
            '"fixed"', '"multistep" gamma: 0.5 stepvalue: 2 stepvalue: 2 stepvalue: 2'
        ),
    ),
)
add(
    "solvers/general/weighted_losses",
    lambda c: run(
        c,
        settings(c),
        lambda c: (
            mlp(c)
            + layer(
                "sparsity",
                "Reduction",
                "fc",
                None,
                "loss_weight: 0.05 reduction_param { operation: SUMSQ }",
            )
        ),
    ),
)
add(
    "solvers/general/relu_max_pool_net",
    lambda c: run(
        c,
        settings(c, policy="exp"),
        lambda c: (
            conv("c", "x", 5, 3, "pad: 1")
            + in_place("ReLU", "c")
            + pool("p", "c", "kernel_size: 3 stride: 2")
            + loss_of("p")
        ),
        (3, 2, 5, 6),
    ),
)
add(
    "solvers/general/large_blobs_clip",
    lambda c: run(
        c,
        settings(c, "Adam", extra="clip_gradients: 0.5"),
        lambda c: dense("fc", "x", c.size(129, 150)) + in_place("TanH", "fc") + loss_of("fc"),
        (7, c.size(257, 300)),
    ),
)
add("solvers/general/iter_size_batch_norm", from_memory, "SGD", "iter_size: 2", convnet)
for form in ("BINARYPROTO", "HDF5"):
    add(
        "solvers/general/resume_shared_weights_" + form.lower(),
        resume,
        "Adam",
        form,
        shared,
        "step",
    )
    add("solvers/general/resume_batch_norm_" + form.lower(), resume, "SGD", form, convnet, "poly")


@recipe("solvers/general/lstm")
def _(c):
    shape = (c.size(3, 5), 2, 3)
    c.text(
        "net.prototxt",
        input_layer(x=shape, label=shape[:1], cont=shape[:2])
        + layer("lstm", "LSTM", "x cont", None, "recurrent_param { num_output: 5 }")
        + loss_of("lstm"),
    )
    c.open_solver(settings(c, extra="clip_gradients: 0.5"))
    c.draw_params()
    c.feed(cont=Exact(np.ones(shape[:2])))
    train(c, shape, 5)
    expect_state(c)


@recipe("solvers/general/step_discards_earlier_diffs")
def _(c):
    shape = start(c, settings(c))
    for target in c.each_param():
        c.set(("param_diff",) + target, 5.0)
    train(c, shape, 1)
    expect_state(c)


@recipe("solvers/general/weights_edited_between_steps")
def _(c):
    shape = start(c, settings(c), convnet)
    train(c, shape, 2)
    c.draw_params()
    train(c, shape, 2)
    expect_state(c)


def solve(c, extra, snapshots):
    shape = start(c, settings(c, policy="poly", extra='snapshot_prefix: "snap" ' + extra))
    c.feed(x=c.uniform(shape), label=c.labels(shape[:1], CLASSES))
    c.solver_call("solve")
    expect_state(c)
    c.do(
        "expect_files",
        pattern="snap*",
        names=functools.reduce(operator.iadd, (snapshot_names(i) for i in snapshots), []),
    )


add("solvers/general/solve_snapshots_at_the_end", solve, "", [9])
add("solvers/general/solve_snapshot_interval", solve, "snapshot: 4", [4, 8, 9])
add(
    "solvers/general/solve_no_final_snapshot",
    solve,
    "snapshot: 4 snapshot_after_train: false",
    [4, 8],
)


def hdf5_source(c, name, shape, rows):
    with h5py.File(name + ".h5", "w") as f:
        f.create_dataset(
            "x", data=c.rng.uniform(-1, 1, (rows,) + shape[1:]).astype("f"), track_times=False
        )
        f.create_dataset("label", data=c.labels((rows,), CLASSES).values, track_times=False)
    c.keep(name + ".h5")
    c.text(name + ".txt", name + ".h5\n")
    return 'hdf5_data_param { source: "%s.txt" batch_size: %d }' % (name, shape[0])


def with_testing(c, extra, method, *args):
    """The test net's blobs reveal how many test batches ran, and with which weights."""
    shape = batch_shape(c)
    c.text(
        "net.prototxt",
        "".join(
            layer(
                "data",
                "HDF5Data",
                "",
                "x label",
                "include { phase: %s } %s" % (phase, hdf5_source(c, phase.lower(), shape, rows)),
            )
            for phase, rows in (("TRAIN", 13), ("TEST", 17))
        )
        + convnet(c),
    )
    c.open_solver(
        settings(c, policy="exp", extra="test_iter: 2 snapshot_after_train: false " + extra)
    )
    c.draw_params()
    c.solver_call(method, *args)
    expect_state(c)
    c.do("use", test_net=0)
    c.expect_structure()
    c.expect_each("data", ["x", "score", "loss"])
    c.do("forward")
    c.expect_each("data", ["x", "score", "loss"])


add("solvers/testing/interval", with_testing, "test_interval: 2", "step", 4)
add(
    "solvers/testing/no_initial_test",
    with_testing,
    "test_interval: 2 test_initialization: false",
    "step",
    5,
)
add("solvers/testing/solve_tests_at_the_end", with_testing, "test_interval: 3", "solve")
add(
    "solvers/testing/solve_with_display_runs_one_more_pass",
    with_testing,
    "test_interval: 4 display: 3",
    "solve",
)


def net_sources(c, sources):
    shape = batch_shape(c)
    text = (
        input_layer(x=shape, label=shape[:1])
        + mlp(c)
        + "".join(
            layer(name, "Power", "score", None, "include { %s }" % rule)
            for name, rule in (
                ("in_train", "phase: TRAIN"),
                ("in_test", "phase: TEST"),
                ("in_a", 'stage: "a"'),
                ("in_b", 'stage: "b"'),
                ("in_level2", "min_level: 2"),
            )
        )
    )
    c.text("net.prototxt", text)
    c.text("other.prototxt", text + layer("prob", "Softmax", "score"))
    c.open_solver(settings(c, net=sources.replace("NET", text)))
    c.expect_structure()
    c.draw_params()
    train(c, shape, 2)
    expect_state(c)
    for i in range(len(c.solver.test_nets)):
        c.do("use", test_net=i)
        c.expect_structure()
        c.expect_each("param")


TESTS = " test_interval: 100"  # test nets receive the weights when they are first tested
for name, sources in dict(
    train_net_and_test_net='train_net: "net.prototxt" test_net: "other.prototxt" test_iter: 1'
    + TESTS,
    net_param="net_param { NET } test_iter: 1" + TESTS,
    inline_train_and_test="train_net_param { NET } test_net_param { NET } test_iter: 1" + TESTS,
    states='net: "net.prototxt" train_state { stage: "a" level: 2 } test_state { stage: "b" } '
    'test_state { stage: "a" stage: "b" level: 3 } test_iter: 1 test_iter: 1' + TESTS,
    order_of_test_nets='net: "net.prototxt" test_net: "other.prototxt" test_iter: 1 test_iter: 1'
    + TESTS,
).items():
    add("solvers/testing/" + name, net_sources, sources)
