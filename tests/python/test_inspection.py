"""caffe summary, draw and plot."""

import json
import math
import pathlib
import re
import shutil
import sys

import pytest
from PIL import Image

from caffe._curves import read_curves
from checkout import ROOT, command, error_of, run
from small_nets import CHILD_ENV, regression_settings

LENET = ROOT / "examples/mnist/lenet_train_test.prototxt"


def summary(model, *flags):
    """Each row's columns, by its first."""
    lines = command("summary", "-model", model, *flags).stdout.splitlines()
    return {row[0]: row[1:] for row in (re.split(r"  +", line) for line in lines)}


def test_summary_of_alexnet_needs_no_database():
    rows = summary(ROOT / "models/bvlc_alexnet/train_val.prototxt")
    assert rows["data"][:2] == ["Input", "256x3x227x227, 256"]
    # 2 x 256 x 256 x 27 x 27 x 48 x 5 x 5 FLOPs, and 4 x 256 x 256 x 27 x 27 bytes.
    assert rows["conv2"] == ["Convolution", "256x256x27x27", "307,456", "115 G", "191 MB"]
    assert rows["relu2"] == ["ReLU", "256x256x27x27"]
    assert rows["total"][:2] == ["60,965,224", "371 G"]  # 724 million multiply-adds an image.
    assert "accuracy" not in rows


def test_summary_takes_a_shape_and_a_phase():
    assert "-shape 1,28,28" in error_of("summary", "-model", LENET)
    assert "positive whole numbers" in error_of("summary", "-model", LENET, "-shape", "1x28x28")
    rows = summary(LENET, "-shape", "1,28,28", "-phase", "TEST")
    assert rows["ip1"] == ["InnerProduct", "100x500", "400,500", "80 M", "200 kB"]
    assert rows["accuracy"][1] == "scalar"


def test_summary_counts_transposed_recurrent_and_shared_weights():
    deconvolution = """type: "Deconvolution" param { name: "w" }
        convolution_param { num_output: 2 kernel_size: 2 stride: 2 bias_term: false }"""
    pathlib.Path("net.prototxt").write_text(f"""
        input: "x" input_shape {{ dim: [1, 2, 3, 3] }} input: "cont" input_shape {{ dim: [1, 2] }}
        layer {{ name: "a" bottom: "x" top: "a" {deconvolution} }}
        layer {{ name: "b" bottom: "x" top: "b" {deconvolution} }}
        layer {{ name: "c" type: "LSTM" bottom: "x" bottom: "cont" top: "c"
                 recurrent_param {{ num_output: 5 }} }}""")
    rows = summary("net.prototxt")
    assert rows["a"][2:] == ["16", "288", "288 B"]
    assert rows["b"][2:] == ["288", "288 B"]
    assert rows["c"][2:4] == ["300", "1.12 k"]  # 2 x 2 x 20 x (9 + 5).


def test_the_plan_names_the_layers_of_each_step():
    def layers_of_steps(*flags):
        model = ROOT / "models/lenet/deploy.prototxt"
        lines = command("summary", "-model", model, "-plan", *flags).stdout.splitlines()
        column = lines[0].index("layers")
        return [line[column:] for line in lines if line.startswith("forward")]

    steps = ["data", "conv1", "pool1", "conv2", "pool2", "ip1 relu1", "ip2", "prob"]
    assert layers_of_steps() == steps


def test_summary_says_what_a_pass_will_hold():
    def megabytes(batch):
        model = ROOT / "models/lenet/deploy.prototxt"
        text = command("summary", "-model", model, "-batch", batch).stdout
        return float(re.search(r"pass will hold ([0-9.]+) MB", text).group(1))

    parameters, conv1, every_blob = 1.72, 46.1, 78.8
    assert parameters <= megabytes(1) < parameters + 0.1
    assert parameters + conv1 < megabytes(1000) < parameters + every_blob


def test_draw_shows_shapes_and_folds_layers_that_work_in_place():
    text = LENET.read_text().replace('name: "ip2"', r'name: "<b>\"\\N"')
    pathlib.Path("net.prototxt").write_text(text)
    command("draw", "-model", "net.prototxt", "-shape", "1,28,28", "-output", "net.dot")
    dot = pathlib.Path("net.dot").read_text()
    assert r'layer5 [label="ip1 (InnerProduct)\nnum_output: 500\n+ relu1 (ReLU)"' in dot
    assert 'layer5 -> layer7 [label="  64 x 500"]' in dot
    assert r'layer7 [label="<b>\"\\N (InnerProduct)' in dot


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_draw_makes_a_picture():
    command("draw", "-model", ROOT / "models/lenet/deploy.prototxt", "-output", "net.png")
    assert Image.open("net.png").height > 300


def test_draw_says_when_graphviz_is_missing():
    flags = ["-model", ROOT / "models/lenet/deploy.prototxt", "-output", "net.svg"]
    assert "install graphviz" in error_of("draw", *flags, PATH="")


def test_a_runs_log_and_metrics_give_the_same_curves():
    settings = regression_settings(max_iter=4, display=2, test_interval=2, test_iter=[1])
    settings.net_param.layer[1].inner_product_param.bias_filler.value = 1
    pathlib.Path("solver.prototxt").write_text(str(settings))
    log = command("train", "-solver", "solver.prototxt", "-metrics", "run.jsonl").stderr
    pathlib.Path("$run_$.log").write_text(log)
    logged, recorded = read_curves("$run_$.log"), read_curves("run.jsonl")
    assert logged.keys() == recorded.keys() == {("loss", "train"), ("loss", "test")}
    for series, points in recorded.items():
        assert list(points) == [0, 2, 4]
        assert logged[series] == pytest.approx(points, rel=1e-5)

    command("plot", "-output", "curves.svg", "$run_$.log", "run.jsonl")
    assert ">$run_$.log: train<" in pathlib.Path("curves.svg").read_text()


def test_reads_old_logs_several_test_nets_and_resumed_runs():
    lines = """Iteration 0, Testing net (#0)
            Test net output #0: top-1 = 0.25
        Iteration 0, Testing net (#1)
            Test net output #0: top-1 = 0.5
            Test net output #1: per class = 0.1
            Test net output #2: per class = 0.2
        Iteration 0, loss = 7
            Train net output #0: part = 4 (* 0.3 = 1.2 loss)
        Iteration 0, lr = 0.01
        Iteration 20 (-nan iter/s, 0s/20 iters), loss = -nan
            Train net output #0: part = 3 (* 0.3 = 0.9 loss)
        Iteration 20 (5.1 iter/s, 3.9s/20 iters), loss = 1e-05
            Train net output #0: part = 2 (* 0.3 = 0.6 loss)""".splitlines()
    prefix = "I0612 10:00:00.000001  4242 solver.cpp:228] "
    pathlib.Path("old.log").write_text("".join(f"{prefix}{line.strip()}\n" for line in lines))
    assert read_curves("old.log") == {
        ("top-1", "test"): {0: 0.25},
        ("top-1", "test 1"): {0: 0.5},
        ("loss", "train"): {0: 7, 20: 1e-5},
        ("part", "train"): {0: 4, 20: 2},
    }


def test_metrics_may_end_in_half_a_line_but_not_hold_one():
    record = json.dumps({"iteration": 1, "phase": "train", "loss": None, "outputs": {"v": [1, 2]}})
    path = pathlib.Path("run.jsonl")
    path.write_text(f"{record}\n{record[:20]}")
    ((series, points),) = read_curves("run.jsonl").items()
    assert series == ("loss", "train")
    assert math.isnan(points[1])
    path.write_text(f"{record[:20]}\n{record}\n")
    with pytest.raises(ValueError, match=r"run\.jsonl:1: is not a record"):
        read_curves("run.jsonl")


def test_plot_refuses_a_file_without_losses():
    assert "has no losses" in error_of("plot", "-output", "curves.png", LENET)
    assert not pathlib.Path("curves.png").exists()


def test_a_missing_package_is_named():
    pathlib.Path("sitecustomize.py").write_text("import sys; sys.modules['matplotlib'] = None")
    path = f"{pathlib.Path.cwd()}:{CHILD_ENV['PYTHONPATH']}"
    message = error_of("plot", "-output", "curves.png", LENET, PYTHONPATH=path)
    assert "-m pip install 'doppio-caffe[plot]'" in message


def test_the_command_takes_the_python_that_is_named():
    run(sys.executable, "-m", "venv", "--without-pip", "empty")
    printed = error_of(
        "plot", "-output", "curves.png", LENET, PYTHONPATH="", CAFFE_PYTHON="empty/bin/python3"
    )
    assert re.match(r"error: .* needs pycaffe, which .*/empty/bin/python3 cannot import", printed)
