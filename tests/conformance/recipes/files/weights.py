"""Files of weights and of solver state."""

from caffe.proto import caffe_pb2

from .. import solvers
from ..nets.common import NO_BIAS, SHARED, bn_scale
from ..recorder import add, conv, dense, in_place, input_layer, layer
from .common import unrecorded


def every_learnable_layer(c, shape):
    return (
        input_layer(x=shape, word=(3, 2), cont=(3, 2))
        + conv("stem/3x3", "x", 6, 3, "pad: 1")
        + bn_scale("stem/3x3")
        + in_place("PReLU", "stem/3x3")
        + conv("grouped", "stem/3x3", 6, 1, NO_BIAS + "group: 2")
        + conv("up", "grouped", 3, 2, "stride: 2", kind="Deconvolution")
        + in_place("Bias", "up")
        + dense("fc", "up", c.size(2, 5))
        + dense("out", "fc", 7, "", "transpose: true")
        + layer("embed", "Embed", "word", None, "embed_param { input_dim: 5 num_output: 3 }")
        + layer("lstm", "LSTM", "embed cont", None, "recurrent_param { num_output: 2 }")
    )


def write_weights(c, text, file):
    def save():
        c.open_net(text, "TEST", "source.prototxt")
        c.draw_params()
        c.net_call("save_hdf5" if file.endswith(".h5") else "save", file)

    unrecorded(c, save)
    c.keep(file)


def expect_weights_and_outputs(c):
    c.expect_each("param")
    c.feed(x=c.uniform(tuple(c.net.blobs["x"].shape)))
    c.do("forward")
    c.expect_each("data", c.net.outputs)


def weights(c, file, method):
    text = every_learnable_layer(c, (2, 2) + c.sizes(2, 2, 5))
    if file.endswith(".h5"):
        text = text.replace("stem/", "stem_")  # Caffe 1.0 cannot write such names to HDF5
    write_weights(c, text, file)
    if method:
        c.open_net(text, "TEST")
        c.net_call(method, file)
    else:
        c.open_net(text, "TEST", weights=file)
    expect_weights_and_outputs(c)


def fine_tune(c, file):
    """Layers match by name: strangers in the file are skipped, newcomers keep their filler."""
    first = input_layer(x=c.shape()) + conv("kept", "x", 3, 1)
    write_weights(c, first + dense("dropped", "kept", 5), file)
    c.open_net(
        first
        + dense("new", "kept", 2, "", "weight_filler { value: 0.25 } bias_filler { value: -1 }"),
        weights=file,
    )
    expect_weights_and_outputs(c)


def shared_weights(c, file):
    text = input_layer(x=(3, 5)) + dense("a", "x", 5, SHARED) + dense("b", "a", 5, SHARED)
    write_weights(c, text, file)
    c.open_net(text, weights=file)
    expect_weights_and_outputs(c)


for suffix, file in (("", "w.caffemodel"), ("_hdf5", "w.caffemodel.h5")):
    add("files/weights/constructor" + suffix, weights, file, None)
    add("files/weights/copy_from" + suffix, weights, file, "copy_from")
    add("files/weights/fine_tune" + suffix, fine_tune, file)
    add("files/weights/shared" + suffix, shared_weights, file)
add("files/weights/load_hdf5", weights, "w.h5", "load_hdf5")


def old_weights(c, dialect):
    """Encodings that published models use and that Caffe 1.0 reads but no longer writes."""
    shape, outputs = (2, 3) + c.sizes(2, 3, 6), c.size(2, 7)
    model = caffe_pb2.NetParameter(name="old")
    for name, kind, enum, shapes in (
        ("c", "Convolution", "CONVOLUTION", [(5, 3, 3, 3), (5,)]),
        (
            "fc",
            "InnerProduct",
            "INNER_PRODUCT",
            [(outputs, 5 * (shape[2] - 2) * (shape[3] - 2)), (outputs,)],
        ),
    ):
        if dialect == "v0":
            entry = model.layers.add().layer
            entry.name, entry.type = name, {"c": "conv", "fc": "innerproduct"}[name]
        elif dialect == "v1":
            entry = model.layers.add(name=name, type=getattr(caffe_pb2.V1LayerParameter, enum))
        else:
            entry = model.layer.add(name=name, type=kind)
        for s in shapes:
            blob, values = entry.blobs.add(), c.rng.uniform(-0.5, 0.5, s).ravel()
            if dialect == "double":
                blob.shape.dim.extend(s)
                blob.double_data.extend(values)
            else:
                blob.num, blob.channels, blob.height, blob.width = (1,) * (4 - len(s)) + s
                blob.data.extend(values)
    # A fork's extra field (number 9999, three bytes) must be skipped.
    tail = b"\xfa\xf0\x04\x03abc" if dialect == "unknown_field" else b""
    with open("old.caffemodel", "wb") as f:
        f.write(model.SerializeToString() + tail)
    c.keep("old.caffemodel")
    c.open_net(
        input_layer(x=shape) + conv("c", "x", 5, 3) + dense("fc", "c", outputs),
        "TEST",
        weights="old.caffemodel",
    )
    expect_weights_and_outputs(c)


for dialect in ("v0", "v1", "four_dims", "double", "unknown_field"):
    add("files/weights/old_" + dialect, old_weights, dialect)


def solver_state(c, kind, form, body=solvers.mlp, extra=""):
    shape = solvers.batch_shape(c)
    net = input_layer(x=shape, label=shape[:1]) + body(c)
    solver = solvers.settings(
        c, kind, "multistep", 'snapshot_prefix: "snap" snapshot_format: %s %s' % (form, extra)
    )

    def snapshot():
        solvers.start(c, solver, lambda c: net.split("\n", 1)[1], shape)
        solvers.train(c, shape, 3)
        c.solver_call("snapshot")

    unrecorded(c, snapshot)
    c.keep(*solvers.snapshot_names(3, form))
    c.tol = 3e-4
    c.text("net.prototxt", net)
    c.open_solver(solver)
    c.solver_call("restore", solvers.snapshot_names(3, form)[1])
    solvers.expect_state(c)
    solvers.train(c, shape, 4)
    solvers.expect_state(c)


for suffix, form in (("", "BINARYPROTO"), ("_hdf5", "HDF5")):
    for kind in solvers.SOLVERS:
        add("files/solverstate/" + kind + suffix, solver_state, kind, form)
    add("files/solverstate/shared_weights" + suffix, solver_state, "Adam", form, solvers.shared)
    add("files/solverstate/batch_norm" + suffix, solver_state, "AdaDelta", form, solvers.convnet)
    add(
        "files/solverstate/snapshot_diff" + suffix,
        solver_state,
        "SGD",
        form,
        extra="snapshot_diff: true",
    )
