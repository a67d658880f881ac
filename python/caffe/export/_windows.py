"""Convolutions, inner products and pooling."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..proto import caffe_pb2
from ._activations import rectified
from ._graph import FLOAT, Converter, Inexpressible, Step
from ._int8 import parameters, rounded

_WindowSettings = caffe_pb2.ConvolutionParameter | caffe_pb2.PoolingParameter


def _spatial_rank(step: Step, settings: _WindowSettings) -> int:
    rank = len(step.shape) - 2
    if step.axis(settings.axis) != 1 or rank < 1:
        raise Inexpressible("ONNX needs the channels on axis 1, with at least one axis after them")
    return rank


def _per_axis(settings: _WindowSettings, stem: str, stated: Sequence[int], rank: int) -> list[int]:
    """STEM_h and STEM_w if they are set, else `stated`: one value for each axis, or for all."""
    fields = [f"{stem}_h", f"{stem}_w"]
    if any(field.name in fields for field, _ in settings.ListFields()):
        return [getattr(settings, field) for field in fields]
    return list(stated) * (rank if len(stated) == 1 else 1)


def _padding(
    step: Step, settings: _WindowSettings, before: list[int], reaches: list[int], strides: list[int]
) -> tuple[list[int], list[int]]:
    """What goes before and after each axis, for windows that span `reaches`."""
    if settings.pad_mode == caffe_pb2.Padding.EXPLICIT:
        after = list(settings.pad_end) * (len(before) if len(settings.pad_end) == 1 else 1)
        return before, after or before
    step.graph.holds_extents |= max(strides) > 1
    axes = zip(step.shape[2:], step.top_shapes[0][2:], reaches, strides, strict=True)
    totals = [max(0, (count - 1) * stride + reach - size) for size, count, reach, stride in axes]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (less, more) if settings.pad_mode == caffe_pb2.Padding.SAME_UPPER else (more, less)


def _reaches(kernel: Sequence[int], dilations: Sequence[int]) -> list[int]:
    return [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilations, strict=True)]


def _convolution(step: Step) -> list[str]:
    settings = step.layer.convolution_param
    rank = _spatial_rank(step, settings)
    is_transposed = step.layer.type == "Deconvolution"
    # Without parameters, the second bottom is the weights.
    filters = step.params[0].shape if step.params else step.bottom_shapes[1]
    strides = _per_axis(settings, "stride", settings.stride or [1], rank)
    dilations = _per_axis(settings, "dilation", settings.dilation or [1], rank)
    pads = _per_axis(settings, "pad", settings.pad or [0], rank)
    before, after = _padding(step, settings, pads, _reaches(filters[2:], dilations), strides)
    geometry: dict[str, Any] = {
        "kernel_shape": filters[2:],
        "strides": strides,
        "pads": before + after,
        "dilations": dilations,
        "output_padding": _per_axis(settings, "output_pad", settings.output_pad, rank) or None,
        "group": settings.group if is_transposed else step.shape[1] // filters[1],
    }
    params = parameters(step, *step.params) if step.params else step.bottoms[1:]
    kind = "ConvTranspose" if is_transposed else "Conv"
    images = [rounded(step, x) for x in step.bottoms[: len(step.top_shapes)]]
    results = [step.op(kind, x, *params, **geometry) for x in images]
    if settings.fuse_type == settings.FUSED_CONV_ELTWISE_RELU:
        results = [step.op("Add", results[0], step.bottoms[1])]
    if settings.fuse_type != settings.UNFUSED:
        results = [rectified(step, y, settings.relu_param.negative_slope) for y in results]
    return results


def _inner_product(step: Step) -> str:
    settings = step.layer.inner_product_param
    axis = step.axis(settings.axis)
    weights, *bias = step.params
    if settings.normalize:
        energies = np.sum(weights**2, axis=int(not settings.transpose), keepdims=True)
        weights = weights / np.sqrt(energies + 1e-6)
    x = step.x if axis == len(step.shape) - 1 else step.reshape(step.x, [0] * axis + [-1])
    x = rounded(step, x)
    if axis == 1:
        params = parameters(step, weights, *bias)
        return step.op("Gemm", x, *params, transB=int(not settings.transpose))
    y = step.op(
        "MatMul", x, *parameters(step, weights if settings.transpose else weights.T, axis=1)
    )
    return step.op("Add", y, *bias) if bias else y


class _PoolAxis(NamedTuple):
    size: int
    windows: int
    kernel: int
    stride: int
    pad: int
    stated_end_pad: int
    dilation: int
    rounds_down: bool

    @property
    def end_pad(self) -> int:
        """What makes ONNX, which rounds down, count as many windows as Caffe has."""
        if self.rounds_down:
            return self.stated_end_pad
        reach = (self.windows - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
        return max(0, reach - self.pad - self.size)

    def divisors(self) -> list[int]:
        """How many taps of each window an average counts: the padding, but nothing beyond it."""
        taps = range(0, self.kernel * self.dilation, self.dilation)
        starts = range(0, self.windows * self.stride, self.stride)
        limit = self.pad + self.size + self.stated_end_pad
        return [sum(start + tap < limit for tap in taps) for start in starts]


def _pool_axes(step: Step, settings: caffe_pb2.PoolingParameter) -> list[_PoolAxis]:
    rank = _spatial_rank(step, settings)
    sizes = step.shape[2:]
    kernel = _per_axis(settings, "kernel", settings.kernel_sizes or [settings.kernel_size], rank)
    kernel = list(sizes) if settings.global_pooling else kernel
    strides = _per_axis(settings, "stride", settings.strides or [settings.stride], rank)
    dilations = _per_axis(settings, "dilation", settings.dilation or [1], rank)
    pads = _per_axis(settings, "pad", settings.pads or [settings.pad], rank)
    before, after = _padding(step, settings, pads, _reaches(kernel, dilations), strides)
    rounds_down = settings.round_mode == settings.FLOOR or not settings.ceil_mode
    rounds_down |= settings.pad_mode != caffe_pb2.Padding.EXPLICIT
    windows = step.top_shapes[0][2:]
    columns = zip(sizes, windows, kernel, strides, before, after, dilations, strict=True)
    return [_PoolAxis._make((*column, rounds_down)) for column in columns]


def pooled(step: Step, x: str, settings: caffe_pb2.PoolingParameter) -> list[str]:
    """The layer's tops, from pooling `x`, which has the shape of its bottom."""
    if settings.pool == settings.STOCHASTIC:
        raise Inexpressible("ONNX has no STOCHASTIC pooling")
    is_max = settings.pool == settings.MAX
    has_mask = len(step.top_shapes) == 2
    axes = _pool_axes(step, settings)
    if settings.global_pooling and not has_mask:
        return [step.op("GlobalMaxPool" if is_max else "GlobalAveragePool", x)]
    if any(max(axis.pad, axis.end_pad) >= axis.kernel for axis in axes):
        raise Inexpressible("its windows reach as far beyond the image as its kernel_size")
    step.graph.holds_extents |= has_mask or not axes[0].rounds_down
    window: dict[str, Any] = {
        "kernel_shape": [axis.kernel for axis in axes],
        "strides": [axis.stride for axis in axes],
        "pads": [axis.pad for axis in axes] + [axis.end_pad for axis in axes],
    }
    if any(axis.dilation > 1 for axis in axes):
        window["dilations"] = [axis.dilation for axis in axes]
    if has_mask:
        y, positions = step.node("MaxPool", 2, x, **window)
        in_plane = step.op("Mod", positions, step.integers(math.prod(step.shape[2:])))
        return [y, step.cast(in_plane, FLOAT)]
    if is_max:
        return [step.op("MaxPool", x, **window)]
    y = step.op("AveragePool", x, count_include_pad=int(settings.count_pad), **window)
    if not settings.count_pad:
        return [y]
    corrections = functools.reduce(
        np.multiply.outer, (axis.kernel / np.array(axis.divisors()) for axis in axes)
    )
    return [y if np.all(corrections == 1) else step.op("Mul", y, corrections)]


CONVERTERS: dict[str, Converter] = {
    "Convolution": _convolution,
    "ConvolutionDepthwise": _convolution,
    "Deconvolution": _convolution,
    "DepthwiseConvolution": _convolution,
    "InnerProduct": _inner_product,
    "Pooling": lambda step: pooled(step, rounded(step, step.x), step.layer.pooling_param),
}
