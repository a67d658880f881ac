"""Layers of detectors. An SSD's decodes boxes, suppresses overlaps, and lists what is left."""

import math

import numpy as np

from ..proto import caffe_pb2
from ._graph import FLOAT, INT64, Converter, Inexpressible, Step

_COLUMNS = 7


def _halves(step: Step, boxes: str) -> list[str]:
    return step.node("Split", 2, boxes, axis=-1, num_outputs=2)


def _decoded(step: Step, priors: int, border: int) -> str:
    """Boxes of images x sets of offsets x priors x 4."""
    settings = step.layer.detection_output_param
    sets = 1 if settings.share_location else settings.num_classes
    offsets = step.op("Transpose", step.reshape(step.x, [0, priors, sets, 4]), perm=[0, 2, 1, 3])
    table = step.reshape(step.bottoms[2], [-1, priors, 4])
    anchors = step.op("Gather", table, step.integers(0))
    if not settings.variance_encoded_in_target:
        offsets = step.op("Mul", offsets, step.op("Gather", table, step.integers(1)))
    low, high = _halves(step, anchors)
    size = step.affine(step.op("Sub", high, low), 1, border)
    if settings.code_type == caffe_pb2.PriorBoxParameter.CORNER:
        return step.op("Add", anchors, offsets)
    if settings.code_type == caffe_pb2.PriorBoxParameter.CORNER_SIZE:
        sizes = step.op("Concat", size, size, axis=-1)
        return step.op("Add", anchors, step.op("Mul", offsets, sizes))
    shift, growth = _halves(step, offsets)
    centre = step.op("Add", low, step.op("Mul", step.affine(shift, 1, 0.5), size))
    reach = step.op("Mul", step.op("Exp", growth), step.affine(size, 0.5))
    return step.op("Concat", step.op("Sub", centre, reach), step.op("Add", centre, reach), axis=-1)


def _clipped(step: Step, boxes: str) -> str:
    settings = step.layer.detection_output_param
    if not settings.clip:
        return boxes
    if settings.normalized_bbox:
        return step.op("Clip", boxes, 0, 1)
    height, width = step.bottom_shapes[3][2:]
    return step.op("Relu", step.op("Min", boxes, [width - 1, height - 1] * 2))


def _best_of_each_class(step: Step, boxes: str, labels: list[int], most: int) -> tuple[str, str]:
    """Their boxes and scores, best first: images x classes x `most`, and 4 for the boxes."""
    settings = step.layer.detection_output_param
    scores = step.reshape(step.bottoms[1], [0, -1, settings.num_classes])
    scores = step.op("Transpose", scores, perm=[0, 2, 1])
    scores = step.op("Gather", scores, step.integers(labels), axis=1)
    scores, priors = step.node("TopK", 2, scores, step.integers([most]))
    if settings.share_location:
        boxes, shared_axes = step.op("Squeeze", boxes, step.integers([1])), 1
    else:
        boxes, shared_axes = step.op("Gather", boxes, step.integers(labels), axis=1), 2
    priors = step.op("Unsqueeze", priors, step.integers([-1]))
    return step.op("GatherND", boxes, priors, batch_dims=shared_axes), scores


def _suppressed(step: Step, boxes: str, scores: str, most: int, border: int) -> str:
    """The scores of each image in one row, with minus infinity for the boxes that do not stay."""
    settings = step.layer.detection_output_param
    # ONNX would turn an inverted box around, whereas in Caffe that overlaps nothing.
    low, high = _halves(step, step.reshape(boxes, [-1, most, 4]))
    extents = step.op("Concat", low, step.op("Max", step.affine(high, 1, border), low), axis=-1)
    by_class = step.reshape(scores, [-1, 1, most])
    limits = [[settings.nms_param.nms_threshold]]
    if settings.HasField("confidence_threshold"):
        limits.append([settings.confidence_threshold])
    winners = step.op("NonMaxSuppression", extents, by_class, step.integers([most]), *limits)
    losers = step.op("Expand", -math.inf, step.op("Shape", by_class))
    kept = step.op("ScatterND", losers, winners, step.op("GatherND", by_class, winners))
    return step.reshape(step.op("Reshape", kept, step.op("Shape", scores)), [0, -1])


def _listed(step: Step, boxes: str, scores: str, labels: list[int], places: str) -> str:
    """Caffe's rows, for those `places` in each image's row of `scores` that have a box left."""
    column = step.integers([-1])
    scores = step.op("GatherElements", scores, places, axis=1)
    boxes = step.reshape(boxes, [0, -1, 4])
    boxes = step.op("GatherND", boxes, step.op("Unsqueeze", places, column), batch_dims=1)
    count = step.op("Squeeze", step.op("Shape", scores, end=1))
    images = step.reshape(step.op("Range", 0, step.cast(count, FLOAT), 1), [-1, 1])
    fields = [
        step.op("Expand", images, step.op("Shape", scores)),
        step.op("Gather", labels, places),
        scores,
    ]
    rows = step.op("Concat", *(step.op("Unsqueeze", x, column) for x in fields), boxes, axis=-1)
    stays = step.reshape(step.op("Greater", scores, -math.inf), [-1])
    rows = step.op("Compress", step.reshape(rows, [-1, _COLUMNS]), stays, axis=0)
    # Without any detection, each image has a row of its number and -1s.
    blanks = step.op("Pad", images, step.integers([0, 0, 0, _COLUMNS - 1]), -1)
    is_empty = step.op("Equal", step.op("Size", rows), step.integers(0))
    wanted = step.op("Expand", is_empty, step.op("Shape", images, end=1))
    rows = step.op("Concat", rows, step.op("Compress", blanks, wanted, axis=0), axis=0)
    return step.reshape(rows, [1, 1, -1, _COLUMNS])


def _detection_output(step: Step) -> str:
    settings = step.layer.detection_output_param
    suppression = settings.nms_param
    if suppression.eta < 1 and suppression.nms_threshold > 0.5:
        raise Inexpressible("ONNX has no threshold that decays. Remove eta")
    priors = math.prod(step.bottom_shapes[2][2:]) // 4
    labels = [c for c in range(settings.num_classes) if c != settings.background_label_id]
    is_limited = suppression.HasField("top_k") and suppression.top_k >= 0
    per_class = min(priors, suppression.top_k) if is_limited else priors
    per_image = per_class * len(labels)
    if settings.keep_top_k >= 0:
        per_image = min(per_image, settings.keep_top_k)
    if per_image == 0:
        raise Inexpressible("it keeps no detections")

    border = 0 if settings.normalized_bbox else 1
    boxes = _clipped(step, _decoded(step, priors, border))
    boxes, scores = _best_of_each_class(step, boxes, labels, per_class)
    scores = _suppressed(step, boxes, scores, per_class, border)
    _, places = step.node("TopK", 2, scores, step.integers([per_image]))
    # In the order of their places they go by class, and then by score.
    places, _ = step.node("TopK", 2, places, step.integers([per_image]), largest=0)
    return _listed(step, boxes, scores, np.repeat(labels, per_class).tolist(), places)


def _roi_align(step: Step) -> str:
    if step.layer.HasField("roi_pooling_param"):
        raise Inexpressible("ONNX does not sample the corners of cells")
    settings = step.layer.roi_align_param
    regions = step.reshape(step.bottoms[1], [-1, 5])
    images = step.cast(step.op("Gather", regions, step.integers(0), axis=1), INT64)
    step.graph.holds_batch_size = True
    return step.op(
        "RoiAlign",
        step.x,
        step.crop(regions, 1, [1], [4]),
        images,
        output_height=step.top_shapes[0][2],
        output_width=step.top_shapes[0][3],
        spatial_scale=settings.spatial_scale,
        sampling_ratio=max(settings.sampling_ratio, 0),
        coordinate_transformation_mode="half_pixel" if settings.aligned else "output_half_pixel",
    )


CONVERTERS: dict[str, Converter] = {"DetectionOutput": _detection_output, "ROIAlign": _roi_align}
