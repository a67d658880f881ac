#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/copy/memory_order.hpp"
#include "caffe/ops/copy/strides.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe::ops {
namespace {

/// view_t. A tensor has under 2^31 elements, so a simplified view has fewer axes than this.
struct PackedView {
  static constexpr size_t kMaxAxes = 31;
  std::array<Divisor, kMaxAxes> extents;
  std::array<std::int32_t, kMaxAxes> strides;
};

constexpr std::string_view kViewFile = "ops/copy/view.cl";
constexpr Kernel<Index, Index, Index, Plain<PackedView>, Out, Out> kCopyView{kViewFile,
                                                                             "copy_view"};
constexpr Kernel<Index, Divisor, Index, In, Out> kSumTiles{kViewFile, "sum_tiles"};

/// The longest runs of neighbouring elements that tile the view and start at multiples of a run.
Index AlignedRun(const View& view) {
  if (view.axes.front().stride != 1) return 1;
  Index run = std::gcd(view.axes.front().extent, view.start);
  for (const View::Axis& axis : std::span(view.axes).subspan(1)) run = std::gcd(run, axis.stride);
  return run;
}

Specialization SpecializeView(DataType type, Index width, Index rank) {
  return Specialization(type).Define("WIDTH", width).Define("RANK", rank);
}

/// The matrices that the view transposes, if it is no more than that.
std::optional<Shape> TransposedMatrices(const View& view, Index count) {
  if (view.start != 0 || view.axes.size() < 2 || view.axes[1].stride != 1) return std::nullopt;
  const Index rows = view.axes[0].extent;
  const Index columns = view.axes[1].extent;
  const Shape matrices{count / (rows * columns), rows, columns};
  const bool follows_on =
      view.axes.size() == 2 || (view.axes.size() == 3 && view.axes[2].stride == rows * columns);
  if (view.axes[0].stride != columns || !follows_on) return std::nullopt;
  return matrices;
}

View PermutedView(const Tensor& x, std::span<const int> order) {
  View view;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const Index extent = x.shape()[*axis];
    view.axes.push_back({extent, RowLength(x, *axis) / extent});
  }
  return view;
}

}  // namespace

void CopyView(Context& ctx, Towards towards, const View& view, const Tensor& part,
              const Tensor& whole) {
  if (part.count() == 0) return;
  const View simple = Simplified(view);
  const std::optional<Shape> matrices = TransposedMatrices(simple, part.count());
  if (matrices && towards == Towards::kParts && part.count() == whole.count() &&
      !ctx.on_plain_host()) {
    return Transfer(ctx, whole.Reshaped(*matrices),
                    part.Reshaped(*matrices, Layout::kChannelsLast));
  }
  if (ctx.on_host()) return host::CopyView(towards, simple, part, whole);
  PackedView packed{};
  for (size_t i = 0; i < simple.axes.size(); ++i) {
    packed.extents.at(i) = simple.axes[i].extent;
    packed.strides.at(i) = static_cast<std::int32_t>(simple.axes[i].stride);
  }
  const Index width = VectorWidth(AlignedRun(simple), {part, whole});
  const Index vectors = part.count() / width;
  ctx.Launch(kCopyView, SpecializeView(part.type(), width, std::ssize(simple.axes)),
             Grid::Items(vectors), vectors, towards == Towards::kWhole ? 1 : 0, simple.start,
             packed, part, whole);
}

void CopyWindow(Context& ctx, Towards towards, const Shape& corner, const Tensor& window,
                const Tensor& whole, const Shape& steps) {
  const Shape skips = InMemoryOrder(steps, whole.layout());
  const Shape first = InMemoryOrder(corner, whole.layout());
  const Shape extents = InMemoryOrder(window.shape(), whole.layout());
  const Shape limits = InMemoryOrder(whole.shape(), whole.layout());
  View view;
  for (int axis = limits.rank() - 1; axis >= 0; --axis) {
    const Index stride = limits.count(axis + 1);
    view.start += first[axis] * stride;
    view.axes.push_back({extents[axis], skips.rank() > 0 ? skips[axis] * stride : stride});
  }
  CopyView(ctx, towards, view, window, whole);
}

void Tile(Context& ctx, int axis, const Tensor& x, const Tensor& y) {
  if (x.count() == 0) return;
  const Index length = RowLength(x, axis);
  const View repeats{
      .axes = {{length, 1}, {y.count() / x.count(), 0}, {x.count() / length, length}}};
  CopyView(ctx, Towards::kParts, repeats, y, x);
}

void CopyPermuted(Context& ctx, std::span<const int> order, const Tensor& x, const Tensor& y) {
  if (x.count() > 0) CopyView(ctx, Towards::kParts, PermutedView(x, order), y, x);
}

bool LiesInOrder(const Tensor& x, std::span<const int> order) {
  return x.count() == 0 || Simplified(PermutedView(x, order)).axes.size() == 1;
}

void CopyReversed(Context& ctx, std::span<const int> axes, const Tensor& x, const Tensor& y) {
  Shape is_reversed;
  for (int axis = 0; axis < x.shape().rank(); ++axis)
    is_reversed.push_back(std::ranges::count(axes, axis));
  is_reversed = InMemoryOrder(is_reversed, x.layout());
  const Shape extents = InMemoryOrder(x.shape(), x.layout());
  View view;
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    const Index stride = extents.count(axis + 1);
    view.start += is_reversed[axis] * (extents[axis] - 1) * stride;
    view.axes.push_back({extents[axis], is_reversed[axis] != 0 ? -stride : stride});
  }
  CopyView(ctx, Towards::kParts, view, y, x);
}

void SumTiles(Context& ctx, int axis, const Tensor& dy, const Tensor& dx) {
  if (dx.count() == 0) return;
  if (ctx.on_host()) return host::SumTiles(axis, dy, dx);
  const Index length = RowLength(dx, axis);
  const Index width = VectorWidth(length, {dy, dx});
  const Index vectors = dx.count() / width;
  // The kernel ignores RANK. With the forward pass's usual one, both share a program.
  ctx.Launch(kSumTiles, SpecializeView(dx.type(), width, 3), Grid::Items(vectors), vectors, length,
             dy.count() / dx.count(), dy, dx);
}

}  // namespace caffe::ops
