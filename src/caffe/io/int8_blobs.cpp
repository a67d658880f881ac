#include "caffe/io/int8_blobs.hpp"

#include <algorithm>
#include <cmath>

#include "caffe/core/scaled_bytes.hpp"
#include "caffe/core/variable.hpp"

namespace caffe::io {
namespace {

std::vector<float> WeightsOf(const ops::int8::Filters& filters) {
  return ValuesOfScaledBytes(filters.bytes, filters.scales);
}

bool HasInt8Weights(const LayerParameter& layer) {
  return layer.has_int8_param() && layer.blobs_size() > 0 && layer.blobs(0).data_size() > 0;
}

std::span<const float> SpanOfFloats(const google::protobuf::RepeatedField<float>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

}  // namespace

std::optional<ops::int8::Filters> ExactFilters(std::span<const float> weights, Index count,
                                               std::span<const float> stated) {
  const bool are_finite = std::ranges::all_of(weights, [](float w) { return std::isfinite(w); });
  if (!are_finite || (stated.size() > 1 && std::ssize(stated) != count)) return std::nullopt;
  ops::int8::Filters filters = ops::int8::RoundFilters(weights, count, stated);
  if (!std::ranges::equal(WeightsOf(filters), weights)) return std::nullopt;
  return filters;
}

void RoundWeights(LayerParameter& layer) {
  if (!HasInt8Weights(layer)) return;
  BlobProto& blob = *layer.mutable_blobs(0);
  const std::vector<float> rounded =
      WeightsOf(ops::int8::RoundFilters(SpanOfFloats(blob.data()), ShapeOf(blob)[0],
                                        SpanOfFloats(layer.int8_param().weight_scale())));
  std::ranges::copy(rounded, blob.mutable_data()->mutable_data());
}

NetParameter WithInt8Blobs(NetParameter weights) {
  for (LayerParameter& layer : *weights.mutable_layer()) {
    if (!HasInt8Weights(layer)) continue;
    BlobProto& blob = *layer.mutable_blobs(0);
    const std::optional<ops::int8::Filters> filters =
        ExactFilters(SpanOfFloats(blob.data()), ShapeOf(blob)[0],
                     SpanOfFloats(layer.int8_param().weight_scale()));
    if (!filters) continue;
    blob.clear_data();
    blob.set_int8_data(filters->bytes.data(), filters->bytes.size());
    blob.mutable_int8_scale()->Add(filters->scales.begin(), filters->scales.end());
  }
  return weights;
}

}  // namespace caffe::io
