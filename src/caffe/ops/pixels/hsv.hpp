// Hue, saturation and value in bytes, with OpenCV's scales and rounding. `planes` are three of
// `count` pixels each, blue first, and are changed in place on the calling thread.
#pragma once

#include <cstdint>

#include "caffe/base/shape.hpp"

namespace caffe::ops {

/// A whole turn of the hue.
inline constexpr int kHueSteps = 180;

void ConvertToHsv(Index count, std::uint8_t* planes);
/// Adds `turn` to the hue, and multiplies the saturation by `factor`. The result is BGR again.
void ChangeHueAndSaturation(int turn, float factor, Index count, std::uint8_t* planes);

}  // namespace caffe::ops
