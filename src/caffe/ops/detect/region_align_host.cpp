#include <algorithm>
#include <cmath>
#include <vector>

#include "caffe/ops/detect/region_align.hpp"

namespace caffe::ops::host {
namespace {

constexpr Index kPlaceLength = 7;

/// A pixel of one axis, and its share in the mean of a cell's samples.
struct PixelShare {
  Index pixel;
  double share;
};

using SharesOfCells = std::vector<std::vector<PixelShare>>;

/// `ruler` is an axis's three numbers in a row of PlaceSamples.
template <typename T>
SharesOfCells ShareOutPixels(const AlignedGrid& grid, const T* ruler, Index cells, Index pixels) {
  const bool at_corners = grid.sampling == RegionSampling::kCorners;
  const T margin = at_corners ? 0.5 : 1;
  const auto last = static_cast<T>(pixels - 1);
  const T samples = ruler[2];
  SharesOfCells shares(cells);
  for (Index cell = 0; cell < cells; ++cell) {
    for (Index sample = 0; sample < static_cast<Index>(samples); ++sample) {
      const T within = at_corners ? 0 : (static_cast<T>(sample) + T{0.5}) / samples;
      const T free = ruler[0] + (static_cast<T>(cell) + within) * ruler[1];
      if (free < -margin || free > last + margin) continue;
      const T position = std::clamp<T>(free, 0, last);
      const auto before = static_cast<Index>(position);
      const T beyond = position - static_cast<T>(before);
      shares[cell].push_back({before, (1 - beyond) / samples});
      if (beyond > 0) shares[cell].push_back({before + 1, beyond / samples});
    }
  }
  return shares;
}

/// Calls `visit(position in y, position in x, weight)` for each product of one plane's sums.
template <typename Visit>
void ForEachProductOfPlane(const SharesOfCells& down, const SharesOfCells& across, Index output,
                           Index plane, Index width, const Visit& visit) {
  for (const std::vector<PixelShare>& rows : down) {
    for (const std::vector<PixelShare>& columns : across) {
      for (const auto [row, of_row] : rows) {
        for (const auto [column, of_column] : columns) {
          visit(output, plane + row * width + column, of_row * of_column);
        }
      }
      ++output;
    }
  }
}

/// The same for all planes. Threads share out the channels, so no two of them visit one element.
template <typename T, typename Visit>
void ForEachAlignedProduct(const AlignedGrid& grid, const Tensor& places, const Shape& x,
                           const Visit& visit) {
  for (Index region = 0; region < places.shape()[0]; ++region) {
    const T* const place = places.host<const T>().data() + region * kPlaceLength;
    const SharesOfCells down = ShareOutPixels(grid, place + 1, grid.rows, x[2]);
    const SharesOfCells across = ShareOutPixels(grid, place + 4, grid.columns, x[3]);
    const auto image = static_cast<Index>(place[0]);
#pragma omp parallel for if (x[1] >= 64)
    for (Index k = 0; k < x[1]; ++k) {
      ForEachProductOfPlane(down, across, (region * x[1] + k) * grid.rows * grid.columns,
                            (image * x[1] + k) * x[2] * x[3], x[3], visit);
    }
  }
}

/// Writes one axis's three numbers. Returns whether they can be used.
template <typename T>
bool PlaceAxis(const AlignedGrid& grid, T low, T high, Index outputs, T* ruler) {
  const bool is_plain = grid.sampling == RegionSampling::kCells;
  const bool at_corners = grid.sampling == RegionSampling::kCorners;
  const auto scale = static_cast<T>(grid.scale);
  const T margin = (high - low + 1) * static_cast<T>(grid.padding);
  T extent = (high + margin) * scale - (low - margin) * scale;
  if (is_plain && extent < 1) extent = 1;
  ruler[0] = (low - margin) * scale - (is_plain ? 0 : T{0.5});
  ruler[1] = extent / static_cast<T>(at_corners ? outputs - 1 : outputs);
  if (at_corners) {
    ruler[2] = extent > 0 ? 1 : 0;
  } else {
    ruler[2] =
        grid.samples > 0 ? static_cast<T>(grid.samples) : std::max<T>(std::ceil(ruler[1]), 0);
  }
  return std::isfinite(ruler[0]) && std::isfinite(ruler[1]) &&
         ruler[2] <= AlignedGrid::kMostSamples;
}

}  // namespace

void PlaceSamples(const AlignedGrid& grid, const Tensor& regions, Index images,
                  const Fault& no_image, const Fault& no_box, const Tensor& places) {
  WithRealType(places.type(), [&]<typename T>(T) {
    for (Index region = 0; region < places.shape()[0]; ++region) {
      const T* const given = regions.host<const T>().data() + region * 5;
      T* const place = places.host<T>().data() + region * kPlaceLength;
      const bool has_image = given[0] >= 0 && given[0] < static_cast<T>(images);
      if (!has_image) no_image.Raise(given[0]);
      place[0] = std::trunc(given[0]);
      if (!PlaceAxis(grid, given[2], given[4], grid.rows, place + 1) ||
          !PlaceAxis(grid, given[1], given[3], grid.columns, place + 4)) {
        no_box.Raise(static_cast<double>(region));
      }
    }
  });
}

void AlignRegions(const AlignedGrid& grid, const Tensor& places, const Tensor& x, const Tensor& y) {
  WithRealType(y.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto out = y.host<T>();
    std::ranges::fill(out, 0);
    ForEachAlignedProduct<T>(grid, places, x.shape(),
                             [&](Index output, Index input, double weight) {
                               out[output] += static_cast<T>(weight) * in[input];
                             });
  });
}

void AlignRegionsGradient(const AlignedGrid& grid, const Tensor& places, const Tensor& dy,
                          const Tensor& dx) {
  WithRealType(dx.type(), [&]<typename T>(T) {
    const auto in = dy.host<const T>();
    const auto out = dx.host<T>();
    std::ranges::fill(out, 0);
    ForEachAlignedProduct<T>(grid, places, dx.shape(),
                             [&](Index output, Index input, double weight) {
                               out[input] += static_cast<T>(weight) * in[output];
                             });
  });
}

}  // namespace caffe::ops::host
