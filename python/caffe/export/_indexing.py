"""Layers that are ONNX's operators for shapes, indices and sampling."""

from collections.abc import Sequence

import numpy as np
import onnx

from ._arithmetic import of_one_type
from ._graph import BOOL, ELEMENT_TYPES, FLOAT, INT64, Converter, Step


def _constant(step: Step) -> str:
    settings = step.layer.constant_param
    values = step.params[0] if step.params else np.array(settings.value or settings.int_value)
    shape = step.top_shapes[0]
    values = np.broadcast_to(values.reshape(shape if values.size != 1 else ()), shape)
    kind = onnx.helper.tensor_dtype_to_np_dtype(ELEMENT_TYPES[settings.type])
    return step.graph.constant(step.layer.name, values.astype(kind))


def _shape(step: Step) -> str:
    settings = step.layer.shape_param
    end = settings.end if settings.HasField("end") else None
    return step.op("Shape", step.x, start=settings.start, end=end)


def _range(step: Step) -> str:
    return step.op("Range", *(step.reshape(x, []) for x in of_one_type(step, step.bottoms)))


def _with_list(kind: str, step: Step, values: Sequence[int]) -> str:
    return step.op(kind, step.x, *step.lists((values, INT64)))


def _strided_slice(step: Step) -> str:
    settings = step.layer.strided_slice_param
    lists = (settings.start, settings.end, settings.axis, settings.step)
    return step.op("Slice", step.x, *step.lists(*((values, INT64) for values in lists)))


def _pad(step: Step) -> str:
    settings = step.layer.pad_param
    amounts, value, axes = step.lists(
        (settings.pad, INT64), (settings.value, step.graph.types[step.x]), (settings.axis, INT64)
    )
    mode = settings.Mode.Name(settings.mode).lower()
    return step.op("Pad", step.x, amounts, value and step.reshape(value, []), axes, mode=mode)


def _resize(step: Step) -> str:
    settings = step.layer.resize_param
    if len(step.bottoms) == 2:
        amounts, count = step.bottoms[1], step.bottom_shapes[1][0]
    elif settings.size:
        amounts, count = step.integers(settings.size), len(settings.size)
    else:
        amounts, count = step.like(step.x, settings.scale), len(settings.scale)
    rank = len(step.shape)
    axes = [axis % rank for axis in settings.axis] or list(range(rank - count, rank))
    are_scales = step.graph.types[amounts] == FLOAT
    if settings.aspect == settings.STRETCH and count < rank:
        # Runtimes know best the form that has an amount for every axis.
        kept = step.like(amounts, [1] * rank) if are_scales else step.op("Shape", step.x)
        amounts = amounts if are_scales else step.cast(amounts, INT64)
        amounts = step.op("ScatterElements", kept, step.integers(axes), amounts)
        axes = list(range(rank))
    return step.op(
        "Resize",
        step.x,
        "",
        *([amounts] if are_scales else ["", step.cast(amounts, INT64)]),
        axes=None if axes == list(range(rank)) else axes,
        mode=settings.Mode.Name(settings.mode).lower(),
        coordinate_transformation_mode=settings.Coordinates.Name(settings.coordinates).lower(),
        nearest_mode=settings.Rounding.Name(settings.rounding).lower(),
        keep_aspect_ratio_policy=settings.Aspect.Name(settings.aspect).lower(),
        cubic_coeff_a=settings.cubic_a,
        exclude_outside=int(settings.exclude_outside),
        antialias=int(settings.antialias),
    )


def _grid_sample(step: Step) -> str:
    settings = step.layer.grid_sample_param
    return step.op(
        "GridSample",
        *step.bottoms,
        mode="bilinear" if settings.mode == settings.LINEAR else "nearest",
        padding_mode=settings.Outside.Name(settings.outside).lower(),
        align_corners=int(settings.align_corners),
    )


def _depth_to_space(step: Step) -> str:
    settings = step.layer.depth_to_space_param
    mode = settings.Mode.Name(settings.mode)
    return step.op("DepthToSpace", step.x, blocksize=settings.block_size, mode=mode)


def _space_to_depth(step: Step) -> str:
    settings = step.layer.depth_to_space_param
    y = step.op("SpaceToDepth", step.x, blocksize=settings.block_size)
    if settings.mode == settings.DCR:
        return y
    order = np.arange(step.top_shapes[0][1]).reshape(-1, step.shape[1]).T.ravel()
    return step.op("Gather", y, step.integers(order), axis=1)


def _gather(step: Step) -> str:
    settings, kind = step.layer.gather_param, step.layer.type
    place = {"batch_dims": settings.batch_axes} if kind == "GatherND" else {"axis": settings.axis}
    return step.op(kind, step.x, step.cast(step.bottoms[1], INT64), **place)


def _embed(step: Step) -> str:
    table = step.graph.constant(step.layer.name, step.params[0])
    rows = step.op("Gather", table, step.cast(step.x, INT64))
    return step.op("Add", rows, step.params[1]) if len(step.params) > 1 else rows


def _scatter(step: Step) -> str:
    settings, kind = step.layer.scatter_param, step.layer.type
    data, updates = of_one_type(step, step.bottoms[::2])
    return step.op(
        kind,
        data,
        step.cast(step.bottoms[1], INT64),
        updates,
        axis=settings.axis if kind == "ScatterElements" else None,
        reduction=settings.Reduction.Name(settings.reduction).lower(),
    )


def _non_max_suppression(step: Step) -> str:
    settings = step.layer.non_max_suppression_param
    limits = step.lists(
        (settings.max_boxes, INT64),
        (settings.iou_threshold, FLOAT),
        (settings.score_threshold, FLOAT),
        first=2,
    )
    centres = int(settings.center_boxes)
    return step.op("NonMaxSuppression", *step.bottoms[:2], *limits, center_point_box=centres)


def _if(step: Step) -> str:
    """Both values have been computed, and may differ in shape."""

    def branch(value: str) -> onnx.GraphProto:
        name = step.graph.new_name(f"{step.layer.name}/branch")
        result = onnx.helper.make_tensor_value_info(name, step.graph.types[value], None)
        node = onnx.helper.make_node("Identity", [value], [name])
        return onnx.helper.make_graph([node], name, [], [result])

    first, second = of_one_type(step, step.bottoms[:2])
    condition = step.cast(step.bottoms[2], BOOL)
    y = step.op("If", condition, then_branch=branch(first), else_branch=branch(second))
    step.graph.types[y] = step.graph.types[first]
    return y


CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), _gather),
    **dict.fromkeys(("ScatterElements", "ScatterND"), _scatter),
    "Assert": lambda step: [],
    "Constant": _constant,
    "DepthToSpace": _depth_to_space,
    "Embed": _embed,
    "Expand": lambda step: _with_list("Expand", step, step.layer.expand_param.dim),
    "GridSample": _grid_sample,
    "If": _if,
    "NonMaxSuppression": _non_max_suppression,
    "NonZero": lambda step: step.op("NonZero", step.x),
    "Pad": _pad,
    "Parameter": lambda step: step.graph.constant(step.layer.name, step.params[0]),
    "Range": _range,
    "Resize": _resize,
    "Shape": _shape,
    "SpaceToDepth": _space_to_depth,
    "Squeeze": lambda step: _with_list("Squeeze", step, step.layer.squeeze_param.axis),
    "StridedSlice": _strided_slice,
    "Unsqueeze": lambda step: _with_list("Unsqueeze", step, step.layer.squeeze_param.axis),
}
