"""What the tools show of their work: bars, metrics, events, and the scores of a whole test set."""

import contextlib
import json
import os
import pathlib
import pty
import re
import subprocess

import numpy as np
import pytest

import caffe
from caffe import layers as L
from checkout import COMMAND, error_of, needs_tools
from training_runs import (
    SAMPLES,
    TRAIN,
    classifier,
    log_of,
    write_images,
    write_solver,
)

pytestmark = needs_tools

WATCHED = "max_iter: 6 display: 1 test_iter: 2 test_interval: 2 snapshot: 2"


def on_terminal(command):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stderr=theirs) as process, open(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # How a terminal says that its program has ended.
            while chunk := screen.read(4096):
                shown += chunk
    assert process.returncode == 0, shown
    return shown.decode()


def test_a_terminal_gets_a_bar_in_place_of_the_lines_that_pipes_and_files_get():
    write_solver(classifier(4), WATCHED)
    shown = on_terminal([*TRAIN, "-log_dir", "logs"])
    assert re.search(r"\[#+\.*\] +\d+%.* loss [\d.]+  accuracy [\d.]+  \d+ img/s", shown)
    assert "Test net output #0: accuracy = " in shown
    assert "iter/s" not in shown
    assert "iter/s" in pathlib.Path("logs/caffe.INFO").read_text()
    piped = log_of(TRAIN)
    assert "iter/s" in piped
    assert "\x1b" not in piped


def test_a_log_folder_that_cannot_be_made_is_an_error():
    pathlib.Path("logs").touch()
    assert "logs: cannot make the folder" in error_of("device_query", "-log_dir", "logs")


def test_converters_show_a_bar():
    assert f"0 of {SAMPLES} images" in on_terminal(write_images())
    shown = on_terminal([COMMAND.with_name("compute_image_mean"), "db"])
    assert f"0 of {SAMPLES} images" in shown
    assert "mean_value channel [0]" in shown


def read_metrics():
    return [json.loads(line) for line in pathlib.Path("m.jsonl").read_text().splitlines()]


def test_metrics_hold_the_figures_of_the_log():
    spec = classifier(4)
    spec['a "list"'] = L.Power(spec.label, power=-1, scale=0)
    write_solver(spec, WATCHED)
    log = log_of([*TRAIN, "-metrics", "m.jsonl"])
    train = [record for record in read_metrics() if record["phase"] == "train"]
    test = [record for record in read_metrics() if record["phase"] == "test"]
    assert [record["iteration"] for record in train] == list(range(7))
    assert [(record["iteration"], record["net"]) for record in test] == [
        (i, 0) for i in (0, 2, 4, 6)
    ]
    assert [f"{record['loss']:g}" for record in train] == re.findall(r", loss = (\S+)", log)
    accuracies = re.findall(r"Test net output #\d+: accuracy = (\S+)", log)
    assert [f"{record['outputs']['accuracy']:g}" for record in test] == accuracies
    assert train[1]["learning_rate"] == pytest.approx(0.1)
    assert train[1]["images_per_second"] > 0
    assert train[1]["outputs"]['a "list"'] == [None] * 4


def test_a_resumed_run_neither_loses_nor_doubles_metrics():
    def without_times(records):
        return [{**record, "seconds": 0, "images_per_second": 0} for record in records]

    write_solver(classifier(4), WATCHED)
    log_of([*TRAIN, "-metrics", "m.jsonl"])
    unbroken = read_metrics()
    for iteration in (6, 2):
        with open("m.jsonl", "a") as file:
            file.write('{"iteration": 7, "pha')
        log_of([*TRAIN, "-metrics", "m.jsonl", "-snapshot", f"run_iter_{iteration}.solverstate"])
        assert without_times(read_metrics()) == without_times(unbroken)
    seconds = [record["seconds"] for record in read_metrics()]
    assert seconds == sorted(seconds)


def test_metrics_spare_a_file_of_another_kind():
    write_solver(classifier(4))
    for name in ("solver.prototxt", "net.prototxt"):
        before = pathlib.Path(name).read_text()
        assert "something other than metrics" in log_of([*TRAIN, "-metrics", name], status=1)
        assert pathlib.Path(name).read_text() == before


def test_tensorboard_reads_the_events_of_a_resumed_run():
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    write_solver(classifier(4), WATCHED)
    flags = ["-metrics", "m.jsonl", "-tensorboard", "runs/first"]
    log_of([*TRAIN, *flags])
    log_of([*TRAIN, *flags, "-snapshot", "run_iter_2.solverstate"])
    events = reader.EventAccumulator("runs/first").Reload()
    for phase in ("train", "test"):
        records = [record for record in read_metrics() if record["phase"] == phase]
        for tag, expected in [
            ("loss", [record["loss"] for record in records]),
            ("outputs/accuracy", [record["outputs"]["accuracy"] for record in records]),
        ]:
            scalars = events.Scalars(f"{phase}/{tag}")
            assert [scalar.step for scalar in scalars] == [r["iteration"] for r in records]
            np.testing.assert_allclose(
                [scalar.value for scalar in scalars], expected, rtol=1e-6, equal_nan=False
            )


def scores_of(spec, *flags):
    write_solver(spec)
    log = log_of([COMMAND, "test", "-model", "net.prototxt", "-weights", "w.caffemodel", *flags])
    means = dict(re.findall(r"\] (accuracy|loss) = (\S+)", log))
    return [float(means["accuracy"]), float(means["loss"])], log


def scores_of_first(samples):
    """Those of one batch of that size, and of the weights that it saves."""
    write_solver(classifier(samples))
    caffe.set_random_seed(1)
    net = caffe.Net("net.prototxt", caffe.TEST)
    net.save("w.caffemodel")
    outputs = net.forward()
    return pytest.approx([float(outputs[name]) for name in ("accuracy", "loss")], rel=1e-5)


@pytest.mark.parametrize("batch_size", [1, 5, SAMPLES, 64])
def test_a_test_covers_the_whole_set(batch_size):
    expected = scores_of_first(SAMPLES)
    assert scores_of(classifier(batch_size))[0] == expected


def test_a_test_stops_early_when_told_to():
    expected = scores_of_first(20)
    assert scores_of(classifier(5), "-iterations", "4")[0] == expected


def test_a_test_of_a_net_with_a_fixed_batch_covers_the_whole_set():
    expected = scores_of_first(SAMPLES)
    spec = classifier(5)
    spec.fixed = L.Reshape(spec.label, shape={"dim": [5]})
    spec.unused = L.Silence(spec.fixed, ntop=0)
    scores, log = scores_of(spec)
    assert scores == expected
    assert "The last 3 samples are repeated to fill 3 batches" in log
