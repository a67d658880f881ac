// Checks that the detection layers share. Each throws ConfigError.
#pragma once

#include <cmath>
#include <span>
#include <string_view>

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"

namespace caffe {

inline double PositiveSetting(std::string_view name, double value) {
  if (value > 0 && std::isfinite(value)) return value;
  throw ConfigError("{} is {:g}, but must be positive", name, value);
}

inline std::span<const float> PositiveSettings(std::string_view name, const auto& values) {
  for (const float value : values) PositiveSetting(name, value);
  return {values.data(), static_cast<size_t>(values.size())};
}

inline double OverlapSetting(std::string_view name, double value) {
  if (value >= 0) return value;
  throw ConfigError("{} is {:g}, but must not be negative", name, value);
}

inline void RequireRegions(const Shape& regions) {
  if (regions.rank() >= 2 && regions.count(1) == 5) return;
  throw ConfigError("the regions are {}, but must be rows of 5: image, left, top, right and bottom",
                    regions);
}

}  // namespace caffe
