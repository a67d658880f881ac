// Changes to the colours of a decoded image of bytes, grey or BGR. Every function throws Error.
#pragma once

#include <span>
#include <string_view>

#include "caffe/base/shape.hpp"
#include "caffe/core/random.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

inline double DrawBetween(RandomSequence& random, double low, double high) {
  return low + (high - low) * random.Uniform();
}

inline std::span<const float> FloatsOf(const google::protobuf::RepeatedField<float>& values) {
  return {values.data(), static_cast<size_t>(values.size())};
}

/// A list of values must have one for each channel, or one for all, or none.
void CheckValuesPerChannel(std::string_view name, Index values, Index channels);

void CheckDistortion(const DistortionParameter& settings);
/// Results saturate, but for the hue, which wraps round. A grey image has no hue or saturation.
void Distort(const DistortionParameter& settings, RandomSequence random, Datum& image);

void CheckNoise(const NoiseParameter& settings);
void AddNoise(const NoiseParameter& settings, RandomSequence random, Datum& image);

}  // namespace caffe::io
