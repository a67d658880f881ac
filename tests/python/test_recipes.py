"""Epochs, averages, best weights, early stops, freezing and the rate, as runs use them."""

import os
import pathlib
import re
import shutil

import numpy as np
import pytest

import caffe
from caffe import layers as L
from checkout import ROOT, command, needs_tools
from line_runs import LINE, contents, files_here, write_run
from net_text import layer, net_of, source, write_file
from test_parallel import mpirun, needs_mpi
from training_runs import SAMPLES, TRAIN, classifier, log_of, write_solver

pytestmark = needs_tools

# Its test loss is whatever the test net's `figure` holds.
JUDGED = LINE.replace('top: "loss"', 'top: "loss" include { phase: TRAIN }') + layer(
    "Input", "", "figure", "input_param { shape { dim: 1 } } include { phase: TEST } loss_weight: 1"
)
EVERYTHING = (
    'net: "net.prototxt" snapshot_prefix: "run" random_seed: 5 type: "LAMB" base_lr: 0.3 '
    'weight_decay: 0.01 lr_policy: "plateau" gamma: 0.5 warmup_iter: 2 ema_decay: 0.5 '
    'test_iter: 2 test_interval: 1 snapshot_best: true monitor: "accuracy" snapshot: 5 '
    "max_iter: 12 "
)


def solver_of(settings, **options):
    return caffe.get_solver(write_run(settings, **options))


def weight_of(net):
    return net.params["y"][0].data.item()


def iterations_on_disk(suffix):
    return sorted(
        int(path.stem.split("_")[2]) for path in pathlib.Path().glob(f"run_iter_*{suffix}")
    )


def with_figures(solver, figures):
    """Gives the test of each iteration its loss. Returns the list of the weights that they see."""
    weights = [weight_of(solver.net)]
    blob = solver.test_nets[0].blobs["figure"]
    blob.data[...] = figures[solver.iter]

    def before_step():
        if solver.iter > 0:
            weights.append(weight_of(solver.net))
        blob.data[...] = figures[solver.iter + 1]

    solver.add_callback(before_step, lambda: None)
    return weights


def test_lengths_in_epochs():
    settings = "max_epochs: 2.5 iter_size: 2 snapshot_epochs: 1 warmup_epochs: 0.01"
    write_solver(classifier(3), settings)
    solver = caffe.get_solver("solver.prototxt")
    assert (SAMPLES, solver.param.max_iter, solver.param.warmup_iter) == (23, 10, 1)
    solver.solve()
    assert iterations_on_disk(".solverstate") == [4, 8, 10]
    assert solver_of("max_epochs: 3 epoch_size: 7").param.max_iter == 21


def test_the_best_weights_and_an_early_stop():
    settings = "max_iter: 20 test_iter: 1 test_interval: 1 snapshot_best: true "
    figures = [5, 6, 3, 4, 3, 1, 1, 1, 1]
    solver = solver_of(settings + "early_stopping_patience: 2", net=JUDGED)
    weights = with_figures(solver, figures)
    solver.solve()
    assert solver.iter == 4
    assert weight_of(net_of(LINE, "run_best.caffemodel")) == weights[2] != weights[3]
    assert not os.path.exists("replaced_1")

    # The test that it repeats does not count twice.
    patient = solver_of(settings + "early_stopping_patience: 3", net=JUDGED)
    patient.restore("run_iter_4.solverstate")
    with_figures(patient, figures)
    patient.solve()
    assert patient.iter == 8
    assert weight_of(net_of(LINE, "replaced_1/run_best.caffemodel")) == weights[2]


def test_steps_stop_early_too_until_a_restore():
    settings = 'test_iter: 1 test_interval: 1 snapshot_best: true snapshot_best_file: "winner" '
    solver = solver_of(settings + "early_stopping_patience: 2", net=JUDGED)
    weights = with_figures(solver, [5, 6, 3, 4, 3, 1, 1, 1, 1])
    solver.step(3)
    solver.snapshot()
    assert not solver.stopped_early
    for _ in range(2):
        solver.step(3)
        assert (solver.iter, solver.stopped_early) == (4, True)
    assert weight_of(net_of(LINE, "winner")) == weights[2]
    solver.restore("run_iter_3.solverstate")
    assert not solver.stopped_early


def test_a_best_file_that_repeats_an_earlier_runs_is_still_kept():
    settings = "test_iter: 1 test_interval: 1 snapshot_best: true max_iter: 5"
    solver_of(settings).step(1)
    earlier = contents("run_best.caffemodel")
    solver_of(settings).step(3)
    assert contents("replaced_1/run_best.caffemodel") == earlier != contents("run_best.caffemodel")


def test_tests_and_the_best_weights_are_the_average(anywhere):
    solver = solver_of("test_iter: 1 test_interval: 1 snapshot_best: true ema_decay: 0.5")
    solver.step(5)
    # y = w + b shrinks by 0.8 in each step, and each of the two takes half of the change.
    outputs = 0.8 ** np.arange(1, 5)
    average = outputs @ [1 / 8, 1 / 8, 1 / 4, 1 / 2]
    assert solver.test_nets[0].blobs["loss"].data == pytest.approx(average**2 / 2)
    assert weight_of(net_of(LINE, "run_best.caffemodel")) == pytest.approx((1 + average) / 2)
    assert weight_of(solver.net) == pytest.approx((1 + 0.8**5) / 2)


@pytest.mark.parametrize("second_rate", [0.1, 0.01])
def test_only_a_runs_own_snapshots_are_deleted(second_rate):
    solver_of("max_iter: 3 snapshot: 1 random_seed: 1 ema_decay: 0.5").solve()
    earlier = {data for name, data in files_here().items() if name.startswith("run_iter")}
    solver_of(
        "max_iter: 7 snapshot: 1 random_seed: 1 ema_decay: 0.5 snapshot_keep: 2", rate=second_rate
    ).solve()
    assert earlier <= set(files_here().values())
    expected = [1, 2, 3, 6, 7] if second_rate == 0.1 else [6, 7]
    assert iterations_on_disk(".solverstate") == iterations_on_disk("_ema.caffemodel") == expected
    assert len(iterations_on_disk(".caffemodel")) == 2 * len(expected)


def test_freezing_holds_weights_and_statistics(anywhere):
    spec = classifier(4)
    text = str(spec.to_proto()).replace('bottom: "hidden"', 'bottom: "normal"')
    normal = layer("BatchNorm", "hidden", "normal", name="hidden_bn")
    text = text.replace('layer {\n  name: "score"', normal + 'layer {\n  name: "score"')
    solver_of("max_iter: 2", net=text).solve()
    solver = solver_of(
        'freeze: "hid*" weight_decay: 0.1 weights: "run_iter_2.caffemodel"', net=text
    )
    before = {name: [b.data.copy() for b in blobs] for name, blobs in solver.net.params.items()}
    solver.step(3)
    for name, blobs in solver.net.params.items():
        for blob, values in zip(blobs, before[name], strict=True):
            assert np.array_equal(blob.data, values) == (name != "score")
    assert not solver.net.params["hidden"][0].diff.any()


def test_a_rate_that_is_set_holds_across_a_resume():
    solver = solver_of("warmup_iter: 4")
    solver.lr = 0.25
    solver.step(1)
    assert weight_of(solver.net) == 0.75
    solver.snapshot()
    other = solver_of("warmup_iter: 4")
    other.restore("run_iter_1.solverstate")
    assert other.lr == 0.25
    with pytest.raises(caffe.Error, match="finite"):
        other.lr = -1
    other.lr = None
    assert other.lr == pytest.approx(0.025)
    other.add_callback(lambda: setattr(other, "lr", 0), lambda: None)
    other.step(1)
    assert weight_of(other.net) == 0.75


def test_plateaus_of_the_training_loss():
    write_file("net.prototxt", source("x", 1) + layer("Reduction", "x", "loss", "loss_weight: 1"))
    settings = 'net: "net.prototxt" base_lr: 8 lr_policy: "plateau" gamma: 0.5'
    solver = caffe.get_solver(write_file("solver.prototxt", f"{settings} plateau_winsize: [2, 1]"))
    rates = []
    for loss in (3, 4, 2, 2, 5, 1, 1, 1, 1):
        solver.net.blobs["x"].data[...] = loss
        solver.step(1)
        rates.append(solver.lr)
    assert rates == [8, 8, 8, 8, 4, 4, 2, 2, 2]


def assert_resumes_to_the_bit(run, suffix=""):
    """`run` takes the state to resume from, or None."""
    names = [f"run_iter_12{kind}{suffix}" for kind in (".caffemodel", "_ema.caffemodel")]
    names.append(f"run_best.caffemodel{suffix}")
    spec = str(classifier(2).to_proto())

    def outcome():
        nets = [net_of(spec, name) for name in names]
        return [b.data.tobytes() for net in nets for blobs in net.params.values() for b in blobs]

    run(None)
    unbroken = outcome()
    assert unbroken[:4] != unbroken[4:8]
    for name in names[:2]:
        os.remove(name)
    run(f"run_iter_5.solverstate{suffix}")
    assert outcome() == unbroken


@pytest.mark.parametrize(
    "settings", ["plateau_patience: 1", "plateau_winsize: [1, 2, 1] snapshot_format: HDF5"]
)
def test_a_resume_gives_the_same_bits(settings, anywhere):
    write_solver(classifier(2))
    write_file("solver.prototxt", EVERYTHING + settings)

    def run(state):
        try:
            solver = caffe.get_solver("solver.prototxt")
        except caffe.Error as error:
            if "USE_HDF5" not in str(error):
                raise
            pytest.skip("built without HDF5")
        solver.solve(state)
        assert solver.lr < 0.1

    assert_resumes_to_the_bit(run, ".h5" if "HDF5" in settings else "")


@needs_mpi
def test_ranks_follow_one_recipe():
    def train(launcher, batch_size, *flags):
        write_solver(classifier(batch_size))
        tests = str(classifier(4).to_proto())
        settings = EVERYTHING.replace("max_iter: 12", "max_epochs: 2")
        write_file(
            "solver.prototxt",
            f"{settings} test_net_param {{ {tests} }} plateau_patience: 1 display: 1",
        )
        return re.findall(r"lr = (\S+)", log_of([*launcher, *TRAIN, *flags]))

    rates = train([], 4)
    alone = net_of(str(classifier(4).to_proto()), "run_iter_12_ema.caffemodel")
    assert float(rates[-1]) < 0.1

    def run(state):
        found = train(mpirun(2), 2, *(["-snapshot", state] if state else []))
        assert found == rates[5 if state else 0 :]

    assert_resumes_to_the_bit(run)
    together = net_of(str(classifier(4).to_proto()), "run_iter_12_ema.caffemodel")
    np.testing.assert_allclose(
        together.params["score"][0].data, alone.params["score"][0].data, atol=1e-4
    )


@pytest.mark.parametrize("suffix", ["", ".h5"])
def test_a_stored_state_resumes(suffix):
    shutil.copytree(ROOT / "tests/reliability/stored/recipe", ".", dirs_exist_ok=True)
    solver = caffe.get_solver("solver.prototxt")
    try:
        solver.restore(f"run_iter_4.solverstate{suffix}")
    except caffe.Error as error:
        if "USE_HDF5" not in str(error):
            raise
        pytest.skip("built without HDF5")
    assert solver.lr == 0.25
    solver.lr = None
    solver.solve()
    assert solver.iter == 7
    found, expected = (
        weight_of(caffe.Net("net.prototxt", name, caffe.TEST))
        for name in ("run_iter_7_ema.caffemodel", "expected.caffemodel")
    )
    assert found == pytest.approx(expected, rel=1e-5)


def confusion_of(scores, labels, classes):
    pairs = (labels * classes + scores.argmax(1))[labels < classes]
    counts = np.bincount(pairs.astype(int), minlength=classes**2).reshape(classes, classes)
    either = counts.sum(0) + counts.sum(1) - counts.diagonal()
    ratios = counts.diagonal() / np.maximum(either, 1)
    return counts, ratios, ratios[either > 0].mean()


def test_confusion_and_iou_of_a_batch(anywhere):
    ignore = "accuracy_param { ignore_label: 9 }"
    net = net_of(
        source("x", 2, 4, 9, 7)
        + source("t", 2, 9, 7)
        + layer("ConfusionMatrix", "x t", "counts", ignore)
        + layer("MeanIoU", "x t", "mean ratios", ignore)
    )
    random = np.random.default_rng(0)
    for _ in range(4):
        scores = random.integers(1, 4, (2, 4, 9, 7))
        scores[:, 3] = 0
        labels = random.choice([0, 1, 2, 9], (2, 9, 7))
        found = net.forward(x=scores, t=labels)
        expected = confusion_of(scores, labels, 4)
        for name, values in zip(("counts", "ratios", "mean"), expected, strict=True):
            np.testing.assert_allclose(found[name], values, rtol=1e-6)


def test_iou_is_that_of_the_whole_test_set():
    whole = net_of(str(classifier(SAMPLES).to_proto()))
    whole.forward()
    whole.save("weights")
    counts, _, mean = confusion_of(whole.blobs["score"].data, whole.blobs["label"].data, 3)
    spec = classifier(5)
    spec.counts = L.ConfusionMatrix(spec.score, spec.label)
    spec.iou = L.MeanIoU(spec.score, spec.label)
    write_solver(spec)
    log = command("test", "-model", "net.prototxt", "-weights", "weights").stderr
    assert [int(count) for count in re.findall(r"\] counts = (\S+)", log)] == list(counts.flat)
    assert float(re.search(r"\] iou = (\S+)", log)[1]) == pytest.approx(mean, rel=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("max_epochs: 1", "Set epoch_size"),
        ("max_epochs: 1 max_iter: 1", "Keep one"),
        ("max_epochs: 1e9 epoch_size: 100", "at most"),
        ("epoch_size: 5", "no effect"),
        ("warmup_start_lr: 0.01", "no effect"),
        ("min_lr: 0.01", "no effect"),
        ("plateau_winsize: 5", "no effect"),
        ("local_gw_ratio: 0.1", "no effect"),
        ('monitor: "loss"', "no effect"),
        ("ema_decay: 1", "below 1"),
        ("snapshot_keep: -1", "at least 0"),
        ("snapshot_best: true", "needs tests"),
        ('snapshot_best: true test_iter: 1 test_interval: 1 monitor: "los"', '"loss"'),
        ('type: "AdamW" regularization_type: "L1"', "decays by the value"),
        ('freeze: "conv*"', "names no layer"),
    ],
)
def test_a_solver_setting_that_cannot_act_is_refused(settings, message):
    with pytest.raises(caffe.Error, match=message):
        solver_of(settings)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("SoftmaxWithLoss", "loss_param { class_weighting: [1, 2] }", "3 classes"),
        ("SoftmaxWithLoss", "loss_param { label_smoothing: 2 }", "from 0 to 1"),
        ("SoftmaxWithLoss", "loss_param { soft_labels: true }", "must agree"),
        ("SoftmaxWithLoss", "loss_param { soft_labels: true ignore_label: 0 }", "no effect"),
        ("SigmoidCrossEntropyLoss", "loss_param { label_smoothing: 0.1 }", "no effect"),
        ("DiceLoss", "loss_param { normalization: FULL }", "no effect"),
        ("MeanIoU", "accuracy_param { top_k: 2 }", "no effect"),
    ],
)
def test_a_layer_setting_that_cannot_act_is_refused(kind, settings, message):
    with pytest.raises(caffe.Error, match=message):
        net_of(source("x", 2, 3) + source("t", 2) + layer(kind, "x t", "y", settings))
