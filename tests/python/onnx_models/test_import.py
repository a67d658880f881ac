"""What exporters write becomes few and ordinary layers, which give ONNX Runtime's results."""

import concurrent.futures
import pathlib

import numpy as np
import pytest
from onnx_graphs import assert_agrees, normal, types_of, write_model

import caffe
from checkout import command

# A block of an encoder, as exporters spell it in primitives, shape arithmetic included.
ENCODER = """
encoder (int64[batch, length] ids, int64[batch, length] mask) => (float[batch, length, 8] y)
<int64 zero = {0}, int64 one = {1}, int64[1] front = {0}, int64[2] heads = {2, 4},
 int64[1] all = {8}, int64[2] inner = {1, 2}, float two = {2}, float eps = {1e-5}, float unit = {1},
 float half = {0.5}, float root = {1.4142135}, float lowest = {-3.4e38}> {
    x = Gather("words.weight", ids)
    mean = ReduceMean <axes = [-1]> (x)
    centred = Sub(x, mean)
    squares = Pow(centred, two)
    variance = ReduceMean <axes = [-1]> (squares)
    padded = Add(variance, eps)
    deviation = Sqrt(padded)
    plain = Div(centred, deviation)
    scaled = Mul(plain, "norm.weight")
    normal = Add(scaled, "norm.bias")
    product = MatMul(normal, w)
    mixed = Add("mix.bias", product)
    shape = Shape(mixed)
    n = Gather(shape, zero)
    l = Gather(shape, one)
    ns = Unsqueeze(n, front)
    ls = Unsqueeze(l, front)
    apart = Concat <axis = 0> (ns, ls, heads)
    by_head = Reshape(mixed, apart)
    q = Transpose <perm = [0, 2, 1, 3]> (by_head)
    k = Transpose <perm = [0, 2, 3, 1]> (by_head)
    raw = MatMul(q, k)
    scores = Div(raw, two)
    wide = Unsqueeze(mask, inner)
    seen = Cast <to = 1> (wide)
    hidden = Sub(unit, seen)
    penalty = Mul(hidden, lowest)
    masked = Add(scores, penalty)
    weights = Softmax <axis = -1> (masked)
    attended = MatMul(weights, q)
    by_token = Transpose <perm = [0, 2, 1, 3]> (attended)
    joined = Concat <axis = 0> (ns, ls, all)
    h = Reshape(by_token, joined)
    narrowed = Div(h, root)
    error = Erf(narrowed)
    gate = Add(error, unit)
    gated = Mul(h, gate)
    activated = Mul(gated, half)
    y = Add(activated, x)
}"""
ENCODER_WEIGHTS = {
    "words.weight": (11, 8),
    "norm.weight": (8,),
    "norm.bias": (8,),
    "w": (8, 8),
    "mix.bias": (8,),
}


def tokens(batch, length):
    ids = np.random.default_rng(length).integers(0, 11, (batch, length))
    return {
        "ids": ids,
        "mask": (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64),
    }


@pytest.fixture
def encoder():
    return write_model(ENCODER, ENCODER_WEIGHTS, opset=14)


def test_spelled_out_layers_are_recognised(encoder, anywhere):
    net = assert_agrees(encoder, tokens(2, 5), tokens(3, 37), tokens(2, 5))
    types = types_of(net)
    assert [types[kind] for kind in ("LayerNorm", "Attention", "GELU", "InnerProduct")] == [1] * 4
    assert not {"Shape", "MatMul", "Softmax", "Erf", "Reduce", "Parameter"} & set(types)
    assert list(net.params) == ["words", "norm", "mix"]


def test_threads_with_other_sizes_get_their_own_results(encoder):
    net = caffe.Net(encoder, caffe.TEST)
    feeds = [tokens(1 + i % 3, 3 + i) for i in range(12)]
    expected = [net.run(feed)["y"] for feed in feeds]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for result, wanted in zip(pool.map(net.run, feeds * 3), expected * 3, strict=True):
            np.testing.assert_array_equal(result["y"], wanted)


def trainable(model, extra="force_backward: true"):
    command("import", "-model", model, "-output", "net.prototxt")
    with open("net.prototxt", "a") as text:
        text.write(extra)
    return caffe.Net("net.prototxt", caffe.TRAIN, weights="net.caffemodel")


def test_the_command_writes_a_net_whose_gradients_are_right(encoder, anywhere):
    net = assert_agrees(encoder, tokens(2, 6), net=trainable(encoder))
    net.keep_only()
    slopes = normal(2, 6, 8)

    def objective():
        return float((net.forward()["y"].astype(float) * slopes).sum())

    objective()
    net.backward(y=slopes)
    for blob in (blob for blobs in net.params.values() for blob in blobs):
        gradient = blob.diff.copy()
        step = 1e-2 * gradient / np.linalg.norm(gradient)
        blob.data[...] += step
        above = objective()
        blob.data[...] -= 2 * step
        below = objective()
        blob.data[...] += step
        assert (above - below) / 2e-2 == pytest.approx(np.linalg.norm(gradient), rel=2e-3)


def test_commands_take_the_model_itself(encoder):
    assert "Attention" in command("summary", "-model", encoder).stdout
    timed = command("time", "-model", encoder, "-phase", "TRAIN", "-iterations", 1, "-batch", 3)
    assert '"y" gets a cross-entropy' in timed.stderr


def test_a_model_for_one_batch_size_takes_others_where_it_can():
    graph = """
    classifier (float[1, 3, 4, 4] x) => (float[1, 30] y)
    <int64[3] tokens = {1, 6, 4}, int64[2] flat = {1, 30}> {
        patches = Conv <strides = [2, 2]> (x, w)
        rows = Reshape(patches, tokens)
        all = Concat <axis = 2> (token, rows)
        y = Reshape(all, flat)
    }"""
    x = normal(3, 3, 4, 4)
    net = assert_agrees(write_model(graph, {"w": (6, 3, 2, 2), "token": (1, 6, 1)}), {"x": x[:1]})
    alone = [net.run({"x": sample[None]})["y"][0] for sample in x]
    np.testing.assert_allclose(net.run({"x": x})["y"], alone, rtol=1e-5, atol=1e-6)
    with pytest.raises(caffe.Error, match="an extent of 4 on axis 2"):
        net.run({"x": normal(1, 3, 6, 4)})


@pytest.mark.parametrize(
    "nodes",
    [
        "s = ReduceSum <axes = [0]> (x)  y = Add(x, s)",
        "r = Reshape(x, rows)  s = LogSoftmax <axis = 0> (r)  y = Reshape(s, whole)",
        "t = Transpose <perm = [1, 0, 2]> (x)  r = Reshape(t, rows)  y = Reshape(r, whole)",
        "r = Reshape(x, rows)  t = Transpose(r)  s = Softmax(t)  u = Transpose(s)"
        " y = Reshape(u, whole)",
    ],
)
def test_a_model_that_would_mix_samples_keeps_its_batch_size(nodes):
    graph = f"""
    g (float[1, 4, 3] x) => (float[1, 4, 3] y)
    <int64[2] rows = {{-1, 3}}, int64[3] whole = {{1, 4, 3}}> {{
        {nodes}
    }}"""
    net = assert_agrees(
        write_model(graph, opset=11 if "axes" in nodes else 13), {"x": normal(1, 4, 3)}
    )
    with pytest.raises(caffe.Error, match="an extent of 1 on axis 0"):
        net.run({"x": normal(2, 4, 3)})


def test_outputs_may_be_inputs_constants_or_read_again(anywhere):
    graph = """
    g (float[n] x, bool unused, int32 k, float z)
    => (float z, float[n] r, float[n] s, int32 m, int64 c) {
        r = Relu(x)
        s = Add(r, r)
        m = Neg(k)
        c = Constant <value_int = 9007199254740991> ()
    }"""
    feed = {"x": normal(3), "unused": np.array(True), "k": np.array(2**31 - 1, np.int32)}
    assert_agrees(write_model(graph), feed | {"z": np.array(0.5, np.float32)})
    with pytest.raises(caffe.Error, match='"x" is read, so it cannot be an output'):
        caffe.Net(write_model(graph.replace("=> (", "=> (float[n] x, ")), caffe.TEST)


def test_a_branch_that_data_chooses():
    graph = """
    g (float[n] x, bool doubles) => (float[m] y) {
        y = If(doubles) <then_branch = t () => (float[m] a) { a = Concat <axis = 0> (x, x) },
                         else_branch = e () => (float[m] b) { b = Neg(x) }>
    }"""
    feeds = [{"x": normal(3), "doubles": np.array(flag)} for flag in (True, False, True)]
    assert_agrees(write_model(graph), *feeds)


def test_a_branch_that_was_left_out_is_an_error():
    graph = """
    g (float[n, c] x) => (float[] y) <int64[1] one = {1}, int64[1] first = {0}> {
        rows = Shape <end = 1> (x)
        alone = Equal(rows, one)
        y = If(alone) <then_branch = t () => (float[] a) { a = Squeeze(x, first) },
                       else_branch = e () => (float[] b) { b = Identity(x) }>
    }"""
    net = assert_agrees(write_model(graph), {"x": normal(1, 5)})
    with pytest.raises(caffe.Error, match="branch of the model that was left out"):
        net.run({"x": normal(2, 5)})


def test_shapes_that_data_decides(anywhere):
    graph = """
    g (float[n, 3] x) => (float[m, 3] y) <float zero = {0}, int64 first = {0}> {
        scores = Gather <axis = 1> (x, first)
        good = Greater(scores, zero)
        found = NonZero(good)
        rows = Transpose(found)
        chosen = GatherND(x, rows)
        shape = Shape(chosen)
        ones = ConstantOfShape <value = float[1] {1}> (shape)
        y = Add(chosen, ones)
    }"""
    assert_agrees(
        write_model(graph),
        {"x": normal(7, 3)},
        {"x": -np.ones((7, 3), np.float32)},
        {"x": normal(9, 3)},
    )


@pytest.mark.parametrize("equation", ["bij,bjk->bik", "...ij,...jk", "bij,cjk->ikc", "bij,bjj->j"])
def test_einsum(equation):
    graph = f"""
    g (float[2, 3, 4] a, float[2, 4, 4] b) => (float[] y) {{
        y = Einsum <equation = "{equation}"> (a, b)
    }}"""
    assert_agrees(write_model(graph), {"a": normal(2, 3, 4), "b": normal(2, 4, 4)})


def test_functions_of_the_model_are_inlined():
    graph = """
    g (float[n] x) => (float[n] y) {
        h = local.Leak <slope = 0.5> (x)
        y = local.Leak <slope = 3.0> (h)
    }
    <domain: "local", opset_import: ["": 17]>
    Leak <slope> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }"""
    assert_agrees(write_model(graph), {"x": normal(6)})


def test_a_matrix_that_two_layers_use_stays_one():
    graph = """
    g (int64[n] ids) => (float[n, 7] y) {
        x = Gather(table, ids)
        turned = Transpose(table)
        y = MatMul(x, turned)
    }"""
    net = assert_agrees(write_model(graph, {"table": (7, 3)}), {"ids": np.array([6, 0])})
    embedding, head = (blobs[0] for blobs in net.params.values())
    embedding.data[0, 0] = 42
    assert head.data[0, 0] == 42


@pytest.mark.parametrize("size", [(8, 9), (11, 6)])
def test_windows_as_tensorflow_pads_them(size):
    graph = """
    g (float[n, 3, h, w] x) => (float[n, 4, a, b] y) {
        c = Conv <strides = [2, 2], auto_pad = "SAME_UPPER"> (x, w)
        d = BatchNormalization(c, "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var")
        m = MaxPool <kernel_shape = [2, 3], pads = [0, 1, 1, 0]> (d)
        t = ConvTranspose <strides = [2, 2], pads = [1, 0, 0, 2], output_padding = [1, 0]> (m, v)
        y = AveragePool <kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_LOWER"> (t)
    }"""
    weights = {
        "w": (5, 3, 3, 3),
        "v": (5, 4, 3, 3),
        "bn.running_var": np.arange(1, 6, dtype=np.float32),
    }
    weights |= dict.fromkeys(["bn.weight", "bn.bias", "bn.running_mean"], (5,))
    net = assert_agrees(write_model(graph, weights), {"x": normal(2, 3, *size)})
    assert {"bn", "bn/scale"} < set(net.params)


@pytest.mark.parametrize(
    ("kind", "gates", "more"), [("LSTM", 4, ""), ("GRU", 3, ", linear_before_reset = 1")]
)
def test_sequences_of_their_own_lengths_in_both_directions(kind, gates, more):
    graph = f"""
    g (float[t, n, 3] x, int32[n] lengths) => (float[t, 2, n, 5] y, float[2, n, 5] h) {{
        y, h = {kind} <hidden_size = 5, direction = "bidirectional"{more}> (x, w, r, b, lengths)
    }}"""
    model = write_model(
        graph, {"w": (2, 5 * gates, 3), "r": (2, 5 * gates, 5), "b": (2, 10 * gates)}
    )
    assert_agrees(model, {"x": normal(6, 2, 3), "lengths": np.array([6, 2], np.int32)})


def test_the_model_serves_as_weights_for_its_edited_prototxt(encoder):
    command("import", "-model", encoder, "-output", "net.prototxt")
    pathlib.Path("net.caffemodel").unlink()
    assert_agrees(encoder, tokens(1, 4), net=caffe.Net("net.prototxt", caffe.TEST, weights=encoder))
