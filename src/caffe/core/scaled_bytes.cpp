#include "caffe/core/scaled_bytes.hpp"

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

std::vector<float> ValuesOfScaledBytes(std::span<const std::int8_t> bytes,
                                       std::span<const float> scales) {
  std::vector<float> values(bytes.size());
  for (size_t entry = 0; entry < scales.size(); ++entry) {
    const size_t share = bytes.size() / scales.size();
    for (size_t i = entry * share; i < (entry + 1) * share; ++i) {
      values[i] = static_cast<float>(bytes[i]) * scales[entry];
    }
  }
  return values;
}

void RequireAllScaledBytes(const BlobProto& blob) {
  const Shape shape = ShapeOf(blob);
  Variable::CheckShape(shape);
  if (shape.rank() == 0 || std::ssize(blob.int8_data()) != shape.count() ||
      blob.int8_scale_size() != shape[0]) {
    throw ConfigError("a stored blob is damaged: it is {}, but has {} bytes and {} scales", shape,
                      blob.int8_data().size(), blob.int8_scale_size());
  }
}

std::vector<float> ValuesOfScaledBytes(const BlobProto& blob) {
  RequireAllScaledBytes(blob);
  return ValuesOfScaledBytes(
      {reinterpret_cast<const std::int8_t*>(blob.int8_data().data()), blob.int8_data().size()},
      {blob.int8_scale().data(), static_cast<size_t>(blob.int8_scale_size())});
}

}  // namespace caffe
