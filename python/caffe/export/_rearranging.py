"""Layers that move values about, or resample them."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from ._arithmetic import of_one_type
from ._graph import INT64, Converter, Inexpressible, Step

_BEYOND_ANY_EXTENT = 2**63 - 1


def _concat(step: Step) -> str:
    settings = step.layer.concat_param
    axis = settings.concat_dim if settings.HasField("concat_dim") else settings.axis
    return step.op("Concat", *of_one_type(step, step.bottoms), axis=step.axis(axis))


def _slice(step: Step) -> list[str]:
    settings = step.layer.slice_param
    axis = step.axis(settings.slice_dim if settings.HasField("slice_dim") else settings.axis)
    count = len(step.top_shapes)
    if not settings.slice_point:
        return step.node("Split", count, step.x, axis=axis, num_outputs=count)
    return [
        step.op("Slice", step.x, *map(step.integers, ([start], [end], [axis])))
        for start, end in itertools.pairwise([0, *settings.slice_point, _BEYOND_ANY_EXTENT])
    ]


def _with_axes_replaced(step: Step, first: int, end: int, extents: Sequence[int]) -> str:
    """The axes before `first`, and those from `end` on, keep whatever extents they have."""
    keeps_batch = first > 0 or list(extents[:1]) in ([0], [-1])
    step.graph.mixes_first_axis |= not keeps_batch or step.top_shapes[0][:1] != step.shape[:1]
    shape = step.integers([0] * first + list(extents))
    if end < len(step.shape):
        shape = step.op("Concat", shape, step.op("Shape", step.x, start=end), axis=0)
    return step.op("Reshape", step.x, shape)


def _reshape(step: Step) -> str:
    settings = step.layer.reshape_param
    if len(step.bottoms) == 2 or (settings.allow_zero and 0 in settings.shape.dim):
        shape = step.lists((settings.shape.dim, INT64))
        return step.op("Reshape", step.x, *shape, allowzero=int(settings.allow_zero))
    rank = len(step.shape)
    first = settings.axis + rank + 1 if settings.axis < 0 else settings.axis
    end = rank if settings.num_axes == -1 else first + settings.num_axes
    return _with_axes_replaced(step, first, end, settings.shape.dim)


def _flatten(step: Step) -> str:
    settings, rank = step.layer.flatten_param, len(step.shape)
    return _with_axes_replaced(step, settings.axis % rank, settings.end_axis % rank + 1, [-1])


def _reversed(step: Step, x: str, axes: Iterable[int]) -> str:
    for axis in axes:
        x = step.op("Slice", x, *map(step.integers, ([-1], [-_BEYOND_ANY_EXTENT], [axis], [-1])))
    return x


def _flip(step: Step) -> str:
    settings = step.layer.flip_param
    axes = itertools.compress((2, 3), (settings.flip_height, settings.flip_width))
    return _reversed(step, step.x, axes)


def _crop_center(step: Step) -> str:
    margins = list(step.layer.crop_center_param.crop_size)
    step.graph.mixes_first_axis |= margins[0] > 0
    ends = [-margin or _BEYOND_ANY_EXTENT for margin in margins]
    return step.op("Slice", step.x, step.integers(margins), step.integers(ends))


def _permute(step: Step) -> str:
    stated = list(step.layer.permute_param.order)
    order = stated + [axis for axis in range(len(step.shape)) if axis not in stated]
    step.graph.mixes_first_axis |= order[:1] != [0]
    return step.op("Transpose", step.x, perm=order)


def _shuffle_channel(step: Step) -> str:
    grouped = step.reshape(step.x, [0, step.layer.shuffle_channel_param.group, -1, *step.shape[2:]])
    order = [0, 2, 1, *range(3, len(step.shape) + 1)]
    return step.reshape(step.op("Transpose", grouped, perm=order), [0, *step.shape[1:]])


def _tile(step: Step) -> str:
    if len(step.bottoms) == 2:
        return step.op("Tile", step.x, step.cast(step.bottoms[1], INT64))
    repeats = [1] * len(step.shape)
    repeats[step.axis(step.layer.tile_param.axis)] = step.layer.tile_param.tiles
    return step.op("Tile", step.x, step.integers(repeats))


def _crop(step: Step) -> str:
    settings = step.layer.crop_param
    axis = step.axis(settings.axis)
    step.graph.holds_batch_size |= axis == 0
    extents = step.top_shapes[0][axis:]
    offsets = np.broadcast_to(settings.offset or 0, len(extents)).tolist()
    return step.crop(step.x, axis, offsets, extents)


def _merge_crop(step: Step) -> str:
    settings = step.layer.mergecrop_param
    small, large = (shape[2:] for shape in step.bottom_shapes)
    offsets = [(outer - inner) // 2 for inner, outer in zip(small, large, strict=True)]
    parts = [step.x, step.crop(step.bottoms[1], 2, offsets, small)]
    for index, counts in enumerate(settings.forward):
        parts[index] = step.affine(parts[index], int(counts))
    if settings.operation == settings.ADD:
        return step.op("Add", *parts)
    return step.op("Concat", *parts, axis=1)


def _resize(step: Step, x: str, **method: str) -> str:
    sizes = step.op(
        "Concat", step.op("Shape", x, end=2), step.integers(step.top_shapes[0][2:]), axis=0
    )
    return step.op("Resize", x, "", "", sizes, **method)


def _interp(step: Step) -> str:
    settings, x = step.layer.interp_param, step.x
    if settings.pad_beg or settings.pad_end:
        extents = [extent + settings.pad_beg + settings.pad_end for extent in step.shape[2:]]
        x = step.crop(x, 2, [-settings.pad_beg] * 2, extents)
    return _resize(step, x, mode="linear", coordinate_transformation_mode="align_corners")


def _unpool(step: Step) -> str:
    top = step.top_shapes[0]
    values, mask = (step.reshape(x, [0, 0, -1]) for x in step.bottoms)
    planes = step.op("Shape", values, end=2)
    zeros = step.op(
        "ConstantOfShape", step.op("Concat", planes, step.integers([math.prod(top[2:])]), axis=0)
    )
    positions = step.cast(mask, INT64)
    scattered = step.op("ScatterElements", zeros, positions, values, axis=2)
    return step.reshape(scattered, [0, *top[1:]])


def _upsample(step: Step) -> str:
    if len(step.bottoms) == 2:
        return _unpool(step)
    if any(new % old for old, new in zip(step.shape, step.top_shapes[0], strict=True)):
        raise Inexpressible("its scale is not a whole number")
    return _resize(
        step,
        step.x,
        mode="nearest",
        coordinate_transformation_mode="half_pixel",
        nearest_mode="round_prefer_floor",
    )


CONVERTERS: dict[str, Converter] = {
    "Concat": _concat,
    "Crop": _crop,
    "CropCenter": _crop_center,
    "Flatten": _flatten,
    "Flip": _flip,
    "Interp": _interp,
    "MergeCrop": _merge_crop,
    "Permute": _permute,
    "Reshape": _reshape,
    "Reverse": lambda step: _reversed(step, step.x, [step.layer.reverse_param.axis]),
    "ShuffleChannel": _shuffle_channel,
    "Silence": lambda step: [],
    "Slice": _slice,
    "Split": lambda step: [step.x] * len(step.top_shapes),
    "Tile": _tile,
    "Upsample": _upsample,
}
