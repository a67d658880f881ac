#include "caffe/ops/copy/strides.hpp"

#include <algorithm>

namespace caffe::ops {
namespace {

/// An axis of a view, as a digit of its positions.
struct ViewDigit {
  Index extent;
  Index stride;
  /// The positions between two of its values.
  Index weight;
  /// The largest value that it takes so far.
  Index reach;
};

/// Appends the axes that `axis` of the inner view becomes. Returns false if it fits no digits.
bool SpreadOverDigits(View::Axis axis, std::vector<ViewDigit>& digits, View& composed) {
  while (axis.extent > 1) {
    const auto digit = std::find_if(digits.rbegin(), digits.rend(), [&](const ViewDigit& each) {
      return each.weight <= axis.stride;
    });
    if (digit == digits.rend() || axis.stride % digit->weight != 0) return false;
    const Index step = axis.stride / digit->weight;
    Index taken = axis.extent;
    if (step * (taken - 1) >= digit->extent) {
      taken = digit->extent / step;
      if (taken < 2 || digit->extent % step != 0 || axis.extent % taken != 0) return false;
    }
    digit->reach += step * (taken - 1);
    composed.axes.push_back({taken, step * digit->stride});
    axis = {axis.extent / taken, axis.stride * taken};
  }
  return true;
}

/// An axis along which both views of a piece are regular.
struct CommonAxis {
  Index extent;
  Index from;
  Index to;

  bool operator==(const CommonAxis&) const = default;
};

std::optional<std::vector<CommonAxis>> CommonAxes(const MovedElements& piece) {
  std::vector<View::Axis> from = Simplified(piece.from).axes;
  std::vector<View::Axis> to = Simplified(piece.to).axes;
  std::vector<CommonAxis> common;
  for (size_t i = 0, j = 0; i < from.size() && j < to.size();) {
    const Index extent = std::min(from[i].extent, to[j].extent);
    if (from[i].extent % extent != 0 || to[j].extent % extent != 0) return std::nullopt;
    common.push_back({extent, from[i].stride, to[j].stride});
    from[i] = {from[i].extent / extent, from[i].stride * extent};
    to[j] = {to[j].extent / extent, to[j].stride * extent};
    if (from[i].extent == 1) ++i;
    if (to[j].extent == 1) ++j;
  }
  return common;
}

/// Whether each axis steps over all that the shorter strides reach.
bool TakesNoneTwice(View view) {
  std::ranges::sort(view.axes, {}, &View::Axis::stride);
  Index reach = 0;
  for (const auto& [extent, stride] : view.axes) {
    if (extent > 1 && stride <= reach) return false;
    reach += (extent - 1) * stride;
  }
  return true;
}

}  // namespace

Index CountOf(const View& view) {
  Index count = 1;
  for (const View::Axis& axis : view.axes) count *= axis.extent;
  return count;
}

View Simplified(const View& view) {
  View simple{.start = view.start};
  for (const View::Axis& axis : view.axes) {
    if (axis.extent == 1) continue;
    if (!simple.axes.empty() &&
        axis.stride == simple.axes.back().extent * simple.axes.back().stride) {
      simple.axes.back().extent *= axis.extent;
    } else {
      simple.axes.push_back(axis);
    }
  }
  if (simple.axes.empty()) simple.axes.push_back({1, 1});
  return simple;
}

View DenseView(Index count) { return {.axes = {{count, 1}}}; }

View StridedView(const Shape& shape, const Shape& strides, Index start) {
  View view{.start = start};
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    view.axes.push_back({shape[axis], strides[axis]});
  }
  return Simplified(view);
}

Shape StridesOf(const Shape& shape, Layout layout) {
  Shape strides;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Index inner = shape.count(axis + 1);
    const bool is_moved = layout == Layout::kChannelsLast && axis > 0;
    strides.push_back(!is_moved ? inner : axis == 1 ? 1 : inner * shape[1]);
  }
  return strides;
}

View LayoutView(const Shape& shape, Layout layout) {
  return StridedView(shape, StridesOf(shape, layout));
}

std::optional<View> Composed(const View& outer, const View& inner) {
  View composed{.start = outer.start};
  std::vector<ViewDigit> digits;
  Index weight = 1;
  for (const auto& [extent, stride] : Simplified(outer).axes) {
    digits.push_back({extent, stride, weight, inner.start / weight % extent});
    composed.start += digits.back().reach * stride;
    weight *= extent;
  }
  for (const View::Axis& axis : inner.axes) {
    if (!SpreadOverDigits(axis, digits, composed)) return std::nullopt;
  }
  const auto carries = [](const ViewDigit& digit) { return digit.reach >= digit.extent; };
  if (std::ranges::any_of(digits, carries)) return std::nullopt;
  return Simplified(composed);
}

std::optional<Shape> StridesIn(const View& view, const Shape& shape) {
  Shape strides;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::optional<View> line =
        Composed(view, {.axes = {{shape[axis], shape.count(axis + 1)}}});
    if (!line) return std::nullopt;
    strides.push_back(shape[axis] > 1 ? line->axes[0].stride : shape.count(axis + 1));
  }
  if (StridedView(shape, strides, view.start) != Simplified(view)) return std::nullopt;
  return strides;
}

std::optional<View> Assembled(std::vector<MovedElements> pieces) {
  std::ranges::sort(pieces, {}, [](const MovedElements& piece) { return piece.to.start; });
  const MovedElements& first = pieces.front();
  std::optional<std::vector<CommonAxis>> axes = CommonAxes(first);
  if (!axes || first.to.start != 0) return std::nullopt;

  // The pieces must be one more axis.
  const MovedElements& second = pieces[std::min<size_t>(1, pieces.size() - 1)];
  const CommonAxis across{std::ssize(pieces), second.from.start - first.from.start,
                          second.to.start};
  for (Index i = 1; i < across.extent; ++i) {
    const MovedElements& piece = pieces[i];
    if (piece.from.start != first.from.start + i * across.from || piece.to.start != i * across.to ||
        CommonAxes(piece) != axes) {
      return std::nullopt;
    }
  }
  axes->push_back(across);

  std::ranges::sort(*axes, {}, &CommonAxis::to);
  View view{.start = first.from.start};
  for (const auto& [extent, from, to] : *axes) {
    if (extent > 1 && to != CountOf(view)) return std::nullopt;
    view.axes.push_back({extent, from});
  }
  return TakesNoneTwice(view) ? std::optional(Simplified(view)) : std::nullopt;
}

}  // namespace caffe::ops
