"""Net.tune."""

import os

import numpy as np
import pytest

import caffe

NET = """
layer { name: "in" type: "Input" top: "x" input_param { shape { dim: [4, 16, 32, 32] } } }
layer { name: "conv" type: "Convolution" bottom: "x" top: "y"
        convolution_param { num_output: 16 kernel_size: 3 engine: LIBDNN
                            weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "y" top: "y" }
"""


@pytest.fixture
def make_net(tmp_path, monkeypatch):
    monkeypatch.setenv("CAFFE_TUNING_DIR", str(tmp_path / "results"))
    (tmp_path / "net.prototxt").write_text(NET)

    def make():
        caffe.set_random_seed(1)
        net = caffe.Net("net.prototxt", caffe.TRAIN)
        net.blobs["x"].data[...] = np.random.default_rng(1).normal(size=(4, 16, 32, 32))
        return net

    return make


def test_tuning_stores_results_and_leaves_the_net_as_it_was(device, make_net, capsys):
    untouched, tuned = make_net(), make_net()
    before, after = tuned.tune(seconds=60)
    assert before > 0
    assert after > 0
    assert "forward fp32 LIBDNN moments" in capsys.readouterr().out
    assert len(os.listdir("results")) == 1

    for ours, theirs in zip(tuned.params["norm"], untouched.params["norm"], strict=True):
        assert np.array_equal(ours.data, theirs.data)
    np.testing.assert_allclose(
        tuned.forward()["y"], untouched.forward()["y"], atol=1e-4, equal_nan=False
    )


def test_cpu_mode_has_nothing_to_tune(make_net):
    with pytest.raises(caffe.Error, match="tuning needs an OpenCL device"):
        make_net().tune()
