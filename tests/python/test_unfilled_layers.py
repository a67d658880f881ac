"""A layer that no weights filled: an error in the commands, and a warning in a program."""

import os
import pathlib

import numpy as np
import pytest

import caffe
from checkout import TOOLS, command, error_of, needs_tools, run
from net_text import layer, net_of, output_of, source, write_file
from small_nets import assert_close

ONES = layer(
    "DummyData", "", "x", "dummy_data_param { shape { dim: 1 dim: 2 } data_filler { value: 1 } }"
)
RANDOM = 'weight_filler { type: "xavier" }'


def dense(bottom, top, fillers=RANDOM, extra="", name=None):
    settings = f"{extra} inner_product_param {{ num_output: 2 {fillers} }}"
    return layer("InnerProduct", bottom, top, settings, name)


def save_layer(name):
    net_of(ONES + dense("x", name)).save(f"{name}.caffemodel")
    return f"{name}.caffemodel"


def with_last(last, first=ONES):
    """The words that name a net of the layers `a` and `last`, and weights for `a`."""
    weights = save_layer("a")
    return "-model", write_file("net.prototxt", first + dense("x", "a") + last), "-weights", weights


@needs_tools
@pytest.mark.parametrize(
    "words", [["test"], ["predict", "cat.png"], ["export", "-output", "out.safetensors"]]
)
def test_commands_refuse_a_random_layer(words):
    flags = with_last(dense("a", "renamed"), source("x", 1, 1, 1, 2))
    assert 'no weights in a.caffemodel for "renamed"' in error_of(words[0], *flags, *words[1:])
    assert not os.path.exists("out.safetensors")


@needs_tools
def test_extract_features_refuses_a_random_layer():
    _, model, _, weights = with_last(dense("a", "renamed"))
    result = run(TOOLS / "extract_features", weights, model, "renamed", "db", 1, "lmdb", status=1)
    assert 'for "renamed"' in result.stderr
    assert not os.path.exists("db")


@needs_tools
@pytest.mark.parametrize(
    "last",
    [
        dense("a", "y", ""),
        dense("a", "y", "bias_filler { value: 1 }"),
        dense("a", "y", 'weight_filler { value: 1 } bias_filler { type: "gaussian" }'),
        layer("BatchNorm", "a", "y"),
        layer("Scale", "a", "y"),
        layer("PReLU", "a", "y"),
    ],
)
def test_default_values_are_no_weights(last):
    assert 'for "y"' in error_of("test", *with_last(last))


@needs_tools
@pytest.mark.parametrize(
    "last",
    [
        dense("a", "y", "weight_filler { value: 1 }"),
        layer("Scale", "a", "y", "scale_param { filler { value: 0.017 } bias_term: true }"),
        layer("Bias", "a", "y", "blobs { shape { dim: 2 } data: 1 data: 2 }"),
        layer("Reshape", "a", "map", "reshape_param { shape { dim: [1, 1, 1, 2] } }")
        + layer(
            "Deconvolution",
            "map",
            "y",
            'convolution_param { num_output: 1 kernel_size: 4 weight_filler { type: "bilinear" } }',
        ),
    ],
)
def test_values_that_the_prototxt_determines_need_no_weights(last):
    assert "] y = " in command("test", *with_last(last), "-iterations", 1).stderr


@needs_tools
@pytest.mark.parametrize("words", [["test"], ["export", "-output", "out.caffemodel"]])
def test_files_are_judged_together(words):
    second = save_layer("b")
    *flags, first = with_last(dense("a", "b"))
    assert "No weights" not in command(*words, *flags, f"{first},{second}").stderr


def test_a_program_gets_a_warning(capfd):
    _, model, _, weights = with_last(dense("a", "renamed"))
    caffe.Net(model, caffe.TEST, weights=weights)
    assert 'No weights in a.caffemodel for "renamed"' in capfd.readouterr().err


@pytest.mark.parametrize("filler", ["xavier", "msra", "gaussian", "uniform"])
def test_a_layer_without_weights_is_filled_as_if_none_were_given(filler):
    last = dense("a", "renamed", f'weight_filler {{ type: "{filler}" }}')
    _, model, _, weights = with_last(last)
    caffe.set_random_seed(3)
    expected = caffe.Net(model, caffe.TEST)
    expected.copy_from(weights)
    caffe.set_random_seed(3)
    found = caffe.Net(model, caffe.TEST, weights=weights)
    for name in ("a", "renamed"):
        assert found.params[name][0].data.all()
        np.testing.assert_array_equal(found.params[name][0].data, expected.params[name][0].data)
    assert_close(found.forward()["renamed"], expected.forward()["renamed"])


def solver_of(layers, settings=""):
    write_file("net.prototxt", ONES + layers + layer("Reduction", "y", "loss", "loss_weight: 1"))
    text = 'net: "net.prototxt" base_lr: 0.1 lr_policy: "fixed" max_iter: 2 snapshot_prefix: "run"'
    return write_file("solver.prototxt", f"{text} {settings}")


@needs_tools
def test_a_resume_refuses_a_renamed_layer_and_fine_tuning_takes_it():
    command("train", "-solver", solver_of(dense("x", "a") + dense("a", "y")))
    solver = solver_of(dense("x", "a") + dense("a", "y", name="renamed"))
    error = error_of("train", "-solver", solver, "-snapshot", "run_iter_2.solverstate")
    assert 'run_iter_2.caffemodel for "renamed"' in error
    command("train", "-solver", solver, "-weights", "run_iter_2.caffemodel")


TESTED = "test_iter: 1 test_interval: 1"
WITH_TEST_LAYER = dense("x", "y") + dense("x", "judge", extra="include { phase: TEST }")


@needs_tools
def test_a_test_net_refuses_a_layer_that_training_lacks():
    error = error_of("train", "-solver", solver_of(WITH_TEST_LAYER, TESTED))
    assert "test net #0" in error
    assert 'for "judge"' in error
    assert not list(pathlib.Path().glob("run_iter*"))


def test_a_solver_in_a_program_warns_of_it(capfd):
    caffe.get_solver(solver_of(WITH_TEST_LAYER, TESTED))
    assert 'for "judge"; their values stay' in capfd.readouterr().err


@needs_tools
def test_a_test_net_takes_its_own_layer_from_a_file_also_on_a_resume():
    def judgement(*flags):
        log = command("train", "-solver", solver, *flags).stderr
        return [line.split("] ")[1] for line in log.splitlines() if "judge = " in line][-2:]

    weights = save_layer("judge")
    solver = solver_of(WITH_TEST_LAYER, f'{TESTED} snapshot: 1 weights: "{weights}"')
    first = judgement()
    assert len(first) == 2
    assert judgement("-snapshot", "run_iter_1.solverstate") == first


def test_a_test_layer_may_share_parameters_by_name(capfd):
    shared = 'param { name: "w" } param { name: "b" }'
    twin = dense("x", "twin", extra=f"{shared} include {{ phase: TEST }}")
    caffe.get_solver(solver_of(dense("x", "y", extra=shared) + twin, TESTED))
    assert "No weights" not in capfd.readouterr().err


@pytest.mark.parametrize("file", ["w.caffemodel", "w.h5"])
def test_batch_norm_statistics_with_a_count_of_zero_are_used_as_they_are(file):
    text = source("x", 1, 2, 1, 1) + layer("BatchNorm", "x", "y")
    stored = net_of(text)
    for blob, values in zip(stored.params["y"], ([1, 2], [4, 9], [0]), strict=True):
        blob.data[...] = values
    (stored.save_hdf5 if file.endswith("h5") else stored.save)(file)
    assert_close(output_of(net_of(text, file), x=np.full((1, 2, 1, 1), 5)).ravel(), [2, 1])


def test_untrained_batch_norm_statistics_keep_their_count_of_zero():
    text = source("x", 1, 2) + layer("BatchNorm", "x", "y")
    net_of(text).save("w.caffemodel")
    assert net_of(text, "w.caffemodel").params["y"][2].data.tolist() == [0]
