#include "caffe/io/window_warp.hpp"

#include <algorithm>
#include <cmath>

#include "caffe/base/error.hpp"
#include "caffe/io/datum.hpp"

namespace caffe::io {
namespace {

/// Along one axis: the part of the image that is taken, and where it lands in the result.
struct AxisPlacement {
  int source_first;
  int source_size;
  int first;
  int size;
};

/// Places the pixels [first, last] of an axis of `extent` pixels on one of `result_size`.
AxisPlacement PlaceAxis(Index first, Index last, Index extent, Index result_size, bool mirrored) {
  const Index before = std::max<Index>(0, -first);
  const Index after = std::max<Index>(0, last - extent + 1);
  const Index inside = last - first + 1 - before - after;
  if (inside <= 0) throw ConfigError("a window lies wholly outside the image");
  const float zoom = static_cast<float>(result_size) / static_cast<float>(last - first + 1);
  const auto zoomed = [&](Index length) { return std::lround(static_cast<float>(length) * zoom); };
  const Index margin = std::min<Index>(zoomed(mirrored ? after : before), result_size - 1);
  return {static_cast<int>(first + before), static_cast<int>(inside), static_cast<int>(margin),
          static_cast<int>(std::clamp<Index>(zoomed(inside), 1, result_size - margin))};
}

}  // namespace

void WindowWarp::CheckSuits(const Shape& result) const {
  if (context_pad < 0 || 2 * Index{context_pad} >= result[1]) {
    throw ConfigError("context_pad {} leaves nothing of crop_size {}", context_pad, result[1]);
  }
  if (!mean.is_image()) return mean.CheckSuits(result);
  if (mean.shape()[0] != result[0] || std::min(mean.shape()[1], mean.shape()[2]) < result[1]) {
    throw ConfigError("the mean image is {}, which does not cover windows of {}", mean.shape(),
                      result);
  }
}

void WindowWarp::Apply(const Datum& image, const Region& region, bool mirrored,
                       const Tensor& result) const {
  const Index size = result.shape()[result.shape().rank() - 1];
  const auto place = [&](int start, int length, int extent, bool flipped) {
    if (context_pad == 0 && !keeps_aspect) {
      return PlaceAxis(start, start + length - 1, extent, size, flipped);
    }
    const float context =
        static_cast<float>(size) / static_cast<float>(size - 2 * Index{context_pad});
    const int reach = keeps_aspect ? std::max(region.width, region.height) : length;
    const float centre = static_cast<float>(start) + static_cast<float>(length) / 2;
    const float radius = static_cast<float>(reach) / 2 * context;
    return PlaceAxis(std::lround(centre - radius), std::lround(centre + radius), extent, size,
                     flipped);
  };
  const AxisPlacement across = place(region.x, region.width, image.width(), mirrored);
  const AxisPlacement down = place(region.y, region.height, image.height(), false);
  const Datum warped = ResizeRegion(
      image, {across.source_first, down.source_first, across.source_size, down.source_size},
      down.size, across.size);

  const Index mean_top = mean.is_image() ? (mean.shape()[1] - size) / 2 : 0;
  const Index mean_left = mean.is_image() ? (mean.shape()[2] - size) / 2 : 0;
  Index position = 0;
  WithRealType(result.type(), [&]<typename T>(T) {
    const std::span<T> values = result.host<T>();
    std::fill(values.begin(), values.end(), T{0});
    for (Index c = 0; c < warped.channels(); ++c) {
      for (Index y = down.first; y < down.first + down.size; ++y) {
        for (Index i = 0; i < across.size; ++i) {
          const Index x = across.first + (mirrored ? across.size - 1 - i : i);
          const T centred = static_cast<T>(PixelAt(warped, position++)) -
                            *mean.At(c, mean_top + y, mean_left + x);
          values[(c * size + y) * size + x] = centred * scale;
        }
      }
    }
  });
}

}  // namespace caffe::io
