"""How positions in two blobs of a NetSpec correspond, and crops that line them up.

A map `(axis, scale, shift)` says that position x in one blob lies at `scale * x + shift` in the
other, along the axes after the channel axis `axis`. Scale and shift hold one value for all those
axes or one for each. The axis is None if no layer on the way has one.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from ._typing import Array
from .net_spec import Function, Top, layers

CoordMap: TypeAlias = tuple[int | None, Array, Array]

# Types whose tops have the geometry of their bottoms. Scripts add their own.
PASS_THROUGH_LAYERS = [
    "AbsVal", "BN", "BNLL", "BatchNorm", "Bias", "Clip", "Concat", "Dropout", "ELU", "Eltwise",
    "Exp", "LRN", "Log", "MVN", "PReLU", "Power", "ReLU", "Scale", "Sigmoid", "Softmax", "Split",
    "Swish", "TanH", "Threshold",
]  # fmt: skip

# Types whose second bottom lends only its shape, is moved by an amount that depends on shapes, or
# is a mask.
_FOLLOW_FIRST = ("Crop", "MergeCrop", "Upsample")


class UndefinedMapException(Exception):
    """A layer's top has no position that corresponds to one in its bottom."""


class AxisMismatchException(Exception):
    """Two maps do not have the same channel axis."""


def _identity() -> CoordMap:
    return None, np.array(1), np.array(0)


def compose(base_map: CoordMap, next_map: CoordMap) -> CoordMap:
    """The map x -> base_map(next_map(x))."""
    (base_axis, base_scale, base_shift), (next_axis, next_scale, next_shift) = base_map, next_map
    if None not in (base_axis, next_axis) and base_axis != next_axis:
        raise AxisMismatchException(f"the channel axes are {base_axis} and {next_axis}")
    axis = next_axis if base_axis is None else base_axis
    return axis, base_scale * next_scale, base_scale * next_shift + base_shift


def inverse(coord_map: CoordMap) -> CoordMap:
    """The map in the other direction."""
    axis, scale, shift = coord_map
    return axis, 1 / scale, -shift / scale


def _settings(fn: Function, field: str) -> Mapping[str, Any]:
    return {**fn.params, **fn.params.get(field, {})}


def _window_map(settings: Mapping[str, Any]) -> CoordMap:
    """From the position of a window to that of its centre."""

    def per_axis(name: str, default: int) -> Array:
        stem = name.removesuffix("_size")
        if f"{stem}_h" in settings or f"{stem}_w" in settings:
            return np.array([settings.get(f"{stem}_{axis}", default) for axis in "hw"])
        return np.atleast_1d(settings.get(name, settings.get(f"{name}s", default)))

    reach = per_axis("dilation", 1) * per_axis("hole", 1) * (per_axis("kernel_size", 1) - 1)
    return settings.get("axis", 1), per_axis("stride", 1), reach / 2 - per_axis("pad", 0)


def _implied_offset(whole: Top, model: Top) -> Array:
    """What a net gives a Crop without settings: the offset that lines its bottoms up, or else 0."""
    try:
        _, scale, shift = coord_map_from_to(whole, model)
    except (RuntimeError, AxisMismatchException):
        return np.zeros(1)
    can_align = np.all(scale == 1) and np.all(shift <= 0)
    return np.atleast_1d(np.floor(-shift)) if can_align else np.zeros(1)


def coord_map(fn: Function) -> CoordMap:
    """The map from a layer's top to its bottom."""
    kind = fn.type_name
    if kind == "LRN" and _settings(fn, "lrn_param").get("fuse_type"):
        return _window_map(_settings(fn, "lrn_param").get("pooling_param", {}))
    if kind in PASS_THROUGH_LAYERS or kind == "MergeCrop":
        return _identity()
    if kind in ("Convolution", "Im2col"):
        return _window_map(_settings(fn, "convolution_param"))
    if kind == "Deconvolution":
        return inverse(_window_map(_settings(fn, "convolution_param")))
    if kind == "Pooling" and not _settings(fn, "pooling_param").get("global_pooling"):
        return _window_map(_settings(fn, "pooling_param"))
    if kind == "Upsample" and "scale" in (settings := _settings(fn, "upsample_param")):
        # Each pixel becomes a square of pixels, as under a pooling window of that size.
        return inverse(_window_map(dict.fromkeys(("kernel_size", "stride"), settings["scale"])))
    if kind == "Crop":
        settings = _settings(fn, "crop_param")
        if {"crop_param", "axis", "offset"}.isdisjoint(settings):
            return 1, np.array(1), _implied_offset(*fn.inputs)
        return settings.get("axis", 2) - 1, np.array(1), np.atleast_1d(settings.get("offset", 0))
    raise UndefinedMapException(f"positions cannot be followed through a {kind} layer")


def _ancestors(top: Top) -> Iterator[tuple[Top, CoordMap]]:
    """`top` and each blob that positions can be followed back to, with the map that leads there."""
    seen = {top}
    stack = [(top, _identity())]
    while stack:
        blob, so_far = stack.pop()
        yield blob, so_far
        try:
            further = compose(coord_map(blob.fn), so_far)
        except UndefinedMapException:
            continue
        bottoms = blob.fn.inputs[:1] if blob.fn.type_name in _FOLLOW_FIRST else blob.fn.inputs
        stack += [(bottom, further) for bottom in bottoms if bottom not in seen]
        seen.update(bottoms)


def coord_map_from_to(top_from: Top, top_to: Top) -> CoordMap:
    """The map from one blob to another, by way of a blob that both derive from."""
    sources = dict(_ancestors(top_from))
    for blob, target_map in _ancestors(top_to):
        if blob in sources:
            return compose(inverse(target_map), sources[blob])
    raise RuntimeError("the two tops have no common source through layers that keep positions")


def crop(top_from: Top, top_to: Top) -> Top:
    """A Crop layer that cuts out of `top_from` the part that lines up with `top_to`.

    Raises AssertionError, as Caffe does, if no crop can.
    """
    axis, scale, shift = coord_map_from_to(top_from, top_to)
    offset = -np.atleast_1d(shift)
    if np.any(scale != 1):
        raise AssertionError(f"cannot crop between blobs whose scales differ by {scale}")
    if np.any(offset < 0) or np.any(offset != np.round(offset)):
        raise AssertionError(f"cannot crop at offset {offset}: expected whole numbers from 0 up")
    settings = {"axis": 2 if axis is None else axis + 1, "offset": offset.astype(int).tolist()}
    cropped: Top = layers.Crop(top_from, top_to, crop_param=settings)
    return cropped
