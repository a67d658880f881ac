"""The layers that imported models are made of, exported and run by ONNX Runtime."""

import numpy as np
import onnx
import pytest

from caffe.export import to_onnx
from exported_nets import IMAGE, assert_agrees, load, session_of


def typed(kind, settings, name, *inputs, tops=1):
    """One layer. An input is a shape, or integers or bools, which a Constant gives."""
    text = ""
    for i, given in enumerate(inputs):
        if isinstance(given, tuple):
            source = f'"Input" input_param {{ shape {{ dim: {list(given)} }} }}'
        else:
            values = np.array(given)
            source = f""""Constant" constant_param {{ shape {{ dim: {list(values.shape)} }}
                type: {"BOOL" if values.dtype == bool else "INT64"}
                int_value: {values.astype(int).ravel().tolist()} }}"""
        text += f'layer {{ name: "x{i}" top: "x{i}" type: {source} }}\n'
    wires = [f'bottom: "x{i}"' for i in range(len(inputs))] + [f'top: "y{i}"' for i in range(tops)]
    block = f"{name}_param {{ {settings} }}" if settings else ""
    text += f'layer {{ name: "it" type: "{kind}" {" ".join(wires)} {block} }}\n'
    return pytest.param(text, id=f"{kind} {settings}")


ROWS, TOKENS, STEPS = (3, 4), (2, 5, 8), (5, 2, 3)
SEEN = [[True, False, True, True, False]] * 4 + [[False] * 5]

OPERATOR_CASES = [
    *(typed(kind, "", "", IMAGE, (7, 1)) for kind in ("Add", "Min", "Mod", "FMod", "Less")),
    *(
        typed(kind, "", "", IMAGE)
        for kind in ("Erf", "HardSwish", "Mish", "Round", "GELU", "Expm1")
    ),
    typed("Sub", "first: 2", "operand", ROWS),
    typed("Pow", "second: 2", "operand", ROWS),
    typed("Where", "", "", [True, False, False, True], ROWS, (3, 1)),
    typed("If", "", "", (2,), ROWS, False),
    typed("Cast", "type: INT32", "cast", ROWS),
    typed("GELU", "approximate: true", "gelu", ROWS),
    typed("HardSigmoid", "alpha: 0.3 beta: 0.1", "hard_sigmoid", ROWS),
    typed("LogSoftmax", "axis: 2", "softmax", IMAGE),
    typed("StochasticDepth", "dropout_ratio: 0.3", "dropout", ROWS),
    typed("LayerNorm", "axis: 2 eps: 0.1", "layer_norm", IMAGE),
    typed("LayerNorm", "scale_term: false", "layer_norm", IMAGE),
    typed("RMSNorm", "", "", TOKENS),
    typed("GroupNorm", "group: 2", "group_norm", IMAGE),
    typed("InstanceNorm", "", "", IMAGE),
    typed("InstanceNorm", "affine: false", "group_norm", IMAGE),
    typed("MatMul", "transpose_b: true", "matmul", TOKENS, (3, 8)),
    typed("Einsum", "equation: 'bij,bkj->bik'", "einsum", TOKENS, TOKENS),
    typed("Attention", "causal: true scale: 0.1", "attention", TOKENS, TOKENS, TOKENS),
    typed("Attention", "num_heads: 4", "attention", TOKENS, (2, 5, 4), (2, 5, 6), SEEN),
    typed("Attention", "", "", (1, 4, 3, 2), (1, 2, 5, 2), (1, 2, 5, 3), (3, 5)),
    typed("LSTM", "num_output: 2 direction: BIDIRECTIONAL", "recurrent", STEPS, tops=3),
    typed("GRU", "num_output: 4 linear_before_reset: true", "recurrent", STEPS, (1, 2, 4), tops=2),
    typed("GRU", "num_output: 2 sequence_lengths: true", "recurrent", STEPS, [5, 2]),
    typed("RNN", "num_output: 2 direction: REVERSE activation: RELU", "recurrent", STEPS),
    typed("Reduce", "operation: LOG_SUM_EXP axis: [1, -1] keep_axes: false", "reduce", IMAGE),
    typed("Reduce", "operation: L2", "reduce", IMAGE, [2]),
    typed("Reduce", "operation: ARG_MIN axis: 1", "reduce", IMAGE),
    typed("TopK", "k: 2 largest: false", "top_k", IMAGE, tops=2),
    typed("CumSum", "axis: 1 exclusive: true reverse: true", "cum_sum", ROWS),
    typed("Shape", "start: 1 end: -1", "shape", IMAGE),
    typed("Reshape", "", "", IMAGE, [0, -1, 5]),
    typed("Tile", "", "", ROWS, [2, 3]),
    typed("Expand", "dim: [2, 1, 4]", "expand", (3, 1)),
    typed("Squeeze", "", "", (3, 1, 2)),
    typed("Unsqueeze", "axis: [0, -1]", "squeeze", ROWS),
    typed("StridedSlice", "start: -2 axis: 3 step: -3", "strided_slice", IMAGE, [0]),
    typed("Pad", "pad: [1, -1, 2, 0] value: 3", "pad", ROWS),
    typed("Pad", "pad: [2, 1] axis: 3 mode: REFLECT", "pad", IMAGE),
    typed("Resize", "scale: [2, 1.5] mode: LINEAR", "resize", IMAGE),
    typed("Resize", "mode: CUBIC coordinates: ALIGN_CORNERS", "resize", IMAGE, [5, 13]),
    typed("GridSample", "outside: BORDER", "grid_sample", IMAGE, (2, 3, 3, 2)),
    typed("DepthToSpace", "mode: CRD", "depth_to_space", (1, 8, 2, 3)),
    typed("SpaceToDepth", "mode: CRD", "depth_to_space", (1, 3, 4, 6)),
    typed("Gather", "axis: 1", "gather", IMAGE, [[3, -1], [0, 0]]),
    typed("GatherND", "", "", IMAGE, [[1, 2], [0, 3]]),
    typed("ScatterElements", "axis: 1 reduction: ADD", "scatter", ROWS, [[1, 1]] * 3, (3, 2)),
    typed("NonMaxSuppression", "max_boxes: 3", "non_max_suppression", (1, 9, 4), (1, 2, 9)),
    typed(
        "Convolution",
        "num_output: 2 kernel_size: 3 bias_term: false",
        "convolution",
        IMAGE,
        (2, 4, 3, 3),
    ),
    typed("Convolution", "num_output: 2 kernel_size: 3 pad_end: [2, 1]", "convolution", IMAGE),
    typed(
        "Convolution",
        "num_output: 2 kernel_size: 3 stride: 2 pad_mode: SAME_LOWER",
        "convolution",
        IMAGE,
    ),
    typed(
        "Deconvolution",
        "num_output: 2 kernel_size: 3 stride: 2 output_pad: 1",
        "convolution",
        IMAGE,
    ),
    typed(
        "Pooling", "pool: AVE kernel_size: 3 stride: 2 pad: 1 count_pad: false", "pooling", IMAGE
    ),
    typed("Pooling", "pool: AVE kernel_size: 3 stride: 3 pad_end: 1", "pooling", IMAGE),
    typed("Pooling", "kernel_size: 2 stride: 2 pad_mode: SAME_UPPER", "pooling", IMAGE),
]


@pytest.mark.parametrize("text", OPERATOR_CASES)
def test_operator(text):
    net = load(text)
    model = to_onnx(net)
    onnx.checker.check_model(model, full_check=True)
    assert_agrees(session_of(model.SerializeToString()), net, spread=3)
