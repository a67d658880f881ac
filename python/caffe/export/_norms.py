"""Normalisations."""

from collections.abc import Iterable

import numpy as np

from .._typing import Floats
from ..proto import caffe_pb2
from ._graph import Converter, Inexpressible, Step
from ._windows import pooled


def _mean(step: Step, x: str, axes: Iterable[int]) -> str:
    return step.op("ReduceMean", x, step.integers(axes))


def _by_statistics(step: Step, statistics: Iterable[Floats], epsilon: float) -> str:
    """`statistics` are each channel's factor, offset, mean and variance."""
    vectors = [values.ravel() for values in statistics]
    return step.op("BatchNormalization", step.x, *vectors, epsilon=epsilon)


def _batch_norm(step: Step) -> str:
    settings = step.layer.batch_norm_param
    is_stated = settings.HasField("use_global_stats")
    if not (settings.use_global_stats if is_stated else step.layer.phase == caffe_pb2.TEST):
        raise Inexpressible("it uses the batch's statistics. Set use_global_stats: true")
    weight = step.params[2].item()
    mean, variance = (sums * (1 / weight if weight else 0) for sums in step.params[:2])
    unit = np.ones_like(mean), np.zeros_like(mean)
    return _by_statistics(step, [*unit, mean, variance], settings.eps)


def _bn(step: Step) -> str:
    settings = step.layer.bn_param
    if len(step.params) == 4 and (settings.frozen or step.layer.phase == caffe_pb2.TEST):
        return _by_statistics(step, step.params, settings.eps)
    if settings.bn_mode != settings.INFERENCE:
        raise Inexpressible("it uses the batch's statistics")
    factors, offsets = map(step.per_channel, step.params)
    return step.op("Add", step.op("Mul", step.x, factors), offsets)


def _lrn(step: Step) -> str:
    settings = step.layer.lrn_param
    size, alpha, beta = settings.local_size, settings.alpha, settings.beta
    if settings.norm_region == settings.ACROSS_CHANNELS:
        y = step.op("LRN", step.x, size=size, alpha=alpha, beta=beta, bias=settings.k)
    else:
        window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "count_include_pad": 1}
        energy = step.op("AveragePool", step.op("Mul", step.x, step.x), **window)
        y = step.op("Mul", step.x, step.op("Pow", step.affine(energy, alpha, 1), -beta))
    return pooled(step, y, settings.pooling_param)[0] if settings.fuse_type else y


def _mvn(step: Step) -> str:
    settings = step.layer.mvn_param
    axes = range(1 if settings.across_channels else 2, len(step.shape))
    if not axes:
        raise Inexpressible("it has no axes to normalise over")
    y = step.op("Sub", step.x, _mean(step, step.x, axes))
    if not settings.normalize_variance:
        return y
    deviation = step.op("Sqrt", _mean(step, step.op("Mul", y, y), axes))
    return step.op("Div", y, step.affine(deviation, 1, settings.eps))


def _unit_norm(step: Step) -> str:
    if len(step.top_shapes) > 1:
        raise Inexpressible("its second top, the norm, is not exported")
    is_euclidean = step.layer.normalize_param.normalize_type == "L2"
    kind = "ReduceSumSquare" if is_euclidean else "ReduceL1"
    total = step.affine(step.op(kind, step.x, step.integers([1])), 1, 1e-6)
    y = step.op("Div", step.x, step.op("Sqrt", total) if is_euclidean else total)
    return step.reshape(y, [0] * len(step.shape) + [1] * (4 - len(step.shape)))


def _normalize(step: Step) -> str:
    if step.layer.HasField("normalize_param"):
        return _unit_norm(step)
    settings = step.layer.norm_param
    axes = range(1, len(step.shape) if settings.across_spatial else 2)
    energy = step.op("ReduceSumSquare", step.x, step.integers(axes))
    unit = step.op("Div", step.x, step.op("Sqrt", step.affine(energy, 1, settings.eps)))
    return step.op("Mul", unit, step.per_channel(step.params[0]))


def _with_factor_and_offset(step: Step, y: str, params: Iterable[Floats]) -> str:
    for kind, values in zip(("Mul", "Add"), params, strict=False):
        y = step.op(kind, y, values)
    return y


def _layer_norm(step: Step) -> str:
    settings = step.layer.layer_norm_param
    axis = step.axis(settings.axis)
    params = [values.reshape(step.shape[axis:]) for values in step.params]
    if step.layer.type == "LayerNorm" and params:
        return step.op("LayerNormalization", step.x, *params, axis=axis, epsilon=settings.eps)
    axes, y = range(axis, len(step.shape)), step.x
    if step.layer.type == "LayerNorm":
        y = step.op("Sub", y, _mean(step, y, axes))
    energy = step.affine(_mean(step, step.op("Mul", y, y), axes), 1, settings.eps)
    return _with_factor_and_offset(step, step.op("Div", y, step.op("Sqrt", energy)), params)


def _group_norm(step: Step) -> str:
    settings = step.layer.group_norm_param
    if step.layer.type == "InstanceNorm" and step.params and len(step.shape) > 2:
        return step.op("InstanceNormalization", step.x, *step.params, epsilon=settings.eps)
    count = settings.group if step.layer.type == "GroupNorm" else step.shape[1]
    groups, unit = step.reshape(step.x, [0, count, -1]), (np.ones(count), np.zeros(count))
    y = step.op("InstanceNormalization", groups, *unit, epsilon=settings.eps)
    y = step.op("Reshape", y, step.op("Shape", step.x))
    return _with_factor_and_offset(step, y, map(step.per_channel, step.params))


def _softmax(step: Step) -> str:
    return step.op(step.layer.type, step.x, axis=step.axis(step.layer.softmax_param.axis))


CONVERTERS: dict[str, Converter] = {
    "BatchNorm": _batch_norm,
    "BN": _bn,
    "GroupNorm": _group_norm,
    "InstanceNorm": _group_norm,
    "LayerNorm": _layer_norm,
    "LogSoftmax": _softmax,
    "LRN": _lrn,
    "MVN": _mvn,
    "Normalize": _normalize,
    "RMSNorm": _layer_norm,
    "Softmax": _softmax,
}
