"""Every training net that the zoo has from BVLC Caffe or OpenCL Caffe takes a step.

CAFFE_ZOO names a folder with an INDEX.tsv. The nets keep their layers; their batches and, where a
net allows it, their images shrink, and their data is generated.
"""

import pathlib
import sys

import lmdb
import numpy as np
import pytest
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2
from checkout import ROOT, TOOLS, ZOO, needs_zoo, run, zoo_files
from random_weights import randomize

pytestmark = needs_zoo

TRAINING_NETS = zoo_files("train", dialects=("bvlc", "opencl"))
BATCH = 2
# A part of the paths of nets, and the shape of their images. All others take ImageNet's.
IMAGE_SHAPES = {
    "siamese": (2, 28, 28),
    "/lenet": (1, 28, 28),
    "autoencoder": (1, 28, 28),
    "cifar10": (3, 32, 32),
}
# The sides of the image and of the labels, for nets that are fed from memory.
TILES = {"unet_2d": (204, 20), "sknet": (109, 8), "unet_3d": (85, 4)}
# Weights that start at zero would keep the gradient from the first layer.
NEEDS_WEIGHTS = ["fcn8s/train.prototxt", "resnet10_preact/train.prototxt"]
# The test net of lenet_train.prototxt.
HAS_NO_LOSS = "legacy_v0/lenet_test.prototxt"
ON_A_DEVICE = [
    "legacy_v1/mnist_siamese_train_test.prototxt",
    "sknet/neuraltissue_net.prototxt",
    "unet_2d/neuraltissue_net_malis.prototxt",
]


class GeneratedSegmentation(caffe.Layer):
    """Stands in for FCN's reader of PASCAL VOC."""

    def reshape(self, bottom, top):
        top[0].reshape(1, 3, 32, 32)
        top[1].reshape(1, 1, 32, 32)

    def forward(self, bottom, top):
        random = np.random.default_rng(0)
        top[0].data[...] = random.normal(size=top[0].shape)
        top[1].data[...] = random.choice([0, 7, 20, 255], size=top[1].shape)


def write_images(name):
    """A database, and the mean of its images."""
    shape = next((shape for key, shape in IMAGE_SHAPES.items() if key in name), (3, 256, 256))
    images = np.random.default_rng(0).integers(256, size=(BATCH, *shape), dtype=np.uint8)
    with lmdb.open("images") as database, database.begin(write=True) as transaction:
        for label, image in enumerate(images):
            datum = caffe.io.array_to_datum(image, label)
            transaction.put(str(label).encode(), datum.SerializeToString())
    mean = caffe.io.array_to_blobproto(np.full((1, *shape), 127.5))
    pathlib.Path("mean.binaryproto").write_bytes(mean.SerializeToString())


def shrink_tile(layer, image_side, label_side):
    settings = layer.memory_data_param
    side = image_side if layer.name == "data" else label_side
    if not settings.dim:
        settings.height = settings.width = side
    elif layer.name != "nhood":
        settings.dim[2:] = [side] * len(settings.dim[2:])


def read_with_small_data(name):
    run(TOOLS / "upgrade_net_proto_text", ZOO / name, "net.prototxt")
    net = text_format.Parse(pathlib.Path("net.prototxt").read_text(), caffe_pb2.NetParameter())
    write_images(name)
    for layer in net.layer:
        if layer.type in ("Data", "ImageData"):
            layer.type = "Data"
            layer.ClearField("image_data_param")
            layer.data_param.source, layer.data_param.batch_size = "images", BATCH
            layer.data_param.backend = caffe_pb2.DataParameter.LMDB
            if layer.transform_param.mean_file:
                layer.transform_param.mean_file = "mean.binaryproto"
        elif layer.type == "Python":
            layer.python_param.module = __name__
            layer.python_param.layer = GeneratedSegmentation.__name__
        elif layer.type == "MemoryData":
            shrink_tile(layer, *TILES[name.split("/")[0]])
    return net


def tile_for(name, shape):
    """Noise for an image, and for its labels two regions with a wall between them."""
    if name == "data":
        return np.random.default_rng(0).uniform(-1, 1, shape)
    if name == "nhood":
        return -np.eye(3).reshape(shape)
    side = np.broadcast_to(np.sign(np.arange(shape[-1]) - shape[-1] // 2), shape)
    return {"label": side != 0, "components": side % 3}[name]


def make_solver(name, definition):
    settings = caffe.SolverParameter(
        train_net_param=definition,
        base_lr=0.01,
        lr_policy="fixed",
        random_seed=1,
        snapshot_after_train=False,
    )
    solver = caffe.get_solver(settings)
    for blob, layer in solver.net.layer_dict.items():
        if layer.type == "MemoryData":
            tile = np.ascontiguousarray(tile_for(blob, solver.net.blobs[blob].shape), np.float32)
            solver.net.set_layer_input_arrays(layer, tile, np.zeros(1, np.float32))
    if name in NEEDS_WEIGHTS:
        randomize(solver.net)
    return solver


def take_a_step(solver):
    """The outputs, and the change of the first weights, which lie furthest from the loss."""
    net = solver.net
    first = next(
        layer.blobs[0] for layer in net.layers if layer.type in ("Convolution", "InnerProduct")
    )
    before = first.data.copy()
    solver.step(1)
    return [float(net.blobs[output].data.sum()) for output in net.outputs], first.data - before


def test_the_zoo_has_training_nets():
    assert {*NEEDS_WEIGHTS, HAS_NO_LOSS, *ON_A_DEVICE} <= set(TRAINING_NETS)


@pytest.mark.parametrize("name", TRAINING_NETS)
def test_takes_a_step(name):
    solver = make_solver(name, read_with_small_data(name))
    outputs, change = take_a_step(solver)
    assert np.isfinite(outputs).all()
    assert all(np.isfinite(p.data).all() for blobs in solver.net.params.values() for p in blobs)
    assert change.any() == (name != HAS_NO_LOSS)


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("name", ON_A_DEVICE)
def test_a_device_takes_the_same_step(name):
    definition = read_with_small_data(name)
    outputs, change = take_a_step(make_solver(name, definition))
    caffe.set_mode_cpu()
    expected_outputs, expected_change = take_a_step(make_solver(name, definition))
    np.testing.assert_allclose(outputs, expected_outputs, rtol=1e-4, equal_nan=False)
    assert np.linalg.norm(change - expected_change) < 0.01 * np.linalg.norm(expected_change)


def test_mobilenet_ssd_takes_steps():
    run(sys.executable, ROOT / "examples/ssd/make_shapes.py", ".", "--train", BATCH, "--test", 0)
    run(TOOLS / "convert_annoset", "-label_type", "yolo", "./", "train.txt", "trainval_lmdb")
    name = "mobilenet_ssd/MobileNetSSD_train.prototxt"
    net = text_format.Parse((ZOO / name).read_text(), caffe_pb2.NetParameter())
    net.layer[0].data_param.batch_size = BATCH
    solver = make_solver(name, net)
    for _ in range(2):
        (loss,), change = take_a_step(solver)
        assert 0 < loss < np.inf
        assert change.any()


class GeneratedDetection(caffe.Layer):
    """Stands in for Faster R-CNN's reader and its two layers of targets."""

    def results(self, bottom):
        random = np.random.default_rng(0)
        if self.param_str == "input-data":
            return random.normal(size=(1, 3, 64, 80)), [[64, 80, 1]], [[8, 8, 50, 40, 3]]
        if self.param_str == "rpn-data":
            height, width = bottom[0].shape[2:]
            boxes = random.uniform(size=(1, 36, height, width))
            return (
                random.integers(-1, 2, (1, 1, 9 * height, width)),
                boxes,
                boxes > 0.5,
                boxes / 256,
            )
        regions = np.resize(bottom[0].data, (4, 5))
        boxes = random.uniform(size=(4, 84))
        return regions, random.integers(21, size=4), boxes, boxes > 0.9, boxes > 0.9

    def reshape(self, bottom, top):
        for blob, values in zip(top, self.results(bottom), strict=True):
            blob.reshape(*np.shape(values))

    def forward(self, bottom, top):
        for blob, values in zip(top, self.results(bottom), strict=True):
            blob.data[...] = values

    def backward(self, top, propagate_down, bottom):
        pass


def test_faster_rcnn_takes_steps():
    text = (ZOO / "faster_rcnn_vgg16/train.prototxt").read_text()
    net = text_format.Parse(text, caffe_pb2.NetParameter())
    for layer in net.layer:
        if layer.name == "proposal":
            layer.type = "Proposal"
            layer.ClearField("python_param")
        elif layer.type == "Python":
            stand_in = {"module": __name__, "layer": "GeneratedDetection", "param_str": layer.name}
            layer.python_param.CopyFrom(caffe_pb2.PythonParameter(**stand_in))
        elif layer.name in ("fc6", "fc7"):
            layer.inner_product_param.num_output = 32
    solver = make_solver("faster_rcnn", net)
    randomize(solver.net)
    # The first four convolutions are frozen.
    watched = [solver.net.params[name][0] for name in ("conv3_1", "rpn_bbox_pred", "bbox_pred")]
    for _ in range(2):
        before = [weights.data.copy() for weights in watched]
        losses, _ = take_a_step(solver)
        assert len(losses) == 4
        assert all(0 < loss < np.inf for loss in losses)
        assert all((new.data != old).any() for new, old in zip(watched, before, strict=True))
