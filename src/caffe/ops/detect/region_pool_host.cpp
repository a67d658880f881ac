#include <algorithm>
#include <cmath>
#include <cstdint>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/detect/region_pool.hpp"

namespace caffe::ops {
namespace {

/// Writes the first pixel and the end of each of `count` cells between two coordinates of a region,
/// on an axis of `extent` pixels. Returns what follows them.
std::int32_t* PutCellEdges(const RegionGrid& grid, float low, float high, Index count, Index extent,
                           std::int32_t* out) {
  // Fast R-CNN rounds the region to pixels of x and then its cells; R-FCN only its cells.
  float corner = 0;
  float start = 0;
  float length = 0;
  if (grid.method == RegionPooling::kMaximum) {
    corner = std::round(low * grid.scale);
    length = std::max(std::round(high * grid.scale) - corner + 1, 1.0F);
  } else {
    start = std::round(low) * grid.scale;
    length = std::max((std::round(high) + 1) * grid.scale - start, 0.1F);
  }
  const float step = length / static_cast<float>(count);
  const auto pixel = [&](float edge) {  // A NaN becomes 0.
    return static_cast<std::int32_t>(std::fmin(std::fmax(corner + edge, 0.0), extent));
  };
  for (Index i = 0; i < count; ++i) {
    *out++ = pixel(std::floor(start + static_cast<float>(i) * step));
    *out++ = pixel(std::ceil(start + static_cast<float>(i + 1) * step));
  }
  return out;
}

/// One element of y, and the pixels of x that it pools.
struct RegionCell {
  Index area() const { return std::max(bottom - top, 0) * Index{std::max(right - left, 0)}; }

  template <typename Visit>
  void ForEachPixel(const Visit& visit) const {
    for (std::int32_t row = top; row < bottom; ++row) {
      for (std::int32_t column = left; column < right; ++column) visit(row * width + column);
    }
  }

  Index output;
  Index plane_start;
  std::int32_t width;
  std::int32_t top;
  std::int32_t bottom;
  std::int32_t left;
  std::int32_t right;
};

/// Threads share out the channels, so no two of them visit one element of x.
template <typename Visit>
void ForEachRegionCell(const RegionGrid& grid, const Tensor& cells, const Shape& x, const Shape& y,
                       const Visit& visit) {
  const std::int32_t* table = cells.host<const std::int32_t>().data();
  const Index per_grid = grid.rows * grid.columns;
  const Index plane = x.count(2);
  const auto width = static_cast<std::int32_t>(x[3]);
#pragma omp parallel for if (y.count() > 1 << 12)
  for (Index k = 0; k < y[1]; ++k) {
    for (Index region = 0; region < y[0]; ++region) {
      const std::int32_t* entry = table + region * cells.shape()[1];
      for (Index i = 0, cell = 0; i < grid.rows; ++i) {
        for (Index j = 0; j < grid.columns; ++j, ++cell) {
          const Index channel = grid.method == RegionPooling::kMaximum ? k : k * per_grid + cell;
          const std::int32_t* rows = entry + 1 + 2 * i;
          const std::int32_t* columns = entry + 1 + 2 * (grid.rows + j);
          visit(RegionCell{(region * y[1] + k) * per_grid + cell,
                           (entry[0] * x[1] + channel) * plane, width, rows[0], rows[1], columns[0],
                           columns[1]});
        }
      }
    }
  }
}

}  // namespace

Tensor LocateCells(const Context& ctx, const RegionGrid& grid, const Tensor& regions,
                   const Shape& x_shape) {
  const Index count = regions.count() / 5;
  const Tensor cells = Context::Host(ctx.real_type())
                           .Allocate({count, 1 + 2 * (grid.rows + grid.columns)}, DataType::kInt32);
  std::int32_t* out = cells.host<std::int32_t>().data();
  WithRealType(regions.type(), [&]<typename T>(T) {
    for (Index region = 0; region < count; ++region) {
      const auto at = [&](Index k) {
        return static_cast<float>(regions.host<const T>()[5 * region + k]);
      };
      if (!(at(0) > -1 && at(0) < static_cast<float>(x_shape[0]))) {
        throw ConfigError(
            "region {} is in image {}, but the batch has {}. A region is an image's number, then "
            "left, top, right and bottom.",
            region, at(0), x_shape[0]);
      }
      *out++ = static_cast<std::int32_t>(at(0));
      out = PutCellEdges(grid, at(2), at(4), grid.rows, x_shape[2], out);
      out = PutCellEdges(grid, at(1), at(3), grid.columns, x_shape[3], out);
    }
  });
  return InFormat(ctx, cells, cells.format());
}

void host::PoolRegions(const RegionGrid& grid, const Tensor& cells, const Tensor& x,
                       const Tensor& y, const Tensor& winners) {
  const std::span<std::int32_t> chosen = winners.host<std::int32_t>();
  WithRealType(x.type(), [&]<typename T>(T) {
    const T* in = x.host<const T>().data();
    T* out = y.host<T>().data();
    const auto maximum = [&](const RegionCell& cell) {
      T best = 0;
      std::int32_t winner = -1;
      cell.ForEachPixel([&](std::int32_t pixel) {
        const T value = in[cell.plane_start + pixel];
        if (winner < 0 || value > best || std::isnan(value)) {
          best = value;
          winner = pixel;
        }
      });
      out[cell.output] = best;
      if (winners) chosen[cell.output] = winner;
    };
    const auto mean = [&](const RegionCell& cell) {
      T sum = 0;
      cell.ForEachPixel([&](std::int32_t pixel) { sum += in[cell.plane_start + pixel]; });
      out[cell.output] = sum / static_cast<T>(std::max<Index>(cell.area(), 1));
    };
    if (grid.method == RegionPooling::kMaximum) {
      ForEachRegionCell(grid, cells, x.shape(), y.shape(), maximum);
    } else {
      ForEachRegionCell(grid, cells, x.shape(), y.shape(), mean);
    }
  });
}

void host::PoolRegionsGradient(const RegionGrid& grid, const Tensor& cells, const Tensor& winners,
                               const Tensor& dy, const Tensor& dx) {
  const std::span<const std::int32_t> chosen = winners.host<const std::int32_t>();
  WithRealType(dx.type(), [&]<typename T>(T) {
    const T* in = dy.host<const T>().data();
    const std::span<T> out = dx.host<T>();
    std::ranges::fill(out, 0);
    ForEachRegionCell(grid, cells, dx.shape(), dy.shape(), [&](const RegionCell& cell) {
      if (cell.area() == 0) return;
      if (grid.method == RegionPooling::kMaximum) {
        out[cell.plane_start + chosen[cell.output]] += in[cell.output];
        return;
      }
      const T share = in[cell.output] / static_cast<T>(cell.area());
      cell.ForEachPixel([&](std::int32_t pixel) { out[cell.plane_start + pixel] += share; });
    });
  });
}

}  // namespace caffe::ops
