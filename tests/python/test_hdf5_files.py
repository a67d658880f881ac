"""HDF5Output's file, and HDF5Data on files that it cannot hold or unpack."""

import fcntl
import os
import pathlib
import re
import resource

import numpy as np
import pytest

import caffe
from caffe.proto.caffe_pb2 import NetParameter
from checkout import command, needs_tools
from line_runs import LINE, contents, dense, limited, train
from net_text import layer, net_of, source, write_file

pytestmark = needs_tools

# sevens.h5 has 15000 x 3 x 224 x 224 bytes, all of them its fill value. lzf.h5 is h5py's.
# gzip.h5 has 70 x 65536 big-endian shorts in chunks of 16 x 8192; a row's values are its label.
FILES = pathlib.Path(__file__).with_name("hdf5")


@pytest.fixture(autouse=True)
def _needs_hdf5(_clean_start):
    try:
        net_of(LINE).save_hdf5("w.h5")
    except caffe.Error as error:
        if "USE_HDF5" not in str(error):
            raise
        pytest.skip("built without HDF5")


def recorder(bottoms):
    return layer("HDF5Output", bottoms, "", 'hdf5_output_param { file_name: "out.h5" }', "out")


def reader(name, batch_size, tops="data label", settings=""):
    write_file("list.txt", f"{name}\n")
    settings = f'hdf5_data_param {{ source: "list.txt" batch_size: {batch_size} {settings} }}'
    return layer("HDF5Data", "", tops, settings)


def labels_in(name, count):
    """The first so many, which start over after the file's last."""
    return net_of(reader(name, count)).forward()["label"].ravel().tolist()


def recording_net(rows=1, width=1):
    return net_of(source("x", rows, width) + source("t", rows) + recorder("x t"))


def record(net, *labels):
    for label in labels:
        net.blobs["t"].data[...] = label
        net.forward()


@pytest.mark.parametrize(
    "words",
    [
        "summary",
        "draw -output net.dot",
        "export -weights w.h5 -output w.safetensors",
        "time -iterations 1",
    ],
)
def test_a_look_at_a_net_leaves_its_recorded_rows_alone(words):
    train("max_iter: 10", net=LINE + recorder("y t"))
    before = contents("out.h5")
    command(*words.split(), "-model", "net.prototxt")
    caffe.Net("net.prototxt", caffe.TEST)
    assert contents("out.h5") == before


def test_a_new_recording_keeps_the_last():
    record(recording_net(), 1, 2)
    record(recording_net(), 3)
    assert labels_in("out.h5", 2) == [3, 3]
    assert labels_in("replaced_1/out.h5", 3) == [1, 2, 1]


def test_nets_that_were_made_together_share_the_file():
    first, second = recording_net(), recording_net()
    for net, label in ((first, 1), (second, 2), (first, 3)):
        record(net, label)
    assert labels_in("out.h5", 4) == [1, 2, 3, 1]


def test_a_reader_does_not_stop_the_recording():
    net = recording_net()
    record(net, 1)
    with open("out.h5") as file:
        fcntl.flock(file, fcntl.LOCK_SH)  # As the HDF5 library does.
        record(net, 2)
    assert labels_in("out.h5", 3) == [1, 2, 1]


@pytest.mark.parametrize(("width", "limit"), [(300, 1 << 18), (1, 80_000), (9000, 1 << 20)])
def test_a_file_that_cannot_grow_is_an_error_and_keeps_its_rows(width, limit):
    shapes = f"shape {{ dim: [8, {width}] }} shape {{ dim: 8 }} data_filler {{ value: 1 }}"
    text = layer("DummyData", "", "x t", f"dummy_data_param {{ {shapes} }}") + dense("x", "y")
    net_of(text).save("w.caffemodel")
    write_file("model", text + recorder("x t"))
    words = ["test", "-model", "model", "-weights", "w.caffemodel", "-iterations", "10000"]
    result = limited(resource.RLIMIT_FSIZE, limit, *words)
    assert result.returncode == 1
    assert "out.h5: cannot add rows to it: File too large" in result.stderr
    passes = len(set(re.findall(r"Batch (\d+)", result.stderr)))
    assert passes > 0
    for values in net_of(reader("out.h5", 8 * passes)).forward().values():
        assert (values == 1).all()


def mean_of_a_batch(name, settings=""):
    text = reader(FILES / name, 2, "data", settings)
    mean = layer("Reduction", "data", "y", "reduction_param { operation: MEAN }")
    write_file("model", text + mean)
    write_file("none.caffemodel", NetParameter(layer=[{"name": "y"}]).SerializeToString())
    words = ["test", "-model", "model", "-weights", "none.caffemodel", "-iterations", "1"]
    return limited(resource.RLIMIT_AS, 4 << 30, *words).stderr


@pytest.mark.parametrize("settings", ["", "shuffle: true"])
def test_a_file_may_be_larger_than_memory(settings):
    assert "] y = 7\n" in mean_of_a_batch("sevens.h5", settings)


def test_a_missing_filter_is_named():
    log = mean_of_a_batch("lzf.h5")
    assert 'the filter "lzf" (number 32000)' in log or "] y = 3\n" in log  # With a plug-in.


def record_a_large_file():
    """Each of its 70 rows holds its own number, as does the row's label."""
    numbers = np.arange(70, dtype=np.float32)
    recording_net(70, 1 << 16).forward(x=np.tile(numbers[:, None], 1 << 16), t=numbers)


@pytest.mark.parametrize("shuffles", [False, True])
@pytest.mark.parametrize("name", ["out.h5", FILES / "gzip.h5"], ids=["plain", "compressed"])
def test_rows_from_the_disk_stay_with_their_labels(name, shuffles):
    record_a_large_file()
    net = net_of(reader(name, 30, settings=f"shuffle: {shuffles}"))
    labels = []
    for _ in range(5):
        batch = net.forward()
        assert (batch["data"] == batch["label"][:, None]).all()
        labels += batch["label"].tolist()
    assert sorted(labels[:70]) == sorted(labels[70:140]) == list(range(70))
    assert (labels[:70] == list(range(70))) != shuffles


def test_a_file_that_is_cut_while_it_is_read_is_an_error():
    record_a_large_file()
    net = net_of(reader("out.h5", 2))
    net.forward()
    os.truncate("out.h5", os.path.getsize("out.h5") // 2)
    with pytest.raises(caffe.Error, match=r"out\.h5.*truncated"):
        for _ in range(35):
            net.forward()
