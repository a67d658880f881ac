#include <algorithm>

#include "caffe/compat/boxes/corners.hpp"
#include "caffe/util/bbox_util.hpp"

namespace caffe {
namespace {

/// Inverted if they do not meet.
template <typename T>
std::array<T, 4> CommonPart(const T* a, const T* b) {
  return {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])};
}

float CommonArea(const NormalizedBBox& a, const NormalizedBBox& b, bool normalized) {
  return BBoxSize(CommonPart(CornersOf(a).data(), CornersOf(b).data()).data(), normalized);
}

/// Gives `result` the corners `move(coordinate, axis)` of `box`, and its `difficult`.
template <typename Move>
BoxCorners MoveCorners(const NormalizedBBox& box, NormalizedBBox& result, const Move& move) {
  BoxCorners corners = CornersOf(box);
  for (int i = 0; i < 4; ++i) corners[i] = move(corners[i], i % 2);
  SetCorners(corners.data(), result);
  result.set_difficult(box.difficult());
  return corners;
}

/// The part of a padded input that the image fills.
NormalizedBBox UnpaddedPart(float image_aspect, float input_aspect) {
  const float side = std::max(0.0F, 1 - image_aspect / input_aspect) / 2;
  const float top = std::max(0.0F, 1 - input_aspect / image_aspect) / 2;
  NormalizedBBox part;
  SetCorners(BoxCorners{side, top, 1 - side, 1 - top}.data(), part);
  return part;
}

}  // namespace

NormalizedBBox UnitBBox() {
  NormalizedBBox box;
  SetCorners(BoxCorners{0, 0, 1, 1}.data(), box);
  return box;
}

bool IsCrossBoundaryBBox(const NormalizedBBox& box) {
  return std::ranges::any_of(CornersOf(box), [](float value) { return value < 0 || value > 1; });
}

void IntersectBBox(const NormalizedBBox& a, const NormalizedBBox& b, NormalizedBBox* intersection) {
  BoxCorners common = CommonPart(CornersOf(a).data(), CornersOf(b).data());
  if (ExtentAlong(common, 0) < 0 || ExtentAlong(common, 1) < 0) common = {};
  SetCorners(common.data(), *intersection);
}

template <typename Dtype>
Dtype BBoxSize(const Dtype* box, bool normalized) {
  const Dtype width = box[2] - box[0];
  const Dtype height = box[3] - box[1];
  const Dtype end = normalized ? 0 : 1;
  return width < 0 || height < 0 ? 0 : (width + end) * (height + end);
}

float BBoxSize(const NormalizedBBox& box, bool normalized) {
  const BoxCorners corners = CornersOf(box);
  const bool is_inverted = ExtentAlong(corners, 0) < 0 || ExtentAlong(corners, 1) < 0;
  return box.has_size() && !is_inverted ? box.size() : BBoxSize(corners.data(), normalized);
}

float JaccardOverlap(const NormalizedBBox& a, const NormalizedBBox& b, bool normalized) {
  const float common = CommonArea(a, b, normalized);
  return common > 0 ? common / (BBoxSize(a, normalized) + BBoxSize(b, normalized) - common) : 0;
}

template <typename Dtype>
Dtype JaccardOverlap(const Dtype* a, const Dtype* b) {
  const Dtype common = BBoxSize(CommonPart(a, b).data());
  return common > 0 ? common / (BBoxSize(a) + BBoxSize(b) - common) : 0;
}

float BBoxCoverage(const NormalizedBBox& a, const NormalizedBBox& b) {
  const float common = CommonArea(a, b, true);
  return common > 0 ? common / BBoxSize(a) : 0;
}

bool MeetEmitConstraint(const NormalizedBBox& frame, const NormalizedBBox& box,
                        const EmitConstraint& constraint) {
  if (constraint.emit_type() == EmitConstraint::MIN_OVERLAP) {
    return BBoxCoverage(box, frame) > constraint.emit_overlap();
  }
  const BoxCorners outer = CornersOf(frame);
  const BoxCorners inner = CornersOf(box);
  return std::ranges::all_of(std::array{0, 1}, [&](int axis) {
    const float middle = (inner[axis] + inner[2 + axis]) / 2;
    return outer[axis] <= middle && middle <= outer[2 + axis];
  });
}

void ClipBBox(const NormalizedBBox& box, float height, float width, NormalizedBBox* clipped) {
  const BoxCorners corners = MoveCorners(box, *clipped, [&](float value, int axis) {
    return std::clamp(value, 0.0F, axis == 0 ? width : height);
  });
  clipped->set_size(BBoxSize(corners.data()));
}

void ScaleBBox(const NormalizedBBox& box, int height, int width, NormalizedBBox* scaled) {
  const BoxCorners corners = MoveCorners(box, *scaled, [&](float value, int axis) {
    return value * static_cast<float>(axis == 0 ? width : height);
  });
  scaled->set_size(BBoxSize(corners.data(), std::max(height, width) <= 1));
}

void LocateBBox(const NormalizedBBox& frame, const NormalizedBBox& box, NormalizedBBox* located) {
  MoveCorners(box, *located, [outer = CornersOf(frame)](float value, int axis) {
    return outer[axis] + value * ExtentAlong(outer, axis);
  });
}

bool ProjectBBox(const NormalizedBBox& frame, const NormalizedBBox& box,
                 NormalizedBBox* projected) {
  if (CommonArea(frame, box, true) <= 0) return false;
  MoveCorners(box, *projected, [outer = CornersOf(frame)](float value, int axis) {
    return (value - outer[axis]) / ExtentAlong(outer, axis);
  });
  ClipBBox(*projected, projected);
  return projected->size() > 0;
}

void OutputBBox(const NormalizedBBox& box, const pair<int, int>& image_size, bool has_resize,
                const ResizeParameter& resize, NormalizedBBox* in_image) {
  const auto [height, width] = image_size;
  const auto mode = has_resize ? resize.resize_mode() : ResizeParameter::WARP;
  if (mode == ResizeParameter::FIT_SMALL_SIZE && resize.height_scale() > 0 &&
      resize.width_scale() > 0) {
    ScaleBBox(box, static_cast<int>(resize.height_scale()), static_cast<int>(resize.width_scale()),
              in_image);
    return ClipBBox(*in_image, static_cast<float>(height), static_cast<float>(width), in_image);
  }
  NormalizedBBox shares = box;
  if (mode == ResizeParameter::FIT_LARGE_SIZE_AND_PAD) {
    CHECK(resize.height() > 0 && resize.width() > 0) << "resize_param needs a height and a width";
    const NormalizedBBox part =
        UnpaddedPart(static_cast<float>(width) / static_cast<float>(height),
                     static_cast<float>(resize.width()) / static_cast<float>(resize.height()));
    ProjectBBox(part, box, &shares);
  }
  ClipBBox(shares, &shares);
  ScaleBBox(shares, height, width, in_image);
}

template float BBoxSize(const float*, bool);
template double BBoxSize(const double*, bool);
template float JaccardOverlap(const float*, const float*);
template double JaccardOverlap(const double*, const double*);

}  // namespace caffe
