#include "caffe/ops/int8/filters.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "caffe/base/error.hpp"

namespace caffe::ops::int8 {
namespace {

float ScaleOfFilter(std::span<const float> filter) {
  // Any scale suits zeros. With this one, a bias stays fine when ONNX counts it in steps.
  constexpr float kScaleOfZeros = 0x1p-16F;
  float largest = 0;
  for (const float weight : filter) largest = std::max(largest, std::abs(weight));
  const float scale = largest / 127;
  return scale >= std::numeric_limits<float>::min() ? scale : kScaleOfZeros;
}

std::int8_t NearestSignedByte(float steps) {
  constexpr float kWithoutFraction = 0x1.8p23F;  // Adding it rounds, with no call to the library.
  return static_cast<std::int8_t>(std::clamp(steps, -128.0F, 127.0F) + kWithoutFraction -
                                  kWithoutFraction);
}

}  // namespace

Filters RoundFilters(std::span<const float> weights, Index count, std::span<const float> stated) {
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
    throw ConfigError("a weight is infinite or not a number, and no byte stands for that.");
  }
  Filters filters{std::vector<std::int8_t>(weights.size()), std::vector<float>(count)};
  const Index depth = std::ssize(weights) / count;
  for (Index k = 0; k < count; ++k) {
    const std::span<const float> filter = weights.subspan(k * depth, depth);
    const float scale = stated.empty() ? ScaleOfFilter(filter) : stated[k % stated.size()];
    filters.scales[k] = scale;
    std::ranges::transform(filter, filters.bytes.begin() + k * depth,
                           [scale](float weight) { return NearestSignedByte(weight / scale); });
  }
  return filters;
}

Problem WithGroupsJoined(Problem problem, Index channels, Index filters) {
  const Index needed = std::lcm(channels / std::gcd(channels, problem.group_channels()),
                                filters / std::gcd(filters, problem.group_filters()));
  problem.groups = problem.groups % needed == 0 ? problem.groups / needed : 1;
  return problem;
}

std::int32_t GatherFilter(const Problem& problem, const Problem& joined,
                          std::span<const std::int8_t> bytes, Index filter,
                          std::vector<std::int8_t>& row) {
  const Index channels = problem.group_channels();
  const Index pitch = joined.group_channels();
  const Index taps = problem.taps();
  const std::span<const std::int8_t> own = bytes.subspan(filter * problem.depth(), problem.depth());
  row.assign(joined.depth(), 0);
  std::int8_t* const first = row.data() + filter / problem.group_filters() * channels % pitch;
  for (Index tap = 0; tap < taps; ++tap) {
    for (Index c = 0; c < channels; ++c) first[tap * pitch + c] = own[c * taps + tap];
  }
  return std::accumulate(own.begin(), own.end(), 0);
}

}  // namespace caffe::ops::int8
