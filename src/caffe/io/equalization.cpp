#include "caffe/io/equalization.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "caffe/io/datum.hpp"

namespace caffe::io {
namespace {

constexpr int kHistogramBins = 256;
constexpr int kTilesEachWay = 8;
using ByteHistogram = std::array<Index, kHistogramBins>;
using ByteMap = std::array<std::uint8_t, kHistogramBins>;

/// Each value goes to 255 times the share of the `total` counts that are at or below it.
ByteMap CumulativeMap(const ByteHistogram& counts, Index total) {
  const float scale = UINT8_MAX / static_cast<float>(total);
  ByteMap map{};
  Index sum = 0;
  for (int value = 0; value < kHistogramBins; ++value) {
    sum += counts[value];
    map[value] = ToPixel(static_cast<float>(sum) * scale);
  }
  return map;
}

/// What is cut off is shared out among all values.
void ClipHistogram(Index limit, ByteHistogram& counts) {
  Index excess = 0;
  for (Index& count : counts) {
    excess += std::max<Index>(count - limit, 0);
    count = std::min(count, limit);
  }
  for (Index& count : counts) count += excess / kHistogramBins;
  const Index rest = excess % kHistogramBins;
  for (Index i = 0; i < rest; ++i) ++counts[i * (kHistogramBins / rest)];
}

/// The plane is mirrored where the tile reaches beyond it.
ByteMap MapOfTile(const std::uint8_t* plane, ImageSize size, const Region& tile) {
  ByteHistogram counts{};
  for (int y = tile.y; y < tile.y + tile.height; ++y) {
    const std::uint8_t* const row = plane + Index{Reflected(y, size.height)} * size.width;
    for (int x = tile.x; x < tile.x + tile.width; ++x) ++counts[row[Reflected(x, size.width)]];
  }
  const Index total = Index{tile.height} * tile.width;
  ClipHistogram(std::max<Index>(4 * total / kHistogramBins, 1), counts);
  return CumulativeMap(counts, total);
}

/// The two tiles whose centres a pixel lies between, along one axis.
struct TilePair {
  TilePair(int pixel, int tile_size) {
    const float place = static_cast<float>(pixel) * (1 / static_cast<float>(tile_size)) - 0.5F;
    const auto before = static_cast<int>(std::floor(place));
    first = std::max(before, 0);
    second = std::min(before + 1, kTilesEachWay - 1);
    share = place - static_cast<float>(before);
  }
  template <typename ValueOfTile>
  float Blend(const ValueOfTile& value) const {
    return value(first) * (1 - share) + value(second) * share;
  }

  int first;
  int second;
  float share;
};

}  // namespace

void Equalize(ImageSize size, std::uint8_t* plane) {
  const std::span pixels(plane, Index{size.height} * size.width);
  ByteHistogram counts{};
  for (const std::uint8_t value : pixels) ++counts[value];
  // The darkest value becomes 0.
  const Index others = std::ssize(pixels) - std::exchange(counts[std::ranges::min(pixels)], 0);
  if (others == 0) return;
  const ByteMap map = CumulativeMap(counts, others);
  for (std::uint8_t& value : pixels) value = map[value];
}

void EqualizeByTiles(ImageSize size, std::uint8_t* plane) {
  const int extra = size.height % kTilesEachWay == 0 && size.width % kTilesEachWay == 0 ? 0 : 1;
  const int height = size.height / kTilesEachWay + extra;
  const int width = size.width / kTilesEachWay + extra;
  std::vector<std::array<ByteMap, kTilesEachWay>> maps(kTilesEachWay);
  for (int row = 0; row < kTilesEachWay; ++row) {
    for (int column = 0; column < kTilesEachWay; ++column) {
      maps[row][column] = MapOfTile(plane, size, {column * width, row * height, width, height});
    }
  }
  for (int y = 0; y < size.height; ++y) {
    const TilePair down(y, height);
    for (int x = 0; x < size.width; ++x, ++plane) {
      const TilePair across(x, width);
      *plane = ToPixel(down.Blend([&](int row) {
        return across.Blend(
            [&](int column) { return static_cast<float>(maps[row][column][*plane]); });
      }));
    }
  }
}

}  // namespace caffe::io
