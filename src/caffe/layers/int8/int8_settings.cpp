#include "caffe/layers/int8/int8_settings.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

/// Within these, a scale and its inverse are normal numbers, which no device flushes to zero.
void RequireUsableScale(std::string_view field, float scale) {
  if (scale >= 0x1p-126F && scale <= 0x1p126F) return;
  throw ConfigError("int8_param.{} is {:g}, but must be above 0.", field, scale);
}

}  // namespace

std::optional<graph::Quantization> QuantizationOfBottom(const LayerParameter& layer) {
  if (!layer.has_int8_param()) return std::nullopt;
  if (layer.phase() == TRAIN) {
    throw ConfigError(
        "an int8 layer cannot be trained, and runs only in phase TEST. Train the model in floating "
        "point, and then quantize it again.");
  }
  const Int8Parameter& given = layer.int8_param();
  RequireUsableScale("scale", given.scale());
  for (const float scale : given.weight_scale()) RequireUsableScale("weight_scale", scale);
  if (given.zero_point() > ops::int8::kLargestByte) {
    throw ConfigError("int8_param.zero_point is {}, but must be from 0 to 255.",
                      given.zero_point());
  }
  return graph::Quantization{given.scale(), static_cast<int>(given.zero_point())};
}

void CheckIntegerProduct(const Int8Parameter& given, const ops::ConvProblem& problem) {
  if (problem.axes.size() > 2) throw ConfigError("int8_param takes at most two spatial axes.");
  if (given.weight_scale_size() > 1 && given.weight_scale_size() != problem.out_channels) {
    throw ConfigError("int8_param has {} of weight_scale, for {} filters.",
                      given.weight_scale_size(), problem.out_channels);
  }
  const Index depth = problem.weight_shape().count(1);
  if (depth == 0 || depth > ops::int8::kDeepestFilter) {
    throw ConfigError("a filter has {} weights, but int8_param takes from 1 to {}.", depth,
                      ops::int8::kDeepestFilter);
  }
}

graph::IntegerProductSettings IntegerSettingsOf(const Int8Parameter& given,
                                                const ops::ConvProblem& problem,
                                                const Shape& inputs, const Shape& surplus) {
  ops::int8::Problem integers{.batch = problem.batch,
                              .in_channels = problem.in_channels,
                              .out_channels = problem.out_channels,
                              .groups = problem.groups,
                              .zero_point = static_cast<int>(given.zero_point())};
  for (int i = 0; i < std::ssize(problem.axes); ++i) {
    const ops::ConvAxis& axis = problem.axes[i];
    (i == 0 ? integers.rows : integers.columns) = {
        inputs[i], axis.kernel, axis.stride, axis.pad + surplus[i], axis.dilation, axis.output()};
  }
  return {integers,
          problem.output_shape(),
          given.scale(),
          {given.weight_scale().begin(), given.weight_scale().end()}};
}

}  // namespace caffe
