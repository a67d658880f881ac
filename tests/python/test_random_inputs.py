"""`caffe verify -model` and `caffe time` run a net on values that can show a fault."""

import re

import numpy as np
import pytest

import caffe
from checkout import command, needs_tools
from net_text import layer, net_of, source, write_file

pytestmark = needs_tools

IMAGE = source("x", 2, 3, 8, 8)
MAP = layer("Pooling", "x", "map", "pooling_param { kernel_size: 2 stride: 2 }")


class Recorder(caffe.Layer):
    def forward(self, bottom, top):
        np.save("seen.npy", bottom[0].data)


def values_of_x(text):
    recorder = f'python_param {{ module: "{__name__}" layer: "Recorder" }}'
    model = write_file("net.prototxt", text + layer("Python", "x", "", recorder, name="recorder"))
    command("time", "-model", model, "-phase", "TEST", "-iterations", 1)
    return np.load("seen.npy")


@pytest.mark.parametrize(
    "text",
    [
        IMAGE + MAP + layer("PriorBox", "map x", "y", "prior_box_param { min_size: 4 }"),
        IMAGE + MAP + layer("Interp", "map x", "y"),
        IMAGE + layer("ArgMax", "x", "y"),
        source("x", 8, 50) + source("label", 8) + layer("Accuracy", "x label", "y"),
        layer("DummyData", "", "x", "dummy_data_param { shape { dim: 400 } }"),
    ],
    ids=["PriorBox", "Interp", "ArgMax", "Accuracy", "DummyData"],
)
def test_an_image_gets_real_values(text):
    assert len(np.unique(values_of_x(text))) > 300


@pytest.mark.parametrize(
    ("reader", "choices"),
    [
        (layer("Embed", "x", "y", "embed_param { input_dim: 5 num_output: 2 }"), 5),
        (source("s", 200, 3) + layer("SoftmaxWithLoss", "s x", "y"), 3),
        (source("s", 200, 1) + layer("SigmoidCrossEntropyLoss", "s x", "y"), 2),
        (source("s", 200, 3) + layer("Flatten", "x", "f") + layer("Accuracy", "s f", "y"), 3),
    ],
    ids=["Embed", "classes", "flags", "flattened"],
)
def test_indices_cover_their_range(reader, choices):
    assert np.unique(values_of_x(source("x", 200, 1) + reader)).tolist() == list(range(choices))


def test_verify_feeds_a_detector_a_real_image(device):
    """In bf16 a convolution of anything but zeros rounds."""
    window = 'convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } }'
    priors = layer("PriorBox", "map x", "priors", "prior_box_param { min_size: 4 }")
    model = write_file("net.prototxt", IMAGE + layer("Convolution", "x", "map", window) + priors)
    report = command("verify", "-gpu", device, "-precision", "bf16", "-model", model).stdout
    assert float(re.search(r"more than (\S+\d)", report)[1]) > 1e-5


def test_nan_on_both_sides_is_no_agreement(device):
    net = net_of(source("x", 2, 3) + layer("Bias", "x", "y"))
    net.params["y"][0].data[1] = np.nan
    net.save("w.caffemodel")
    flags = ["-model", "net.prototxt", "-weights", "w.caffemodel"]
    report = command("verify", "-gpu", device, *flags, status=1).stdout
    assert 'layer "y" (Bias): top "y" holds NaN on the host' in report


def test_time_lists_the_layers_that_run_on_the_host(device):
    recorder = f'python_param {{ module: "{__name__}" layer: "Recorder" }}'
    model = write_file("net.prototxt", IMAGE + layer("Python", "x", "", recorder, name="recorder"))
    table = command("time", "-gpu", device, "-model", model, "-iterations", 1).stdout
    assert "host ms" in table
    assert float(re.search(r"(?m)^recorder .*?(\S+) *$", table)[1]) > 0
