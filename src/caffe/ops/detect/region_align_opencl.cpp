#include <cstdint>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/detect/region_align.hpp"

namespace caffe::ops {
namespace {

/// aligned_layout_t.
struct AlignedLayout {
  AlignedLayout(const AlignedGrid& grid, const Shape& x, const Shape& y, Index vector)
      : vectors(x[1] / vector),
        width(x[3]),
        height(x[2]),
        columns(y[3]),
        rows(y[2]),
        regions(static_cast<std::int32_t>(y[0])),
        sampling(static_cast<std::int32_t>(grid.sampling)) {}

  Divisor vectors, width, height, columns, rows;
  std::int32_t regions;
  std::int32_t sampling;
};

constexpr std::string_view kRegionAlignFile = "ops/detect/region_align.cl";
constexpr Kernel<Index, Index, Index, Index, Index, Real, Index, Real, In, Fault, Fault, Out>
    kPlaceSamples{kRegionAlignFile, "place_samples"};
constexpr Kernel<Index, Plain<AlignedLayout>, In, In, Out> kAlignRegions{kRegionAlignFile,
                                                                         "align_regions"};
constexpr Kernel<Plain<AlignedLayout>, Divisor, In, In, Out> kAlignRegionsGradient{
    kRegionAlignFile, "align_regions_gradient"};

/// GROUP in the kernels.
constexpr Index kRegionAlignGroup = 64;

Specialization SpecializeRegionAlign(DataType type, Index vector) {
  return Specialization(type)
      .Define("WIDTH", vector)
      .Define("MOST_SAMPLES", AlignedGrid::kMostSamples);
}

}  // namespace

Tensor PlaceSamples(const Context& ctx, const AlignedGrid& grid, const Tensor& regions,
                    Index images) {
  const Index count = regions.shape()[0];
  Tensor places = ctx.Allocate({count, 7}, regions.type());
  const Fault no_image = ctx.DeclareFault("a region is in image {}, which the batch does not have");
  const Fault no_box = ctx.DeclareFault(
      fmt::format("region {{}} is not finite, or has cells of more than {} pixels a side",
                  AlignedGrid::kMostSamples));
  if (ctx.on_host()) {
    host::PlaceSamples(grid, regions, images, no_image, no_box, places);
  } else {
    ctx.Launch(kPlaceSamples, SpecializeRegionAlign(regions.type(), 1), Grid::Items(count), count,
               images, static_cast<Index>(grid.sampling), grid.rows, grid.columns, grid.scale,
               grid.samples, grid.padding, regions, no_image, no_box, places);
  }
  return places;
}

void AlignRegions(Context& ctx, const AlignedGrid& grid, const Tensor& places, const Tensor& x,
                  const Tensor& y) {
  if (x.count() == 0 || y.count() == 0) return Fill(ctx, y, 0);
  if (ctx.on_host()) return host::AlignRegions(grid, places, x, y);
  const Index vector = VectorWidth(x.shape()[1], {x, y});
  const Index count = y.count() / vector;
  ctx.Launch(kAlignRegions, SpecializeRegionAlign(x.type(), vector), Grid::Items(count), count,
             AlignedLayout(grid, x.shape(), y.shape(), vector), places, x, y);
}

void AlignRegionsGradient(Context& ctx, const AlignedGrid& grid, const Tensor& places,
                          const Tensor& dy, const Tensor& dx) {
  if (dx.count() == 0 || dy.count() == 0) return Fill(ctx, dx, 0);
  if (ctx.on_host()) return host::AlignRegionsGradient(grid, places, dy, dx);
  const Shape& shape = dx.shape();
  const Index vector = VectorWidth(shape[1], {dx, dy});
  const Index groups_of_pixel = CeilDiv(shape[1] / vector, kRegionAlignGroup);
  ctx.Launch(kAlignRegionsGradient, SpecializeRegionAlign(dx.type(), vector),
             Grid::Groups(dx.count() / shape[1] * groups_of_pixel, kRegionAlignGroup),
             AlignedLayout(grid, shape, dy.shape(), vector), groups_of_pixel, places, dy, dx);
}

}  // namespace caffe::ops
