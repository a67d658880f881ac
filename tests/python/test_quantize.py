"""caffe quantize, and int8 models as ONNX."""

import pathlib
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from PIL import Image

import caffe
from checkout import ROOT, command, error_of
from net_text import layer, net_of, source, write_file
from test_int8 import conv, steps_of

QUANTIZE = [
    "quantize",
    "-model",
    "net.prototxt",
    "-weights",
    "net.caffemodel",
    "-scale",
    0.01,
    "-mean",
    100,
    "-output",
    "int8.caffemodel",
]


def normalized(blob):
    norm = layer("BatchNorm", blob, blob, name=f"{blob}/bn")
    return norm + layer(
        "Scale", blob, blob, "scale_param { bias_term: true }", name=f"{blob}/scale"
    )


FLOAT_NET = (
    source("x", 4, 3, 12, 12)
    + conv("x", "stem", 64, "kernel_size: 3 bias_term: false").replace(
        'bias_filler { type: "gaussian" std: 0.1 }', ""
    )
    + normalized("stem")
    + layer("ReLU", "stem", "stem", name="relu")
    + layer("Pooling", "stem", "pool", "pooling_param { pool: MAX kernel_size: 2 stride: 2 }")
    + conv("pool", "each", 64, "kernel_size: 3 pad: 1 group: 64")
    + layer("ReLU6", "each", "each", name="relu6")
    + conv("each", "mix", 64, "kernel_size: 3 pad: 1")
    + normalized("mix")
    + layer("Eltwise", "pool mix", "sum")
    + layer("ReLU", "sum", "sum", name="after")
    + layer("Pooling", "sum", "mean", "pooling_param { pool: AVE global_pooling: true }")
    + layer(
        "InnerProduct",
        "mean",
        "scores",
        'inner_product_param { num_output: 3 weight_filler { type: "msra" } }',
    )
    + layer("Softmax", "scores", "y")
)


@pytest.fixture
def inputs(_clean_start):
    """Writes the net and folders of its three classes, and gives the pictures as it gets them."""
    random = np.random.default_rng(1)
    net = net_of(FLOAT_NET)
    for name in ("stem/bn", "stem/scale", "mix/bn", "mix/scale"):
        for blob in net.params[name]:
            blob.data[...] = random.uniform(0.5, 1.5, blob.data.shape)
    net.save("net.caffemodel")
    pictures = random.integers(0, 130, (24, 12, 12, 3)) + random.integers(0, 126, (24, 1, 1, 3))
    for i, picture in enumerate(pictures.astype(np.uint8)):
        pathlib.Path(f"pictures/{i // 8}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"pictures/{i // 8}/{i % 8}.png")
    return (pictures[..., ::-1].transpose(0, 3, 1, 2) - 100).astype(np.float32) * np.float32(0.01)


def quantize(*words):
    return command(*QUANTIZE, "-data", "pictures", *words).stdout


def deploy_text(path):
    stored = caffe.proto.caffe_pb2.NetParameter.FromString(pathlib.Path(path).read_bytes())
    return str(stored.description.deploy)


def quantized_net():
    return net_of(deploy_text("int8.caffemodel"), "int8.caffemodel")


def blob_of(net, name, x):
    net.blobs["x"].reshape(*x.shape)
    net.blobs["x"].data[...] = x
    net.forward()
    return net.blobs[name].data.copy()


def change_of(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_reports_what_the_small_model_gives_for_other_pictures(inputs):
    exact = blob_of(net_of(FLOAT_NET, "net.caffemodel"), "scores", inputs[1::2])
    report = quantize()
    found = blob_of(quantized_net(), "scores", inputs[1::2])
    assert "4 of 4 layers with weights are in int8, calibrated on 12 pictures" in report
    change = float(re.search(r"change of the outputs +([\d.]+)%", report)[1])
    assert 0 < change < 3
    assert change == pytest.approx(100 * change_of(found, exact), abs=0.01)
    right = [100 * np.mean(s.argmax(1) == np.arange(12) // 4) for s in (exact, found)]
    assert "{:.2f}% in floating point, {:.2f}% in int8".format(*right) in report

    sizes = [pathlib.Path(f"{name}.caffemodel").stat().st_size for name in ("int8", "net")]
    assert sizes[0] < 0.28 * sizes[1]
    product, pooling = ["int8 product"], ["int8 pooling"]
    assert steps_of(deploy_text("int8.caffemodel")) == [
        ["quantize"], product, pooling, product, product, pooling, ["int8 product", "dequantize"],
    ]  # fmt: skip
    best = command("predict", "-weights", "int8.caffemodel", "-top", 1, "pictures/0/1.png").stdout
    assert best.split()[-1] == str(found[0].argmax())
    timed = command("time", "-weights", "int8.caffemodel", "-phase", "TEST", "-iterations", 1)
    assert "int8" in timed.stdout


def test_leaves_out_the_layer_that_suffers_most(inputs):
    # One channel of the bottom of `mix` dwarfs the others, and has no part in the result.
    net = net_of(FLOAT_NET.replace("ReLU6", "ReLU"), "net.caffemodel")
    net.params["each"][1].data[0] = 1e4
    net.params["mix"][0].data[:, 0] = 0
    net.save("net.caffemodel")
    report = quantize("-float_layers", "scores")
    assert "2 of 4 layers" in report
    assert "scores stays in floating point\n  mix stays in floating point: alone" in report
    assert float(re.search(r"change of the outputs +([\d.]+)%", report)[1]) < 3


def test_reads_a_database_as_it_does_a_folder(inputs):
    lmdb = pytest.importorskip("lmdb")
    with lmdb.open("records") as database, database.begin(write=True) as writer:
        for i, x in enumerate(np.rint(inputs * 100 + 100).astype(np.uint8)):
            writer.put(b"%02d" % i, caffe.io.array_to_datum(x, i // 8).SerializeToString())
    assert command(*QUANTIZE, "-data", "records").stdout == quantize()


def test_says_what_it_cannot_do(inputs):
    pathlib.Path("empty").mkdir()
    for words, complaint in [
        ("-data empty", "holds no pictures"),
        ("-data pictures -float_layers stm", '"stem"'),
        ("-data pictures -tolerance 1e-9", "even one layer in int8"),
        ("-data pictures -samples 0", "must all be above 0"),
        ("-data pictures -output int8.onnx", "must end in .caffemodel"),
    ]:
        assert complaint in error_of(*QUANTIZE, *words.split())
    assert not pathlib.Path("int8.caffemodel").exists()
    quantize()
    again = [
        "quantize",
        "-weights",
        "int8.caffemodel",
        "-data",
        "pictures",
        "-output",
        "b.caffemodel",
    ]
    assert "is quantized already" in error_of(*again)
    with pytest.raises(caffe.Error, match="such a model cannot be trained"):
        net_of(FLOAT_NET, "int8.caffemodel", caffe.TRAIN)


def run_unfused(path, x):
    """As ONNX defines it. ONNX Runtime's own integer kernels saturate on AVX2."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, {"x": x})[0]


def without_ties(pictures):
    """Whole pixels often lie halfway between two bytes, where x / s and x * (1 / s) can part."""
    noise = np.random.default_rng(2).uniform(-0.005, 0.005, pictures.shape)
    return pictures + noise.astype(np.float32)


def imported_steps(path):
    command("import", "-model", path, "-output", "imported.prototxt")
    return steps_of(pathlib.Path("imported.prototxt").read_text())


def test_exports_and_imports_again(inputs):
    inputs = without_ties(inputs)
    quantize()
    command("export", "-weights", "int8.caffemodel", "-output", "int8.onnx")
    onnx.checker.check_model("int8.onnx", full_check=True)
    assert (
        pathlib.Path("int8.onnx").stat().st_size < pathlib.Path("net.caffemodel").stat().st_size / 3
    )
    own, runtime = blob_of(quantized_net(), "y", inputs), run_unfused("int8.onnx", inputs)
    assert change_of(runtime, own) < 5e-3
    assert change_of(blob_of(caffe.Net("int8.onnx", caffe.TEST), "y", inputs), runtime) < 1e-3
    assert imported_steps("int8.onnx") == steps_of(deploy_text("int8.caffemodel"))


@pytest.mark.parametrize(
    "options",
    [
        {"activation_type": quantization.QuantType.QUInt8, "per_channel": True},
        {
            "activation_type": quantization.QuantType.QInt8,
            "extra_options": {"AddQDQPairToWeight": True},
        },
    ],
)
def test_imports_what_onnx_runtime_quantizes(inputs, options):
    inputs = without_ties(inputs)
    write_file("scores.prototxt", FLOAT_NET.removesuffix(layer("Softmax", "scores", "y")))
    command(
        "export", "-model", "scores.prototxt", "-weights", "net.caffemodel", "-output", "float.onnx"
    )

    class Reader(quantization.CalibrationDataReader):
        def __init__(self):
            self.batches = [{"x": inputs}]

        def get_next(self):
            return self.batches.pop() if self.batches else None

    quantization.quantize_static("float.onnx", "qdq.onnx", Reader(), **options)
    found = caffe.Net("qdq.onnx", caffe.TEST).run({"x": inputs})["scores"]
    # The scores are bytes too, and a rare near-tie on the way can move one.
    graph = onnx.load("qdq.onnx").graph
    scale = [node for node in graph.node if node.op_type == "DequantizeLinear"][-1].input[1]
    (step,) = (onnx.numpy_helper.to_array(each) for each in graph.initializer if each.name == scale)
    steps_apart = np.rint(np.abs(found - run_unfused("qdq.onnx", inputs)) / step)
    assert steps_apart.max() <= 1
    assert steps_apart.mean() < 0.2
    steps = imported_steps("qdq.onnx")
    assert steps.count(["int8 product"]) == 4
    assert [step for step in steps if "int8" not in step[0]] == [["quantize"], ["dequantize"]]


def test_a_stored_model_gives_what_it_gave(anywhere):
    stored = ROOT / "tests/reliability/stored/int8"
    net = net_of(deploy_text(stored / "weights.caffemodel"), str(stored / "weights.caffemodel"))
    x = np.sin(np.arange(2 * 3 * 12 * 12.0)).reshape(2, 3, 12, 12).round(2)
    expected = np.loadtxt(stored / "scores.txt", dtype=np.float32)
    np.testing.assert_array_equal(blob_of(net, "scores", x), expected)
