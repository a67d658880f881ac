// The algebra of views. A view is a function from the positions of its elements, counted from 0, to
// their places in a whole. These views have elements, and positive strides.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "caffe/ops/copy/view.hpp"

namespace caffe::ops {

Index CountOf(const View& view);

/// The same elements with the fewest axes: none of extent 1, and none that continues the last. The
/// views that the functions below return are such, and so are equal if their elements are.
View Simplified(const View& view);

/// The first `count` elements, in order.
View DenseView(Index count);
/// The elements of `shape`, in row-major order, where each axis has its own stride.
View StridedView(const Shape& shape, const Shape& strides, Index start = 0);
/// Where the elements of `shape` lie in a layout.
View LayoutView(const Shape& shape, Layout layout);
Shape StridesOf(const Shape& shape, Layout layout = Layout::kRowMajor);

/// i -> outer(inner(i)), unless that is irregular.
std::optional<View> Composed(const View& outer, const View& inner);

/// The inverse of StridedView, if there is one.
std::optional<Shape> StridesIn(const View& view, const Shape& shape);

/// Some elements of one whole, and the places that they take in another.
struct MovedElements {
  View from;
  View to;
};

/// If the pieces fill the start of the second whole regularly, and take no element twice: that, as
/// a view of the first.
std::optional<View> Assembled(std::vector<MovedElements> pieces);

}  // namespace caffe::ops
