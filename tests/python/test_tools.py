"""The converters and the other small tools, read back through a Data layer."""

import gzip
import pathlib
import struct

import numpy as np
import pytest
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2
from checkout import TOOLS, run


def tool(line, fails_with=None):
    """Runs a command line, and returns its log."""
    name, *arguments = line.split()
    log = run(TOOLS / name, *arguments, status=1 if fails_with else 0).stderr
    assert (fails_with or "") in log
    return log


def write(name, contents):
    pathlib.Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)


def pixels(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, dtype=np.uint8)


def read_back(database, count, backend="lmdb"):
    write(
        "read.prototxt",
        'layer { name: "d" type: "Data" top: "x" top: "y" data_param { '
        f'source: "{database}" batch_size: {count} backend: {backend.upper()} }} }}',
    )
    tops = caffe.Net("read.prototxt", caffe.TEST).forward()
    return tops["x"], tops["y"].tolist()


def idx(array):
    return struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize(("backend", "pack"), [("lmdb", gzip.compress), ("leveldb", bytes)])
def test_mnist_and_its_mean(backend, pack):
    images = pixels(3, 4, 5)
    write("images", pack(idx(images)))
    write("labels", pack(idx(np.uint8([7, 0, 200]))))
    tool(f"convert_mnist_data -backend {backend} images labels db")
    data, labels = read_back("db", 3, backend)
    np.testing.assert_array_equal(data, images[:, None])
    assert labels == [7, 0, 200]

    log = tool(f"compute_image_mean -backend {backend} db mean")
    assert f"mean_value channel [0]: {images.mean():.6g}" in log
    mean = caffe_pb2.BlobProto.FromString(pathlib.Path("mean").read_bytes())
    np.testing.assert_allclose(caffe.io.blobproto_to_array(mean)[0, 0], images.mean(0), rtol=1e-6)


def test_mnist_mistakes_leave_no_database():
    write("images", idx(pixels(3, 4, 5)))
    write("labels", idx(pixels(3)))
    write("fewer", idx(pixels(2)))
    write("cut", gzip.compress(idx(pixels(3, 4, 5)))[:-4])
    tool("convert_mnist_data labels images db", "labels: is not an idx file of images")
    tool("convert_mnist_data images fewer db", "has 3 images, but fewer has 2 labels")
    tool("convert_mnist_data cut labels db", "cut: is truncated")
    tool("convert_mnist_data images labels", "usage:")
    assert not list(pathlib.Path().glob("*db*"))


def test_cifar():
    records = pixels(6, 1 + 3 * 32 * 32)
    names = [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]
    for name, record in zip(names, records, strict=True):
        write(f"{name}.bin", record.tobytes())
    tool("convert_cifar_data . . lmdb")
    for part, expected in (("train", records[:5]), ("test", records[5:])):
        data, labels = read_back(f"cifar10_{part}_lmdb", len(expected))
        np.testing.assert_array_equal(data, expected[:, 1:].reshape(-1, 3, 32, 32))
        assert labels == expected[:, 0].tolist()


def write_images(images):
    for i, image in enumerate(images):
        write(f"{i}.ppm", f"P6 {image.shape[1]} {image.shape[0]} 255\n".encode() + image.tobytes())
    write("list", "".join(f"{i}.ppm {i}\n" for i in range(len(images))))


@pytest.mark.parametrize("flags", ["", "-encoded", "-encode_type png -check_size", "-shuffle"])
def test_imageset_keeps_images_with_their_labels(flags):
    images = pixels(150, 2, 3, 3)
    write_images(images)
    tool(f"convert_imageset {flags} ./ list db")
    data, labels = read_back("db", len(images))
    assert sorted(labels) == list(range(len(images)))
    assert (labels == sorted(labels)) == (flags != "-shuffle")
    np.testing.assert_array_equal(data, images[np.int32(labels), ..., ::-1].transpose(0, 3, 1, 2))


def test_imageset_with_odd_images():
    write_images([pixels(2, 3, 3), pixels(4, 4, 3), pixels(2, 3, 3)])
    write("2.ppm", "not an image")
    tool("convert_imageset -check_size ./ list db", "1.ppm: is 3x4x4")
    tool("convert_imageset -resize_height 5 ./ list db", "go together")
    tool("convert_imageset elsewhere/ list db", 'Is the root folder "elsewhere/" right')
    tool("convert_imageset -skip_unreadable elsewhere/ list db", "none of its 3 images")
    log = tool(
        "convert_imageset -skip_unreadable -gray -resize_height 5 -resize_width 6 ./ list db"
    )
    assert "1 of 3 images could not be read" in log
    data, labels = read_back("db", 3)
    assert (data.shape, labels) == ((3, 1, 5, 6), [0, 1, 0])


def test_extract_features():
    write(
        "net",
        """layer { name: "x" type: "DummyData" top: "x"
                   dummy_data_param { shape { dim: [2, 3] } data_filler { value: 1 } } }
           layer { name: "f" type: "InnerProduct" bottom: "x" top: "f"
                   inner_product_param { num_output: 4 weight_filler { type: "gaussian" } } }
           layer { name: "r" type: "ReLU" bottom: "f" top: "r" }""",
    )
    net = caffe.Net("net", caffe.TEST)
    net.save("weights")
    features = np.tile(net.params["f"][0].data.sum(1), (6, 1))
    tool("extract_features weights net f,r f_db,r_db 3 lmdb")
    for database, expected in (("f_db", features), ("r_db", np.maximum(features, 0))):
        np.testing.assert_allclose(read_back(database, 6)[0], expected[..., None, None], atol=1e-6)
    tool("extract_features weights net absent db 3 lmdb", "absent")


def test_upgrades():
    old = "layers { name: 'r' type: RELU blobs_lr: 2 }"
    new = "layer { name: 'r' type: 'ReLU' param { lr_mult: 2 } }"
    expected = text_format.Parse(new, caffe_pb2.NetParameter())
    result = pathlib.Path("new")
    write("old", old)
    tool("upgrade_net_proto_text old new")
    assert text_format.Parse(result.read_text(), caffe_pb2.NetParameter()) == expected
    write("old", text_format.Parse(old, caffe_pb2.NetParameter()).SerializeToString())
    tool("upgrade_net_proto_binary old new")
    assert caffe_pb2.NetParameter.FromString(result.read_bytes()) == expected
    write("old", "solver_type: ADAM")
    tool("upgrade_solver_proto_text old new")
    assert result.read_text() == 'type: "Adam"\n'


def test_help_is_the_tools_own_usage():
    printed = run(TOOLS / "convert_imageset", "--help").stdout
    assert "usage: convert_imageset" in printed
    assert "logtostderr" not in printed
