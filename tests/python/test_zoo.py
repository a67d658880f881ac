"""Published nets build as in Caffe 1.0, and give the same values on the CPU and on a device.

Nets run on small images where their layers allow it. CAFFE_ZOO_FULL_SIZE=1 runs them as they are.
"""

import json
import os
import pathlib
import re

import numpy as np
import pytest
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2
from checkout import ZOO, needs_zoo, zoo_files
from random_weights import randomize_for
from small_nets import draw

pytestmark = needs_zoo


FASTER_RCNN = "faster_rcnn_vgg16/test.prototxt"
REFUSED = {
    FASTER_RCNN: r'layer "proposal" \(Python\): cannot import rpn.proposal_layer.* "Proposal"',
    "yolov3/yolov3.prototxt": r'yolov3.prototxt:\d+: .* layer type "Yolov3DetectionOutput"',
}
DEPLOY_NETS = zoo_files("deploy")
RECORDED_NETS = [file for file in DEPLOY_NETS if (ZOO / f"{file}.shapes.json").exists()]
TRAINED_MODELS = [file.removesuffix(".caffemodel") for file in zoo_files("weights")]

SMALL_SIDE = 67
# By folder, where windows of a fixed size or branches that must meet ask for another.
SIDES = {
    "googlenet": 224,
    "inception_v3": 299,
    "open_nsfw": 224,
    "resnet50": 224,
    "se_resnet50": 224,
    "shufflenet_v2": 224,
    "colorization": 64,
    "pspnet50": 41,
    "res10_ssd_face": 300,
    "xception_dw": 75,
    "fcn8s": 16,
}

# Their results jump when rounding changes the order of two scores.
CHOOSING_TYPES = {"DetectionOutput", "Proposal"}
# Their bottoms tell more than their tops, or are needed to repeat the choice.
WATCHED_TYPES = CHOOSING_TYPES | {"ROIPooling", "Softmax"}


def input_shapes(definition):
    for layer in definition.layer:
        yield from (shape.dim for shape in layer.input_param.shape)
    yield from (shape.dim for shape in definition.input_shape)


def shrink(definition, folder):
    if definition.input_dim:
        dims = definition.input_dim
        for first in range(0, len(dims), 4):
            definition.input_shape.add(dim=dims[first : first + 4])
        del dims[:]
    side = SIDES.get(folder, SMALL_SIDE)
    for dims in input_shapes(definition):
        if folder != "lrcn":  # Its batch is sequences of a fixed length.
            dims[0] = 1
        dims[2:] = [min(extent, side) for extent in dims[2:]]
    if folder == "pspnet50":
        shrink_pyramid(definition)


def shrink_pyramid(definition):
    """From feature maps of 60 pixels to 6."""
    for layer in definition.layer:
        pooling, interp = layer.pooling_param, layer.interp_param
        if pooling.pool == pooling.AVE:
            pooling.kernel_size = pooling.stride = pooling.stride // 10
        if interp.height:
            interp.height = interp.width = 6


def use_builtin_proposal(definition):
    """Does what the error about the Python layer says."""
    (layer,) = (layer for layer in definition.layer if layer.type == "Python")
    layer.type = "Proposal"
    layer.ClearField("python_param")
    layer.proposal_param.feat_stride = 16


def text_to_run(file):
    # The weights are replaced, and drawing them would take longer than the passes.
    text = re.sub(r'type: *"(gaussian|msra|xavier)"', 'type: "constant"', (ZOO / file).read_text())
    folder = file.split("/")[0]
    shrinks = not os.environ.get("CAFFE_ZOO_FULL_SIZE")
    if folder == "unet_3d":  # Only the library's own reader takes its poolings.
        return text.replace("dim: 132", "dim: 92") if shrinks else text
    definition = text_format.Parse(text, caffe_pb2.NetParameter())
    if file == FASTER_RCNN:
        use_builtin_proposal(definition)
    if shrinks:
        shrink(definition, folder)
    return str(definition)


def draw_inputs(net):
    inputs = {name: draw(*net.blobs[name].shape) for name in net.inputs}
    if "clip_markers" in inputs:
        inputs["clip_markers"][:10], inputs["clip_markers"][10:] = 0, 1
    if "im_info" in inputs:
        inputs["im_info"][...] = [*inputs["data"].shape[2:], 1]
    for position, (name, layer) in enumerate(net.layer_dict.items()):
        if layer.type == "MemoryData":
            data, labels = (draw(*net.blobs[top].shape) for top in net.top_names[name])
            net.set_input_arrays(position, data, labels)
    return inputs


def layers_of(net, types):
    return [name for name, layer in net.layer_dict.items() if layer.type in types]


def copies(views):
    return {name: view.copy() for name, view in views.items()}


def assert_match(found, expected, tolerance):
    for name, values in expected.items():
        assert found[name].shape == values.shape, name
        assert np.abs(found[name] - values).max() <= tolerance * np.abs(values).max(), name


def test_the_zoo_is_whole():
    assert set(REFUSED) < set(DEPLOY_NETS)
    assert len(RECORDED_NETS) == len(list(ZOO.glob("*/*.shapes.json")))
    assert len(TRAINED_MODELS) == len(list(ZOO.glob("*/*.npz"))) > 0


@pytest.mark.parametrize("file", RECORDED_NETS)
def test_net_builds_as_in_caffe(file):
    expected = json.loads((ZOO / f"{file}.shapes.json").read_text())
    net = caffe.Net(ZOO / file, caffe.TEST)
    layers = list(zip(net._layer_names, net.layers, strict=True))
    assert (net.inputs, net.outputs) == (expected["inputs"], expected["outputs"])
    assert [[name, layer.type] for name, layer in layers] == expected["layers"]
    blobs = [(name, list(blob.shape)) for name, blob in net.blobs.items()]
    assert blobs == list(expected["blobs"].items())
    params = [(name, [list(blob.shape) for blob in blobs]) for name, blobs in net.params.items()]
    assert params == list(expected["params"].items())


@pytest.mark.parametrize("file", sorted(set(DEPLOY_NETS) - {*RECORDED_NETS, *REFUSED}))
def test_a_forks_net_builds_as_it_is(file):
    assert caffe.Net(ZOO / file, caffe.TEST).outputs


@pytest.mark.parametrize("file", REFUSED)
def test_a_layer_of_the_authors_own_is_named(file):
    with pytest.raises(caffe.Error, match=REFUSED[file]):
        caffe.Net(ZOO / file, caffe.TEST)


@pytest.mark.parametrize("file", [f for f in DEPLOY_NETS if f == FASTER_RCNN or f not in REFUSED])
def test_the_cpu_and_a_device_agree(file, device):
    pathlib.Path("net.prototxt").write_text(text_to_run(file))
    caffe.set_mode_cpu()
    net = caffe.Net("net.prototxt", caffe.TEST)
    inputs = draw_inputs(net)
    randomize_for(net, inputs)
    watched = [blob for name in layers_of(net, WATCHED_TYPES) for blob in net.bottom_names[name]]
    net.keep_only(watched)
    expected = copies(net.forward(watched, **inputs))
    assert all(np.ptp(expected[name]) > 0 for name in net.outputs)

    caffe.set_mode_gpu()
    found = copies(net.forward(watched, **inputs))
    for name in layers_of(net, CHOOSING_TYPES):
        caffe.set_mode_cpu()
        upstream = {blob: expected[blob] for blob in net.bottom_names[name]}
        expected = copies(net.forward(watched, start=name)) | upstream
    assert_match(found, expected, 1e-4)


@pytest.mark.parametrize("model", TRAINED_MODELS)
def test_a_trained_model_gives_its_recorded_outputs(model, anywhere):
    net = caffe.Net(ZOO / f"{model}.prototxt", caffe.TEST, weights=ZOO / f"{model}.caffemodel")
    record = np.load(ZOO / f"{model}.npz")
    inputs = {name: record[f"in_{name}"] for name in net.inputs}
    for name, values in inputs.items():
        net.blobs[name].reshape(*values.shape)
    found = net.forward(**inputs)
    for name in net.outputs:
        expected = record[f"out_{name}"]
        np.testing.assert_allclose(
            found[name], expected, rtol=1e-5, atol=1e-5, strict=True, equal_nan=False
        )
