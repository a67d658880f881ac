#include <cstdint>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/detect/region_pool.hpp"

namespace caffe::ops {
namespace {

/// region_layout_t.
struct RegionLayout {
  RegionLayout(const RegionGrid& grid, const Shape& x, const Shape& y)
      : x_channels(x[1]),
        width(x[3]),
        height(x[2]),
        y_channels(y[1]),
        columns(y[3]),
        rows(y[2]),
        regions(static_cast<std::int32_t>(y[0])),
        takes_maximum(grid.method == RegionPooling::kMaximum ? 1 : 0) {}

  Divisor x_channels, width, height, y_channels, columns, rows;
  std::int32_t regions;
  std::int32_t takes_maximum;
};

constexpr std::string_view kRegionPoolFile = "ops/detect/region_pool.cl";
constexpr Kernel<Index, Plain<RegionLayout>, In, In, Out, Out> kPoolRegions{kRegionPoolFile,
                                                                            "pool_regions"};
constexpr Kernel<Index, Plain<RegionLayout>, In, In, In, Out> kPoolRegionsGradient{
    kRegionPoolFile, "pool_regions_gradient"};

}  // namespace

void PoolRegions(Context& ctx, const RegionGrid& grid, const Tensor& cells, const Tensor& x,
                 const Tensor& y, const Tensor& winners) {
  if (x.count() == 0 || y.count() == 0) return Fill(ctx, y, 0);
  if (ctx.on_host()) return host::PoolRegions(grid, cells, x, y, winners);
  ctx.Launch(kPoolRegions, Specialization(x.type()), Grid::Items(y.count()), y.count(),
             RegionLayout(grid, x.shape(), y.shape()), cells, x, y, winners);
}

void PoolRegionsGradient(Context& ctx, const RegionGrid& grid, const Tensor& cells,
                         const Tensor& winners, const Tensor& dy, const Tensor& dx) {
  if (dx.count() == 0 || dy.count() == 0) return Fill(ctx, dx, 0);
  if (ctx.on_host()) return host::PoolRegionsGradient(grid, cells, winners, dy, dx);
  ctx.Launch(kPoolRegionsGradient, Specialization(dx.type()), Grid::Items(dx.count()), dx.count(),
             RegionLayout(grid, dx.shape(), dy.shape()), cells, winners, dy, dx);
}

}  // namespace caffe::ops
