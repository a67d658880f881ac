"""Parameters as safetensors, checked against the format's own library."""

import json
import os
import pathlib
import struct

import numpy as np
import pytest
import safetensors.numpy

import caffe
from caffe import layers as L
from checkout import command
from random_weights import randomize
from small_nets import assert_close, build, draw, linear_spec

FILE = pathlib.Path("net.safetensors")
FITTING = {"y.weight": draw(4, 3), "y.bias": draw(4)}


def varied_net():
    spec = caffe.NetSpec()
    spec.x = L.Input(shape={"dim": [2, 3, 4, 4]})
    spec["conv/1"] = L.Convolution(spec.x, num_output=3, kernel_size=1, param={"name": "shared"})
    spec.bn = L.BatchNorm(spec["conv/1"])
    spec.scale = L.Scale(spec.bn, num_axes=0)
    spec.again = L.Convolution(spec.scale, num_output=3, kernel_size=1, param={"name": "shared"})
    spec.cont = L.DummyData(shape={"dim": [2, 3]})
    spec.lstm = L.LSTM(spec.again, spec.cont, recurrent_param={"num_output": 2})
    return build(spec, caffe.TEST)


def write_raw(header, payload=b""):
    text = json.dumps(header).encode()
    FILE.write_bytes(struct.pack("<Q", len(text)) + text + payload)


def test_saves_by_name_and_loads_again():
    net = varied_net()
    randomize(net)
    net.save(FILE)
    mean, variance, weight = (blob.data for blob in net.params["bn"])
    expected = {
        "shared": net.params["again"][0].data,
        "conv/1.bias": net.params["conv/1"][1].data,
        "bn.running_mean": mean / weight,
        "bn.running_var": variance / weight,
        "scale.weight": net.params["scale"][0].data,
        "again.bias": net.params["again"][1].data,
        "lstm.weight": net.params["lstm"][0].data,
        "lstm.bias": net.params["lstm"][1].data,
        "lstm.2": net.params["lstm"][2].data,
    }
    saved = safetensors.numpy.load_file(FILE)
    assert saved.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(saved[name], values, strict=True)

    other = varied_net()
    other.copy_from(FILE)
    x = draw(2, 3, 4, 4)
    assert_close(other.forward(x=x)["lstm"], net.forward(x=x)["lstm"])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_loads_floats_and_passes_over_the_rest(dtype):
    weights = draw(4, 3).astype(dtype)
    bias = np.array([-6e-8, 65504, -np.inf, np.nan], dtype)
    tensors = {"y.weight": weights, "y.bias": bias, "steps": np.array(7), "other": draw(2)}
    safetensors.numpy.save_file(tensors, FILE, metadata={"format": "pt"})
    net = build(linear_spec())
    net.copy_from(FILE)
    for blob, values in zip(net.params["y"], (weights, bias), strict=True):
        np.testing.assert_array_equal(blob.data, values.astype(np.float32))


def test_loads_bfloat16():
    spec = caffe.NetSpec()
    spec.p = L.Parameter(shape={"dim": [2]})
    net = build(spec)
    entry = {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}
    write_raw({"p.weight": entry}, bytes.fromhex("c03f 20c1"))
    net.copy_from(FILE)
    assert net.params["p"][0].data.tolist() == [1.5, -10]


def test_the_command_converts_both_ways():
    net = build(linear_spec())
    net.save("first.caffemodel")
    for source, target in (("first.caffemodel", FILE), (FILE, "second.caffemodel")):
        command("export", "-model", "net.prototxt", "-weights", source, "-output", target)
    again = caffe.Net("net.prototxt", caffe.TEST, weights="second.caffemodel")
    np.testing.assert_array_equal(again.params["y"][0].data, net.params["y"][0].data)


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"fc.weight": draw(4, 3)}, 'needs tensors such as "y.weight", .* such as "fc.weight"'),
        ({"y.weight": draw(4, 3)}, 'layer "y" .* but not "y.bias"'),
        ({"y.weight": draw(3, 4), "y.bias": draw(4)}, "parameter 0 is 4x3, but .* 3x4"),
        ({**FITTING, "y.weight_scale": draw(4)}, 'layer "y" .* tensor "y.weight_scale" for it'),
        ({**FITTING, "y.zero_point": np.int8([1])}, 'layer "y" .* tensor "y.zero_point" for it'),
        ({**FITTING, "x.weight": draw(3)}, 'layer "x" .* tensor "x.weight" for it'),
        ({**FITTING, "y.bias": np.ones(4, np.int8)}, 'tensor "y.bias" has type I8'),
        ({name: np.int32(values) for name, values in FITTING.items()}, "has type I32"),
    ],
)
def test_tensors_for_another_net_change_nothing(tensors, message):
    safetensors.numpy.save_file(tensors, FILE)
    net = build(linear_spec())
    before = net.params["y"][0].data.copy()
    with pytest.raises(caffe.Error, match=f"net.safetensors: .*{message}"):
        net.copy_from(FILE)
    np.testing.assert_array_equal(net.params["y"][0].data, before)


@pytest.mark.parametrize("stem", ["y", "head.0"])
def test_a_bias_that_the_layer_lacks_is_refused(stem):
    spec = linear_spec()
    spec.y = L.InnerProduct(spec.x, num_output=4, bias_term=False, param={"name": f"{stem}.weight"})
    safetensors.numpy.save_file({f"{stem}.weight": draw(4, 3), f"{stem}.bias": draw(4)}, FILE)
    with pytest.raises(caffe.Error, match=f'layer "y" .* tensor "{stem}.bias" for it'):
        build(spec).copy_from(FILE)


def test_counters_and_other_modules_are_no_surplus():
    others = {"y.num_batches_tracked": np.array(7), "y.inner.weight": draw(2), "yy.bias": draw(2)}
    safetensors.numpy.save_file({**FITTING, **others}, FILE)
    net = build(linear_spec())
    net.copy_from(FILE)
    assert_close(net.params["y"][1].data, FITTING["y.bias"])


def test_loads_from_a_file_of_more_than_2_gib():
    spec = caffe.NetSpec()
    spec.p = L.Parameter(shape={"dim": [2]})
    far = 5 << 30
    write_raw(
        {
            "other": {"dtype": "F32", "shape": [far // 4], "data_offsets": [0, far]},
            "p.weight": {"dtype": "F32", "shape": [2], "data_offsets": [far, far + 8]},
        }
    )
    with FILE.open("r+b") as file:
        file.seek(far, os.SEEK_END)  # A hole, which takes no room on the disk.
        file.write(struct.pack("<2f", 1.5, -10))
    net = build(spec)
    net.copy_from(FILE)
    FILE.unlink()
    assert net.params["p"][0].data.tolist() == [1.5, -10]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"shape": [4], "data_offsets": [0, 16]}, "outside the file"),
        ({"shape": [1], "data_offsets": [8, 4]}, "outside the file"),
        ({"shape": [3], "data_offsets": [0, 8]}, "is 3, but has 8 bytes"),
        ({"shape": [2**30] * 4, "data_offsets": [0, 0]}, "but has 0 bytes"),
        ({"shape": [-2], "data_offsets": [0, 8]}, '"shape" is not a list of sizes'),
        ({"shape": [2]}, 'has no "data_offsets"'),
    ],
)
def test_a_damaged_entry_is_named(entry, message):
    write_raw({"y.bias": {"dtype": "F32", **entry}}, bytes(8))
    with pytest.raises(caffe.Error, match=f'net.safetensors: tensor "y.bias": .*{message}'):
        build(linear_spec()).copy_from(FILE)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "empty"),
        (b"\x40\0\0\0\0\0\0\0{", "truncated"),
        (b"\x02\0\0\0\0\0\0\0[]", "not a safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
    ],
)
def test_another_kind_of_file_is_refused(contents, message):
    FILE.write_bytes(contents)
    with pytest.raises(caffe.Error, match=message):
        build(linear_spec()).copy_from(FILE)


def test_two_parameters_of_one_name_are_refused():
    spec = linear_spec()
    spec.z = L.Bias(spec.y, param={"name": "y.bias"})
    with pytest.raises(caffe.Error, match=r'layer "z" .* named "y\.bias" too'):
        build(spec).save(FILE)
    assert not FILE.exists()
