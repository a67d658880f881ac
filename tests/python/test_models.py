"""models/: the nets match the published ones, and their solvers work."""

import json
import pathlib

import numpy as np
import pytest
from google.protobuf import text_format
from PIL import Image

import caffe
from caffe.proto import caffe_pb2
from checkout import ROOT, TOOLS, ZOO, needs_zoo, run
from random_weights import randomize
from small_nets import assert_close, draw

PUBLISHED = {
    "models/lenet/deploy": "lenet/lenet",
    "models/bvlc_alexnet/deploy": "alexnet/deploy",
    "models/bvlc_reference_caffenet/deploy": "caffenet/deploy",
    "models/bvlc_googlenet/deploy": "googlenet/deploy",
    "models/vgg16/deploy": "vgg16/deploy_vgg16_places365",
    "models/resnet50/deploy": "resnet50/ResNet-50-deploy",
    "models/mobilenet_v2/deploy": "mobilenet/mobilenet_v2_deploy",
    "examples/cifar10/cifar10_quick": "cifar10/cifar10_quick",
    "examples/cifar10/cifar10_full": "cifar10/cifar10_full",
}
IMAGENET_MODELS = [
    "bvlc_alexnet",
    "bvlc_reference_caffenet",
    "bvlc_googlenet",
    "vgg16",
    "resnet50",
    "mobilenet_v2",
]


def param_shapes(net):
    return {name: [list(blob.shape) for blob in blobs] for name, blobs in net.params.items()}


def read(path, message):
    return text_format.Parse((ROOT / path).read_text(), message)


@needs_zoo
@pytest.mark.parametrize("model", PUBLISHED)
def test_has_the_published_parameters_and_computes_the_same(model):
    published = ZOO / f"{PUBLISHED[model]}.prototxt"
    expected = json.loads(pathlib.Path(f"{published}.shapes.json").read_text())["params"]
    ours, theirs = (caffe.Net(path, caffe.TEST) for path in (ROOT / f"{model}.prototxt", published))
    last = list(theirs.params)[-1]
    if "vgg16" in model:  # The zoo's is for Places365, with a classifier of its own.
        del expected[last]
        expected["fc8"] = [[1000, 4096], [1000]]
        last = "fc7"
    assert param_shapes(ours) == expected

    randomize(ours)
    theirs.share_with(ours)
    image = 100 * draw(*ours.blobs["data"].shape)
    theirs.blobs["data"].reshape(*image.shape)
    found, wanted = (net.forward(end=last, data=image)[last] for net in (ours, theirs))
    assert_close(found / abs(wanted).max(), wanted / abs(wanted).max())


@pytest.fixture
def imagenet():
    """The two databases that the nets name, with two generated images each."""
    pixels = np.random.default_rng(0).integers(256, size=(2, 256, 256, 3), dtype=np.uint8)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(f"{number}.png")
    pathlib.Path("list.txt").write_text("0.png 3\n1.png 999\n")
    pathlib.Path("examples/imagenet").mkdir(parents=True)
    for part in ("train", "val"):
        run(TOOLS / "convert_imageset", "./", "list.txt", f"examples/imagenet/ilsvrc12_{part}_lmdb")


@pytest.mark.parametrize("model", IMAGENET_MODELS)
def test_solver_takes_a_step_that_the_deploy_net_can_use(model, imagenet):
    settings = read(f"models/{model}/solver.prototxt", caffe.SolverParameter())
    assert settings.snapshot_prefix.startswith(f"models/{model}/")
    for layer in read(settings.net, settings.net_param).layer:
        if layer.type == "Data":
            layer.data_param.batch_size = 1
    for field in ("net", "iter_size", "snapshot", "snapshot_prefix"):
        settings.ClearField(field)
    settings.snapshot_after_train = False
    solver = caffe.get_solver(settings)
    first = next(iter(solver.net.params.values()))[0]
    before = first.data.copy()

    solver.step(1)
    loss = "loss3/loss3" if model == "bvlc_googlenet" else "loss"
    assert 2 < solver.net.blobs[loss].data < 30  # Chance is ln 1000.
    assert np.isfinite(first.data).all()
    assert (first.data != before).any()
    assert loss in solver.test_nets[0].forward()

    # The deploy net is the training net without its fillers, rates and losses.
    trained = {layer.name: layer for layer in settings.net_param.layer}
    for layer in read(f"models/{model}/deploy.prototxt", caffe_pb2.NetParameter()).layer[1:-1]:
        twin = trained[layer.name]
        twin.ClearField("param")
        for field, block in twin.ListFields():
            if field.name in ("convolution_param", "inner_product_param"):
                block.ClearField("weight_filler")
                block.ClearField("bias_filler")
        assert layer == twin
