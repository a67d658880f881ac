"""Runs that a signal, an error or a full disk interrupts."""

import glob
import json
import os
import re
import resource
import signal
import time

import lmdb
import numpy as np
import pytest

import caffe
from checkout import COMMAND, command, needs_tools
from line_runs import ENDLESS, LINE, TRAIN, contents, dense, limited, live, train, write_run
from net_text import layer

pytestmark = needs_tools


class Flaky(caffe.Layer):
    """Copies its bottom. The environment's FAIL_AT, as "forward 7", names the call that raises."""

    def setup(self, bottom, top):
        self.calls = {"forward": 0, "backward": 0}

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def count(self, direction):
        self.calls[direction] += 1
        place = f"{direction} {self.calls[direction]}"
        if os.environ.get("FAIL_AT") == (f"test {place}" if self.phase == caffe.TEST else place):
            raise OSError("the disk went away")

    def forward(self, bottom, top):
        self.count("forward")
        top[0].data[...] = bottom[0].data

    def backward(self, top, propagate_down, bottom):
        self.count("backward")
        bottom[0].diff[...] = top[0].diff


def store_samples(damaged=None, mislabelled=None):
    with lmdb.open("db") as database, database.begin(write=True) as records:
        for i in range(23):
            label = 9 if i == mislabelled else i % 2
            datum = caffe.io.array_to_datum(np.full((1, 1, 3), i * i % 17, np.uint8), label)
            records.put(b"%02d" % i, b"\xff" if i == damaged else datum.SerializeToString())


# Everything that a pass changes comes before the layer that fails.
STATEFUL = (
    layer("Data", "", "x label", 'data_param { source: "db" backend: LMDB batch_size: 2 }')
    + layer("BatchNorm", "x", "normal")
    + layer("Dropout", "normal", "dropped")
    + layer(
        "DummyData", "", "on", "dummy_data_param { shape { dim: [2, 1] } data_filler { value: 1 } }"
    )
    + layer(
        "RNN",
        "dropped on",
        "h",
        'recurrent_param { num_output: 2 weight_filler { type: "xavier" } }',
    )
    + layer("Python", "h", "copy", f'python_param {{ module: "{__name__}" layer: "Flaky" }}')
    + dense("copy", "y")
    + layer("EuclideanLoss", "y label", "loss")
)
SETTINGS = (
    "max_iter: 7 iter_size: 2 momentum: 0.9 average_loss: 3 random_seed: 2 display: 1 "
    "test_iter: 2 test_interval: 4 "
)


def snapshot_of(iteration):
    return [contents(f"run_iter_{iteration}.{kind}") for kind in ("caffemodel", "solverstate")]


def unbroken_snapshots():
    """Those of iterations 4 and 7, whose files are then removed."""
    store_samples()
    caffe.get_solver(write_run(SETTINGS + "snapshot: 4", STATEFUL, rate=0.01)).solve()
    snapshots = snapshot_of(4), snapshot_of(7)
    for name in glob.glob("run_iter_*"):
        os.remove(name)
    write_run(SETTINGS, STATEFUL, rate=0.01)
    return snapshots


@pytest.mark.parametrize("place", ["forward 9", "forward 10", "backward 10", "test forward 4"])
def test_an_error_in_a_layer_saves_the_last_whole_iteration(anywhere, place, monkeypatch):
    middle, end = unbroken_snapshots()
    monkeypatch.setenv("FAIL_AT", place)
    solver = caffe.get_solver("solver.prototxt")
    with pytest.raises(OSError, match="went away"):
        solver.solve()
    assert snapshot_of(4) == middle
    solver.solve()
    assert snapshot_of(7) == end


# No layer brings a value to the host, which therefore runs ahead of a device.
CLASSIFIER = (
    STATEFUL[: STATEFUL.index('layer { name: "copy"')]
    + layer(
        "InnerProduct",
        "h",
        "y",
        'inner_product_param { num_output: 2 weight_filler { type: "xavier" } }',
    )
    + layer("SoftmaxWithLoss", "y label", "loss")
)


def learned_by(iteration):
    """A snapshot without the weights' description of their data, which a damaged record changes."""
    weights, state = snapshot_of(iteration)
    return list(caffe.proto.caffe_pb2.NetParameter.FromString(weights).layer), state


@pytest.mark.parametrize("damaged", [None, 15])
@pytest.mark.parametrize("bad", [1, 4])
def test_a_bad_label_leaves_no_trace_in_the_snapshot(anywhere, bad, damaged):
    """A damaged record fails a later iteration, before a device has told of the label."""
    settings = (
        'max_iter: 9 type: "Adam" momentum: 0.9 ema_decay: 0.5 average_loss: 3 random_seed: 2 '
    )
    store_samples()
    caffe.get_solver(write_run(settings + f"snapshot: {bad}", CLASSIFIER, rate=0.01)).solve()
    middle, end = learned_by(bad), snapshot_of(9)
    for name in glob.glob("run_iter_*"):
        os.remove(name)

    store_samples(damaged, mislabelled=2 * bad)
    solver = caffe.get_solver(write_run(settings, CLASSIFIER, rate=0.01))
    with pytest.raises(caffe.Error, match="label 9 is not in"):
        solver.solve()
    assert glob.glob("*.solverstate") == [f"run_iter_{bad}.solverstate"]
    assert (solver.iter, learned_by(bad)) == (bad, middle)
    del solver
    store_samples()
    caffe.get_solver("solver.prototxt").solve(f"run_iter_{bad}.solverstate")
    assert snapshot_of(9) == end


def test_an_error_in_a_callback_of_step_saves_it_too():
    middle, _ = unbroken_snapshots()
    solver = caffe.get_solver("solver.prototxt")
    solver.add_callback(lambda: None, lambda: 1 / (solver.iter - 4))
    with pytest.raises(ZeroDivisionError):
        solver.step(7)
    assert snapshot_of(4) == middle


def test_the_command_saves_a_run_that_fails_whatever_the_settings():
    store_samples()
    write_run("max_iter: 99 snapshot_after_train: false", STATEFUL, rate=0.001)
    assert "went away" in command(*TRAIN, status=1, FAIL_AT="forward 51").stderr
    assert glob.glob("*.solverstate") == ["run_iter_50.solverstate"]


def test_a_run_resumes_exactly_once_its_damaged_record_is_mended():
    settings = "max_iter: 7 iter_size: 2 random_seed: 2"
    store_samples()
    train(settings, net=STATEFUL, rate=0.01, prefix="unbroken")
    store_samples(damaged=18)
    assert '"18"' in train(settings, net=STATEFUL, rate=0.01, status=1)
    store_samples()
    assert "from run_iter_4.solverstate" in command(*TRAIN, "-snapshot", "latest").stderr
    assert contents("run_iter_7.caffemodel") == contents("unbroken_iter_7.caffemodel")


def test_a_run_that_has_done_nothing_or_has_diverged_is_not_saved():
    store_samples(damaged=3)
    train("max_iter: 5 iter_size: 2", net=STATEFUL, status=1)
    assert "diverged" in train("max_iter: 500", rate=100, status=1)
    assert not glob.glob("run_iter_*")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGXCPU])
def test_a_signal_that_stops_a_run_is_in_its_exit_status(number):
    write_run(ENDLESS, rate=0.001)
    with live(COMMAND, *TRAIN) as process:
        process.send_signal(number)
        process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert glob.glob("run_iter_*.solverstate")


def test_training_outlasts_the_room_for_its_records():
    write_run("max_iter: 100 display: 1")
    result = limited(resource.RLIMIT_FSIZE, 2000, *TRAIN, "-metrics", "m", "-tensorboard", "board")
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Training goes on") == 2
    assert os.path.exists("run_iter_100.solverstate")
    assert contents("m").endswith(b"\n")
    assert [json.loads(line)["iteration"] for line in contents("m").splitlines()[:3]] == [0, 1, 2]


def test_the_speed_in_a_loop_of_single_steps_counts_every_step(capfd):
    solver = caffe.get_solver(write_run("display: 5", LINE))
    for _ in range(11):
        solver.step(1)
        time.sleep(0.01)
    displays = re.findall(r"\((\S+) iter/s, (\S+)s/5 iters", capfd.readouterr().err)
    assert len(displays) == 3
    for speed, seconds in displays[1:]:
        assert float(seconds) >= 0.05
        assert float(speed) * float(seconds) == pytest.approx(5, rel=0.02)
