#include "caffe/model/int8/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "caffe/base/error.hpp"

namespace caffe::int8 {
namespace {

using ops::int8::kLargestByte;
using ops::int8::Quantization;

struct Bin {
  double value;
  double count;
};

Quantization Covering(double least, double most) {
  const double scale = std::clamp((most - least) / kLargestByte, 0x1p-60, 0x1p120);
  return {static_cast<float>(scale), static_cast<int>(std::lround(-least / scale))};
}

double SquaredError(std::span<const Bin> bins, const Quantization& quantization) {
  const double least = quantization.RealOf(0);
  const double most = quantization.RealOf(kLargestByte);
  const double of_rounding = std::pow(quantization.scale, 2) / 12;
  double error = 0;
  for (const auto& [value, count] : bins) {
    const double beyond = value - std::clamp(value, least, most);
    error += count * (beyond * beyond + std::min(of_rounding, value * value));
  }
  return error;
}

}  // namespace

void Histogram::Add(std::span<const float> values) {
  for (const float value : values) {
    if (!std::isfinite(value)) throw ConfigError("it has the value {}", value);
    ++counts_[std::bit_cast<std::uint32_t>(value) >> 16];
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
  }
}

Quantization Histogram::BestQuantization() const {
  constexpr int kTries = 96;
  constexpr double kShrinking = 0.97;
  std::vector<Bin> bins;
  for (std::uint32_t i = 0; i < counts_.size(); ++i) {
    const float middle = std::clamp(std::bit_cast<float>(i << 16 | 0x8000), least_, most_);
    if (counts_[i] > 0) bins.push_back({middle, static_cast<double>(counts_[i])});
  }
  // Each end in turn, with the other held, and the first once more.
  double ends[] = {least_, most_};
  double best = SquaredError(bins, Covering(ends[0], ends[1]));
  for (const int end : {1, 0, 1}) {
    double tried[] = {ends[0], ends[1]};
    tried[end] = end == 0 ? least_ : most_;
    for (int i = 0; i < kTries; ++i, tried[end] *= kShrinking) {
      const double error = SquaredError(bins, Covering(tried[0], tried[1]));
      if (error < best) ends[end] = tried[end];
      best = std::min(best, error);
    }
  }
  return Covering(ends[0], ends[1]);
}

}  // namespace caffe::int8
