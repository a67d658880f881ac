"""RNN, GRU and LSTM over whole sequences give the values of ONNX's operators."""

import numpy as np
import pytest

import caffe
from net_text import layer, net_of, source
from onnx_node import run_node
from small_nets import assert_close, draw

FEATURES, HIDDEN = 5, 3
# For each type, the settings here and the attributes there.
CELLS = {
    "tanh": ("RNN", "", {}),
    "relu": ("RNN", "activation: RELU", {"activations": ["Relu"]}),
    "gru": ("GRU", "", {}),
    "linear gru": ("GRU", "linear_before_reset: true", {"linear_before_reset": 1}),
    "lstm": ("LSTM", "", {}),
}
# Where each of ONNX's gates is among the layer's.
GATES = {"RNN": [0], "GRU": [0, 1, 2], "LSTM": [0, 2, 1, 3]}


def onnx_parameters(kind, blobs, directions):
    def arranged(blob):
        gates = blob.data.reshape(directions, -1, HIDDEN, *blob.shape[1:])[:, GATES[kind]]
        return gates.reshape(directions, -1, *blob.shape[1:])

    w, r, input_bias = map(arranged, blobs[:3])
    state_bias = np.zeros_like(input_bias)
    if len(blobs) == 4:
        state_bias[:, -HIDDEN:] = blobs[3].data.reshape(directions, HIDDEN)
    return w, r, np.concatenate([input_bias, state_bias], axis=1)


def sequence_net(kind, settings, directions, phase=caffe.TEST):
    states = ["h", "c"] if kind == "LSTM" else ["h"]
    text = source("x", 1, 1, FEATURES) + source("lengths", 1)
    text += "".join(source(f"{state}0", directions, 1, HIDDEN) for state in states)
    fillers = 'weight_filler { type: "gaussian" std: 0.6 } bias_filler { type: "gaussian" }'
    text += layer(
        kind,
        " ".join(["x", "lengths", *(f"{state}0" for state in states)]),
        " ".join(["y", *states]),
        f"recurrent_param {{ num_output: {HIDDEN} sequence_lengths: true {settings} {fillers} }}",
    )
    return net_of("force_backward: true " + text, phase=phase), states


def feed(net, states, directions, steps, lengths):
    inputs = {"x": draw(steps, len(lengths), FEATURES), "lengths": np.int32(lengths)}
    inputs |= {f"{state}0": draw(directions, len(lengths), HIDDEN) for state in states}
    for name, values in inputs.items():
        net.blobs[name].reshape(*values.shape)
        net.blobs[name].data[...] = values
    return inputs


@pytest.mark.parametrize(
    ("direction", "clip"), [("forward", 0), ("reverse", 0.7), ("bidirectional", 0)]
)
@pytest.mark.parametrize("cell", CELLS)
def test_values_are_onnx_runtimes(anywhere, cell, direction, clip):
    kind, settings, attributes = CELLS[cell]
    directions = 2 if direction == "bidirectional" else 1
    attributes = {
        name: value * directions if name == "activations" else value
        for name, value in attributes.items()
    }
    if clip:
        settings, attributes["clip"] = f"{settings} clip: {clip}", clip
    net, states = sequence_net(kind, f"{settings} direction: {direction.upper()}", directions)
    net.keep_only([])
    parameters = onnx_parameters(kind, list(net.params["y"]), directions)
    # The third pass of one shape is a replay, with other lengths.
    for steps, lengths in [(2, [2]), (5, [5, 1, 3]), (5, [5, 5, 5]), (5, [2, 0, 4])]:
        x, *others = feed(net, states, directions, steps, lengths).values()
        y, *finals = run_node(
            kind,
            [x, *parameters, *others],
            1 + len(states),
            hidden_size=HIDDEN,
            direction=direction,
            **attributes,
        )
        found = net.forward()
        assert_close(found["y"], y.transpose(0, 2, 1, 3).reshape(steps, len(lengths), -1))
        for state, final in zip(states, finals, strict=True):
            assert_close(found[state], final)


@pytest.mark.parametrize("cell", ["gru", "linear gru"])
def test_sixteen_bits_come_close(device, cell):
    kind, settings, _ = CELLS[cell]
    net, states = sequence_net(kind, f"{settings} direction: BIDIRECTIONAL", 2, caffe.TRAIN)
    feed(net, states, 2, 5, [5, 1, 3])
    slopes = {"y": draw(5, 3, 2 * HIDDEN), "h": draw(2, 3, HIDDEN)}

    def results():
        net.clear_param_diffs()
        values = [*net.forward().values(), *net.backward(**slopes).values()]
        return np.concatenate([a.ravel() for a in values + [p.diff for p in net.params["y"]]])

    exact = results()
    caffe.set_precision("bf16")
    assert 1e-4 < np.linalg.norm(results() - exact) / np.linalg.norm(exact) < 0.02
