#include <array>
#include <cstdint>
#include <numeric>

#include "caffe/ops/copy/memory_order.hpp"
#include "caffe/ops/copy/overlay.hpp"

namespace caffe::ops {
namespace {

/// `extents_t` and `placement_t`: for each axis, in the order of memory.
struct OverlayExtents {
  std::array<Divisor, kMaxOverlayAxes> axis;
};
struct SheetPlacement {
  std::array<std::int32_t, kMaxOverlayAxes> corner{};
  std::array<std::int32_t, kMaxOverlayAxes> extents{};
};

constexpr Kernel<Index, Plain<OverlayExtents>, Plain<SheetPlacement>, In, Plain<SheetPlacement>, In,
                 Out>
    kOverlay{"ops/copy/overlay.cl", "overlay"};

/// A sheet without a tensor has no extent.
SheetPlacement PlacementOf(const Sheet& sheet, Layout layout) {
  SheetPlacement placement;
  if (!sheet.tensor) return placement;
  const Shape corner = InMemoryOrder(sheet.corner, layout);
  const Shape extents = InMemoryOrder(sheet.tensor.shape(), layout);
  for (int axis = 0; axis < extents.rank(); ++axis) {
    placement.corner.at(axis) = static_cast<std::int32_t>(corner[axis]);
    placement.extents.at(axis) = static_cast<std::int32_t>(extents[axis]);
  }
  return placement;
}

}  // namespace

void Overlay(Context& ctx, const Sheets& sheets, const Tensor& y) {
  if (y.count() == 0) return;
  if (ctx.on_host()) return host::Overlay(sheets, y);
  const Shape shape = InMemoryOrder(y.shape(), y.layout());
  OverlayExtents extents;
  for (int axis = 0; axis < shape.rank(); ++axis) extents.axis.at(axis) = shape[axis];
  const std::array placements{PlacementOf(sheets[0], y.layout()),
                              PlacementOf(sheets[1], y.layout())};

  const int inner = shape.rank() - 1;
  Index run = shape[inner];
  for (const SheetPlacement& placement : placements) {
    run = std::gcd(run, std::gcd(placement.corner[inner], placement.extents[inner]));
  }
  const Index width = VectorWidth(run, {y, sheets[0].tensor, sheets[1].tensor});
  const Index vectors = y.count() / width;
  ctx.Launch(kOverlay, Specialization(y.type()).Define("WIDTH", width).Define("RANK", shape.rank()),
             Grid::Items(vectors), vectors, extents, placements[0], sheets[0].tensor, placements[1],
             sheets[1].tensor, y);
}

}  // namespace caffe::ops
