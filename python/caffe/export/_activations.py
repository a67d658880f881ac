"""Layers that work element by element."""

import functools
import math

import numpy as np

from ..proto import caffe_pb2
from ._graph import FLOAT, Converter, Inexpressible, Step


def rectified(step: Step, x: str, negative_slope: float) -> str:
    if negative_slope == 0:
        return step.op("Relu", x)
    return step.op("LeakyRelu", x, alpha=negative_slope)


def _relu6(step: Step) -> str:
    slope = step.layer.relu6_param.negative_slope
    if slope == 0:
        return step.op("Clip", step.x, 0, 6)
    return step.op("Min", rectified(step, step.x, slope), 6)


def _swish(step: Step) -> str:
    gate = step.op("Sigmoid", step.affine(step.x, step.layer.swish_param.beta))
    return step.op("Mul", step.x, gate)


def _log_of_base(base: float) -> float:
    return 1 if base == -1 else math.log(base)


def _exp(step: Step) -> str:
    settings = step.layer.exp_param
    factor = _log_of_base(settings.base)
    return step.op("Exp", step.affine(step.x, settings.scale * factor, settings.shift * factor))


def _log(step: Step) -> str:
    settings = step.layer.log_param
    natural = step.op("Log", step.affine(step.x, settings.scale, settings.shift))
    return step.affine(natural, 1 / _log_of_base(settings.base))


def _power(step: Step) -> str:
    settings = step.layer.power_param
    base = step.affine(step.x, settings.scale, settings.shift)
    return base if settings.power == 1 else step.op("Pow", base, settings.power)


def _threshold(step: Step) -> str:
    above = step.op("Greater", step.x, step.layer.threshold_param.threshold)
    return step.cast(above, FLOAT)


def _dropout(step: Step) -> str:
    if step.layer.phase == caffe_pb2.TRAIN:
        raise Inexpressible("it is random in phase TRAIN")
    settings = step.layer.dropout_param
    return step.affine(step.x, 1 if settings.scale_train else 1 - settings.dropout_ratio)


def _stochastic_depth(step: Step) -> str:
    if step.layer.phase == caffe_pb2.TRAIN:
        raise Inexpressible("it is random in phase TRAIN")
    return step.x


def _clip(step: Step) -> str:
    settings = step.layer.clip_param
    if step.graph.types[step.x] == FLOAT:
        return step.op("Clip", step.x, settings.min, settings.max)
    limits = np.clip([settings.min, settings.max], -(2**31), 2**31 - 1)
    return step.op("Clip", step.x, *(step.like(step.x, limit) for limit in limits))


def _eltwise(step: Step) -> str:
    settings = step.layer.eltwise_param
    kind = {settings.SUM: "Add", settings.PROD: "Mul", settings.MAX: "Max"}[settings.operation]
    factors = settings.coeff or [1] * len(step.bottoms)
    terms = map(step.affine, step.bottoms, factors)
    return functools.reduce(lambda a, b: step.op(kind, a, b), terms)


def _aligned_param(step: Step, index: int, axis: int) -> str:
    values = step.params[index]
    if values.ndim:
        trailing = len(step.shape) - step.axis(axis) - values.ndim
        values = values.reshape(values.shape + (1,) * trailing)
    return step.graph.constant(step.layer.name, values)


def _operand(step: Step, axis: int) -> str:
    """The second bottom, or else the first parameter, shaped to broadcast from `axis` on."""
    if len(step.bottoms) == 1:
        return _aligned_param(step, 0, axis)
    rank = len(step.bottom_shapes[1])
    added = range(rank, len(step.shape[axis:]))
    if rank == 0 or not added:
        return step.bottoms[1]
    return step.op("Unsqueeze", step.bottoms[1], step.integers(added))


def _scale(step: Step) -> str:
    settings = step.layer.scale_param
    y = step.op("Mul", step.x, _operand(step, settings.axis))
    return step.op("Add", y, _aligned_param(step, -1, settings.axis)) if settings.bias_term else y


def _axpy(step: Step) -> str:
    factors, x, y = step.bottoms
    factors = step.reshape(factors, [0, 0] + [1] * (len(step.bottom_shapes[1]) - 2))
    return step.op("Add", step.op("Mul", x, factors), y)


CONVERTERS: dict[str, Converter] = {
    "AbsVal": lambda step: step.op("Abs", step.x),
    "Axpy": _axpy,
    "Bias": lambda step: step.op("Add", step.x, _operand(step, step.layer.bias_param.axis)),
    "BNLL": lambda step: step.op("Softplus", step.x),
    "Clip": _clip,
    "Dropout": _dropout,
    "Eltwise": _eltwise,
    "ELU": lambda step: step.op("Elu", step.x, alpha=step.layer.elu_param.alpha),
    "Exp": _exp,
    "Log": _log,
    "Power": _power,
    "PReLU": lambda step: step.op("PRelu", step.x, step.per_channel(step.params[0])),
    "ReLU": lambda step: rectified(step, step.x, step.layer.relu_param.negative_slope),
    "ReLU6": _relu6,
    "Scale": _scale,
    "Sigmoid": lambda step: step.op("Sigmoid", step.x),
    "StochasticDepth": _stochastic_depth,
    "Swish": _swish,
    "TanH": lambda step: step.op("Tanh", step.x),
    "Threshold": _threshold,
}
