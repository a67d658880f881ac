// Strided copies, and the windows, repeats and permutations made of them.
// All tensors of a call have one format, which may be any, unless it says otherwise.
#pragma once

#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"
#include "caffe/ops/copy/join.hpp"

namespace caffe::ops {

/// Copies `window` out of `whole`, or into it. `corner` is where it starts on each axis, and
/// `steps`, if given, how far apart its entries lie.
void CopyWindow(Context& ctx, Towards towards, const Shape& corner, const Tensor& window,
                const Tensor& whole, const Shape& steps = {});

/// y = x, repeated along `axis` as often as fits.
void Tile(Context& ctx, int axis, const Tensor& x, const Tensor& y);
/// dx = the sum of the repeats in dy.
void SumTiles(Context& ctx, int axis, const Tensor& dy, const Tensor& dx);

/// Copies x, in any layout, to the row-major y, whose axis i is axis order[i] of x.
void CopyPermuted(Context& ctx, std::span<const int> order, const Tensor& x, const Tensor& y);
/// Whether that would leave every element where it is.
bool LiesInOrder(const Tensor& x, std::span<const int> order);

/// y = x, with each of `axes` in the opposite order.
void CopyReversed(Context& ctx, std::span<const int> axes, const Tensor& x, const Tensor& y);

/// Channel j * groups + i of y = channel j of group i of x.
void InterleaveChannels(Context& ctx, Index groups, const Tensor& x, const Tensor& y);

/// Some elements of a tensor's memory, in order: those at start + the sum of coordinate * stride.
struct View {
  struct Axis {
    Index extent;
    Index stride;

    bool operator==(const Axis&) const = default;
  };
  Index start = 0;
  std::vector<Axis> axes;  ///< Innermost first; at least one.

  bool operator==(const View&) const = default;
};

/// Copies between all of `part`, in the order of its memory, and that view of `whole`.
void CopyView(Context& ctx, Towards towards, const View& view, const Tensor& part,
              const Tensor& whole);

namespace host {
void CopyView(Towards towards, const View& view, const Tensor& part, const Tensor& whole);
void SumTiles(int axis, const Tensor& dy, const Tensor& dx);
}  // namespace host

}  // namespace caffe::ops
