"""caffe.proto, caffe.io and Classifier."""

import numpy as np

import caffe
from harness.player import write_file

from .common import REGRESSION, SMALL, close, net_from, raises, random, write_png


def test_proto_defaults_and_enums():
    from caffe.proto import caffe_pb2 as pb

    solver, layer = pb.SolverParameter(), pb.LayerParameter()
    assert (solver.type, solver.iter_size, solver.solver_mode, solver.random_seed) == (
        "SGD",
        1,
        pb.SolverParameter.GPU,
        -1,
    )
    assert not solver.HasField("type") and solver.test_initialization
    close(
        [solver.momentum2, layer.batch_norm_param.moving_average_fraction, layer.lrn_param.beta],
        [0.999, 0.999, 0.75],
    )
    assert (
        pb.TRAIN,
        pb.TEST,
        pb.PoolingParameter.AVE,
        pb.EltwiseParameter.PROD,
        pb.DataParameter.LMDB,
    ) == (0, 1, 1, 0, 1)
    assert (pb.V1LayerParameter.CONVOLUTION, pb.LossParameter.NONE, pb.HingeLossParameter.L2) == (
        4,
        3,
        2,
    )


def test_proto_wire_format():
    from caffe.proto import caffe_pb2 as pb

    datum = pb.Datum(channels=1, height=2, width=300, data=b"ab", label=7)
    assert datum.SerializeToString() == b"\x08\x01\x10\x02\x18\xac\x02\x22\x02ab\x28\x07"
    blob = pb.BlobProto.FromString(b"\x2a\x08\x00\x00\x80\x3f\x00\x00\x00\xc0\x3a\x03\x0a\x01\x02")
    assert list(blob.data) == [1, -2] and list(blob.shape.dim) == [2]


def test_proto_builds_a_solver_file():
    from caffe.proto import caffe_pb2 as pb

    write_file("net.prototxt", REGRESSION)
    s = pb.SolverParameter()
    s.train_net, s.base_lr, s.lr_policy, s.max_iter, s.test_interval = (
        "net.prototxt",
        0.01,
        "fixed",
        3,
        2,
    )
    s.test_net.append("net.prototxt")
    s.test_iter.append(1)
    s.snapshot_after_train = False
    write_file("solver.prototxt", str(s))
    solver = caffe.get_solver("solver.prototxt")
    solver.solve()
    assert solver.iter == 3 and len(solver.test_nets) == 1


def test_io_blobproto():
    from caffe.proto import caffe_pb2 as pb

    data, diff = random(2, 3, 4), random(2, 3, 4)
    blob = caffe.io.array_to_blobproto(data, diff)
    close(caffe.io.blobproto_to_array(blob), data)
    close(caffe.io.blobproto_to_array(blob, return_diff=True), diff)
    old = pb.BlobProto(num=1, channels=2, height=3, width=4, data=data.ravel().tolist())
    close(caffe.io.blobproto_to_array(old), data[None])
    arrays = caffe.io.blobprotovector_str_to_arraylist(
        caffe.io.arraylist_to_blobprotovector_str([data, diff[0]])
    )
    close(arrays[0], data)
    close(arrays[1], diff[0])


def test_io_datum():
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    datum = caffe.io.array_to_datum(pixels, 9)
    assert (datum.channels, datum.height, datum.width, datum.label, datum.data) == (
        2,
        3,
        4,
        9,
        pixels.tobytes(),
    )
    assert caffe.io.datum_to_array(datum).dtype == np.uint8
    close(caffe.io.datum_to_array(datum), pixels)
    floats = random(2, 3, 4)
    datum = caffe.io.array_to_datum(floats)
    assert len(datum.float_data) == 24 and not datum.HasField("label")
    close(caffe.io.datum_to_array(datum), floats)
    assert raises(ValueError, caffe.io.array_to_datum, pixels[0])


def test_io_transformer():
    image = np.abs(random(4, 5, 3))
    for mean in (np.array([10.0, 20.0, 30.0]), 50 * random(3, 4, 5)):
        t = caffe.io.Transformer({"data": (1, 3, 4, 5)})
        t.set_transpose("data", (2, 0, 1))
        t.set_channel_swap("data", (2, 0, 1))
        t.set_raw_scale("data", 255)
        t.set_mean("data", mean)
        t.set_input_scale("data", 0.1)
        out = t.preprocess("data", image.copy())
        assert out.dtype == np.float32
        close(
            out,
            (
                image.transpose(2, 0, 1)[[2, 0, 1]] * 255
                - (mean if mean.ndim == 3 else mean[:, None, None])
            )
            * 0.1,
        )
        close(t.deprocess("data", out[None]), image)


def test_io_transformer_resizes_and_validates():
    t = caffe.io.Transformer({"data": (1, 3, 4, 5)})
    t.set_transpose("data", (2, 0, 1))
    close(t.preprocess("data", np.full((9, 7, 3), 0.25, np.float32)), np.full((3, 4, 5), 0.25))
    assert raises(Exception, t.set_raw_scale, "absent", 255)
    assert raises(Exception, t.set_transpose, "data", (1, 0))
    assert raises(Exception, t.set_channel_swap, "data", (1, 0))
    assert raises(ValueError, t.set_mean, "data", np.zeros(2))


def test_io_resize_image():
    ramp = np.tile(np.arange(8, dtype=np.float32)[None, :, None], (4, 1, 3)) * 10
    out = caffe.io.resize_image(ramp, (8, 16))
    assert out.shape == (8, 16, 3) and out.dtype == np.float32
    close(
        out[4, 2:-2, 0], (np.arange(2, 14) / 2 - 0.25) * 10, 1e-4
    )  # borders depend on the image library


def test_io_load_image():
    pixels = np.random.randint(0, 256, (4, 5, 3))
    write_png("a.png", pixels)
    image = caffe.io.load_image("a.png")
    assert image.dtype == np.float32
    close(image, pixels / 255.0)  # RGB, unlike the data layers
    assert caffe.io.load_image("a.png", color=False).shape == (4, 5, 1)


def test_io_oversample():
    image = random(6, 8, 3)
    crops = [image[y : y + 4, x : x + 4] for y, x in ((0, 0), (0, 4), (2, 0), (2, 4), (1, 2))]
    close(caffe.io.oversample([image], (4, 4)), crops + [crop[:, ::-1] for crop in crops])


def test_classifier():
    net = net_from(SMALL, caffe.TEST)
    net.save("w.caffemodel")
    images, mean = [np.abs(random(4, 5, 3)) for _ in range(3)], np.array([0.5, 1.0, 1.5])
    classifier = caffe.Classifier(
        "net.prototxt", "w.caffemodel", mean=mean, raw_scale=2, channel_swap=(2, 1, 0)
    )
    x = np.array([image.transpose(2, 0, 1)[::-1] * 2 - mean[:, None, None] for image in images])
    close(classifier.predict(images, oversample=False), net.forward_all(x=x)["y"], 1e-4)
