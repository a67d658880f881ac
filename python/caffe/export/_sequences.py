"""Products of matrices, attention and recurrence."""

import math

import numpy as np

from .._typing import Array
from ._graph import BOOL, INT32, Converter, Inexpressible, Step


def _swapped(step: Step, x: str, rank: int) -> str:
    return step.op("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2])


def _mat_mul(step: Step) -> str:
    settings = step.layer.matmul_param
    transposes = (settings.transpose_a, settings.transpose_b)
    factors = (
        _swapped(step, x, len(shape)) if is_transposed else x
        for x, shape, is_transposed in zip(
            step.bottoms, step.bottom_shapes, transposes, strict=True
        )
    )
    return step.op("MatMul", *factors)


def _by_heads(step: Step) -> tuple[list[str], int, int]:
    """Queries, keys and values with as many heads, on an axis. Also their rank and first width."""
    heads = step.layer.attention_param.num_heads
    values, shapes = step.bottoms[:3], step.bottom_shapes[:3]
    rank, width = len(step.shape), step.shape[-1]
    if heads:
        rank, width = 4, width // heads
        counts = [heads, *[shapes[1][-1] // width] * 2]
        values = [
            step.op("Transpose", step.reshape(x, [0, 0, count, -1]), perm=[0, 2, 1, 3])
            for x, count in zip(values, counts, strict=True)
        ]
    else:
        counts = [shape[-3] if len(shape) > 2 else 1 for shape in shapes]
    for i in (1, 2):
        if 1 < counts[i] < counts[0]:
            serving = np.arange(counts[0]) // (counts[0] // counts[i])
            values[i] = step.op("Gather", values[i], step.integers(serving), axis=-3)
    return values, rank if heads else len(shapes[1]), width


def _attention(step: Step) -> str:
    settings = step.layer.attention_param
    (queries, keys, values), rank, width = _by_heads(step)
    scale = settings.scale if settings.HasField("scale") else 1 / math.sqrt(width)
    scores = step.op("MatMul", step.affine(queries, scale), _swapped(step, keys, rank))
    if settings.causal:
        barred = step.op("Expand", -math.inf, step.op("Shape", scores, start=-2))
        scores = step.op("Add", scores, step.op("Trilu", barred, step.integers(1)))
    has_mask = len(step.bottoms) > 3
    if has_mask:
        mask = step.bottoms[3]
        is_bool = step.graph.types[mask] == BOOL
        scores = step.op("Add", scores, step.op("Where", mask, 0, -math.inf) if is_bool else mask)
    weights = step.op("Softmax", scores, axis=-1)
    if has_mask:  # A query that sees no key gives zeros.
        sees_any = step.op("Greater", step.op("ReduceMax", scores, step.integers([-1])), -math.inf)
        weights = step.op("Where", sees_any, weights, 0)
    y = step.op("MatMul", weights, values)
    if not settings.num_heads:
        return y
    return step.reshape(step.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])


def _recurrent_weights(step: Step, directions: int) -> list[Array]:
    """ONNX's W, R and B."""
    units = step.layer.recurrent_param.num_output

    def by_direction(values: Array) -> Array:
        gates = values.reshape(directions, -1, units, *values.shape[1:])
        # Caffe's LSTM has its forget gate before its output gate.
        gates = gates[:, [0, 2, 1, 3]] if step.layer.type == "LSTM" else gates
        return gates.reshape(directions, -1, *values.shape[1:])

    of_inputs, of_states, bias = map(by_direction, step.params[:3])
    state_bias = np.zeros_like(bias)
    if step.layer.recurrent_param.linear_before_reset:
        state_bias[:, -units:] = step.params[3].reshape(directions, units)
    return [of_inputs, of_states, np.concatenate([bias, state_bias], axis=1)]


def _recurrent(step: Step) -> list[str]:
    settings, kind = step.layer.recurrent_param, step.layer.type
    if kind != "GRU" and not settings.HasField("direction"):
        raise Inexpressible("ONNX has only whole sequences, which a `direction` chooses")
    directions = 2 if settings.direction == settings.BIDIRECTIONAL else 1
    states = step.bottoms[1:]
    lengths = (
        step.reshape(step.cast(states.pop(0), INT32), [-1]) if settings.sequence_lengths else ""
    )
    y, *finals = step.node(
        kind,
        len(step.top_shapes),
        step.x if len(step.shape) == 3 else step.reshape(step.x, [0, 0, -1]),
        *_recurrent_weights(step, directions),
        lengths,
        *states,
        hidden_size=settings.num_output,
        direction=settings.Direction.Name(settings.direction).lower(),
        activations=["Relu"] * directions if settings.activation == settings.RELU else None,
        clip=settings.clip if settings.HasField("clip") else None,
        linear_before_reset=1 if settings.linear_before_reset else None,
    )
    return [step.reshape(step.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1]), *finals]


CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(("GRU", "LSTM", "RNN"), _recurrent),
    "Attention": _attention,
    "Einsum": lambda step: step.op(
        "Einsum", *step.bottoms, equation=step.layer.einsum_param.equation
    ),
    "MatMul": _mat_mul,
}
