"""What scripts written for Caffe and its forks count on, beyond the documented interface."""

import re
import subprocess

import pytest

import caffe
from net_text import layer, net_of, source
from small_nets import run_python


def test_converters_walk_a_net_through_its_private_members():
    net = net_of(source("x", 1, 2) + layer("Reduction", "x", "y", "loss_weight: 2"))
    assert [net._blob_names[i] for i in [*net._bottom_ids(1), *net._top_ids(1)]] == ["x", "y"]
    assert (net._inputs, net._outputs, net._blob_loss_weights) == ([0], [1], [0, 2])
    net._blobs[0].data[...] = 3
    assert net._forward(0, 1) == 12


@pytest.mark.parametrize("start", ["", "caffe.init_log(0)"])
def test_the_log_has_caffes_time_stamps(start):
    script = f"""
import caffe, small_nets
{start}
caffe.get_solver(small_nets.regression_settings(display=1, max_iter=2)).solve()
"""
    log = run_python(script, check=True, stderr=subprocess.PIPE).stderr
    lines = [line for line in log.splitlines() if "] Iteration" in line]
    assert lines
    assert all(re.match(r"I\d{4} \d\d:\d\d:\d\d\.\d{6} ", line) for line in lines)


class Idle(caffe.Layer):
    pass


@pytest.mark.parametrize("name", ["TRAIN", "TEST"])
def test_a_python_layers_phase_is_a_number_that_prints_as_its_name(name):
    number = getattr(caffe, name)
    text = layer("Python", "", "", f'python_param {{ module: "{__name__}" layer: "Idle" }}', "idle")
    phase = net_of(text, phase=number).layers[0].phase
    assert phase == number
    assert (str(phase), f"{phase}", f"{phase:d}") == (name, name, str(number))
