"""int8 layers, as operators between QuantizeLinear and DequantizeLinear."""

import numpy as np

from .._typing import Array, Floats
from ._graph import FLOAT, UINT8, Converter, Step

# As in the library, for a filter of zeros.
_SCALE_OF_ZEROS = np.float32(2**-16)


def _dequantized(step: Step, integers: str, scales: Array, zeros: Array, axis: int = 1) -> str:
    settings = [step.graph.constant(step.layer.name, values) for values in (scales, zeros)]
    reals = step.op("DequantizeLinear", integers, *settings, axis=axis)
    step.graph.types[reals] = FLOAT
    return reals


def rounded(step: Step, x: str) -> str:
    """`x` as the layer's int8_param rounds it, if it has one."""
    if not step.layer.HasField("int8_param"):
        return x
    given, known = step.layer.int8_param, step.graph.rounded
    key = (given.scale, given.zero_point)
    if (x, *key) not in known:
        scale, zero = np.array(given.scale, np.float32), np.array(given.zero_point, np.uint8)
        integers = step.op("QuantizeLinear", x, scale, step.graph.constant(step.layer.name, zero))
        step.graph.types[integers] = UINT8
        reals = _dequantized(step, integers, scale, zero)
        known[(x, *key)] = known[(reals, *key)] = reals
    return known[(x, *key)]


def _scales_of(step: Step, filters: Floats) -> Floats:
    if stated := step.layer.int8_param.weight_scale:
        return np.resize(np.array(stated, np.float32), len(filters))
    scales = np.abs(filters).reshape(len(filters), -1).max(axis=1) / np.float32(127)
    return np.where(scales >= np.finfo(np.float32).tiny, scales, _SCALE_OF_ZEROS)


def parameters(
    step: Step, weights: Floats, bias: Floats | None = None, *, axis: int = 0
) -> list[str]:
    """A layer's weights, with a filter for each entry of `axis`, and its bias if it has one."""
    name = step.layer.name
    if not step.layer.HasField("int8_param"):
        return [step.graph.constant(name, each) for each in (weights, bias) if each is not None]

    def stored(integers: Array, scales: Floats) -> str:
        zeros = np.zeros(len(scales), integers.dtype)
        return _dequantized(step, step.graph.constant(name, integers), scales, zeros, axis)

    filters = weights.swapaxes(0, axis)
    scales = _scales_of(step, filters)
    steps = np.rint(filters / scales.reshape([-1] + [1] * (weights.ndim - 1)))
    results = [stored(steps.clip(-128, 127).astype(np.int8).swapaxes(0, axis), scales)]
    if bias is not None:
        # Runtimes add it to their integer sums, so it must leave room for those.
        factors = scales * np.float32(step.layer.int8_param.scale)
        steps = np.rint(bias.astype(np.float64) / factors)
        fits = np.all(np.abs(steps) < 2**30)
        results += [
            stored(steps.astype(np.int32), factors) if fits else step.graph.constant(name, bias)
        ]
    return results


CONVERTERS: dict[str, Converter] = {"Quantize": lambda step: rounded(step, step.x)}
