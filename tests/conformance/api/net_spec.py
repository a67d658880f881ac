"""NetSpec and coord_map."""

import numpy as np

import caffe

from .common import close, linear, net_from, raises, random


def same_text(message, expected):
    assert str(message).split() == expected.split(), " ".join(str(message).split())


def test_net_spec_text():
    L, P, n = caffe.layers, caffe.params, caffe.NetSpec()
    n.data, n.label = L.Data(
        source="db",
        backend=P.Data.LMDB,
        batch_size=4,
        ntop=2,
        transform_param={"scale": 0.5, "mean_value": [1.5, 2.5]},
        include={"phase": caffe.TRAIN},
    )
    n.conv = L.Convolution(
        n.data,
        kernel_size=[3, 5],
        stride=2,
        num_output=6,
        weight_filler={"type": "xavier"},
        param=[{"lr_mult": 0.25}, {"name": "b", "decay_mult": 0.5}],
    )
    n.relu = L.ReLU(n.conv, in_place=True)
    n["pool/1"] = L.Pooling(n.relu, pool=P.Pooling.AVE, global_pooling=True, name="renamed")
    n.loss = L.SoftmaxWithLoss(n["pool/1"], n.label, loss_weight=0.75)
    same_text(
        n.to_proto(),
        """
        layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TRAIN }
                transform_param { scale: 0.5 mean_value: 1.5 mean_value: 2.5 }
                data_param { source: "db" batch_size: 4 backend: LMDB } }
        layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
                param { lr_mult: 0.25 } param { name: "b" decay_mult: 0.5 }
                convolution_param { num_output: 6 kernel_size: 3 kernel_size: 5 stride: 2
                                    weight_filler { type: "xavier" } } }
        layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
        layer { name: "renamed" type: "Pooling" bottom: "conv" top: "pool/1"
                pooling_param { pool: AVE global_pooling: true } }
        layer { name: "loss" type: "SoftmaxWithLoss" bottom: "pool/1" bottom: "label"
                top: "loss" loss_weight: 0.75 }""",
    )


def test_net_spec_automatic_names():
    L = caffe.layers
    x = L.Input(shape={"dim": [2, 4]})
    a, b = L.Slice(x, ntop=2)
    same_text(
        caffe.to_proto(L.Eltwise(L.TanH(a), L.TanH(b))),
        """
        layer { name: "Input1" type: "Input" top: "Input1" input_param { shape { dim: 2 dim: 4 } } }
        layer { name: "Slice1" type: "Slice" bottom: "Input1" top: "Slice1" top: "Slice2" }
        layer { name: "TanH1" type: "TanH" bottom: "Slice1" top: "TanH1" }
        layer { name: "TanH2" type: "TanH" bottom: "Slice2" top: "TanH2" }
        layer { name: "Eltwise1" type: "Eltwise" bottom: "TanH1" bottom: "TanH2"
                top: "Eltwise1" }""",
    )
    assert len(a.to_proto().layer) == 2


def test_net_spec_builds_a_working_net():
    L, n = caffe.layers, caffe.NetSpec()
    n.x, n.unused = L.Input(shape=[{"dim": [2, 3]}, {"dim": [1]}], ntop=2)
    n.hush = L.Silence(n.unused, ntop=0)
    n.fc = L.InnerProduct(n.x, num_output=4, weight_filler={"type": "gaussian"})
    n.y = L.Python(n.fc, module="api.python_layers", layer="Times", param_str="2")
    assert list(n.tops) == ["x", "unused", "hush", "fc", "y"]
    net = net_from(str(n.to_proto()))
    assert net.outputs == ["y"]
    net.blobs["x"].data[...] = x = random(2, 3)
    close(net.forward()["y"], 2 * linear(net, x))


def test_net_spec_rejects_mistakes():
    L = caffe.layers
    assert raises(TypeError, L.ReLU, "not a top")
    assert raises(AttributeError, L.ReLU(L.Input(), no_such_field=1).to_proto)


def fcn_spec(pad):
    L, n = caffe.layers, caffe.NetSpec()
    n.x = L.Input(shape={"dim": [1, 1, 20, 22]})
    n.conv = L.Convolution(n.x, num_output=2, kernel_size=3, pad=pad)
    n.relu = L.ReLU(n.conv, in_place=True)
    n.pool = L.Pooling(n.relu, kernel_size=2, stride=2)
    n.up = L.Deconvolution(
        n.pool, convolution_param={"num_output": 2, "kernel_size": 4, "stride": 2}
    )
    return n


def test_coord_map():
    from caffe.coord_map import coord_map_from_to

    n = fcn_spec(5)
    for source, target, expected in (
        (n.up, n.x, (1, 1, -5)),
        (n.pool, n.x, (1, 2, -3.5)),
        (n.x, n.pool, (1, 0.5, 1.75)),
    ):
        close([np.ravel(v)[0] for v in coord_map_from_to(source, target)], expected)


def test_coord_map_crop():
    from caffe.coord_map import crop

    n = fcn_spec(5)
    n.y = crop(n.up, n.x)
    last = n.to_proto().layer[-1]
    assert (last.type, list(last.bottom), last.crop_param.axis, list(last.crop_param.offset)) == (
        "Crop",
        ["up", "x"],
        2,
        [5],
    )
    assert net_from(str(n.to_proto())).blobs["y"].data.shape == (1, 2, 20, 22)
    assert raises(AssertionError, crop, n.pool, n.x)
