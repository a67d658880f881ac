"""Sums and extremes along axes."""

import math

from ._graph import BOOL, FLOAT, INT64, UINT8, Converter, Inexpressible, Step


def _reduction(step: Step) -> str:
    settings = step.layer.reduction_param
    kind = {
        settings.SUM: "ReduceSum",
        settings.ASUM: "ReduceL1",
        settings.SUMSQ: "ReduceSumSquare",
        settings.MEAN: "ReduceMean",
    }[settings.operation]
    axes = step.integers(range(step.axis(settings.axis), len(step.shape)))
    return step.affine(step.op(kind, step.x, axes, keepdims=0), settings.coeff)


def _arg_max(step: Step) -> str:
    settings = step.layer.argmax_param
    has_axis = settings.HasField("axis")
    step.graph.holds_extents = True
    x = step.x if has_axis else step.reshape(step.x, [0, 1, math.prod(step.shape[1:])])
    axis = step.axis(settings.axis) if has_axis else 2
    # Of equal values Caffe takes the last, and TopK the first: so it gets them in reverse.
    last = (step.shape[axis] if has_axis else math.prod(step.shape[1:])) - 1
    reverse = map(step.integers, ([last], [-last - 2], [axis], [-1]))
    values, positions = step.node(
        "TopK", 2, step.op("Slice", x, *reverse), step.integers([settings.top_k]), axis=axis
    )
    if has_axis and settings.out_max_val:
        return values
    y = step.op("Sub", last, step.cast(positions, FLOAT))
    if has_axis:
        return y
    y = step.op("Concat", y, values, axis=1) if settings.out_max_val else y
    return step.reshape(y, [0, *step.top_shapes[0][1:]])


def _reduce(step: Step) -> str:
    settings = step.layer.reduce_param
    name = settings.Operation.Name(settings.operation).title().replace("_", "")
    keeps = int(settings.keep_axes)
    if not name.startswith("Arg"):
        (axes,) = step.lists((settings.axis, INT64))
        kind = step.graph.types[step.x]
        x = step.cast(step.x, UINT8 if kind == BOOL else kind)
        return step.cast(step.op(f"Reduce{name}", x, axes, keepdims=keeps), kind)
    if len(settings.axis) != 1:
        raise Inexpressible("ONNX needs its one axis among the settings")
    last = int(settings.last_index)
    return step.op(name, step.x, axis=settings.axis[0], keepdims=keeps, select_last_index=last)


def _top_k(step: Step) -> list[str]:
    settings = step.layer.top_k_param
    count = step.lists((settings.k, INT64))
    results = step.node(
        "TopK", 2, step.x, *count, axis=settings.axis, largest=int(settings.largest)
    )
    return results[: len(step.top_shapes)]


def _cum_sum(step: Step) -> str:
    settings = step.layer.cum_sum_param
    (axis,) = step.lists((settings.axis, INT64))
    order = {"exclusive": int(settings.exclusive), "reverse": int(settings.reverse)}
    return step.op("CumSum", step.x, step.reshape(axis, []), **order)


CONVERTERS: dict[str, Converter] = {
    "ArgMax": _arg_max,
    "CumSum": _cum_sum,
    "Reduce": _reduce,
    "Reduction": _reduction,
    "TopK": _top_k,
}
