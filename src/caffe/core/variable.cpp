#include "caffe/core/variable.hpp"

#include <algorithm>
#include <climits>

#include "caffe/base/error.hpp"
#include "caffe/core/scaled_bytes.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {
namespace {

bool HasLegacyShape(const BlobProto& proto) {
  return proto.has_num() || proto.has_channels() || proto.has_height() || proto.has_width();
}

template <typename Field>
void ReadField(const Field& field, Array& array) {
  if (std::ssize(field) != array.count()) {
    throw ConfigError("a stored blob has {} values, but its shape {} needs {}", field.size(),
                      array.shape(), array.count());
  }
  WithRealType(array.type(), [&]<typename T>(T) {
    std::copy(field.begin(), field.end(), array.WriteHost().host<T>().begin());
  });
}

template <typename T>
void WriteField(const Array& array, google::protobuf::RepeatedField<T>& field) {
  const std::span<const T> values = array.ReadHost().host<const T>();
  field.Add(values.data(), values.data() + values.size());
}

}  // namespace

void Variable::CheckShape(const Shape& shape) {
  if (shape.rank() > kMaxAxes) {
    throw ConfigError("a blob may have {} axes, and this one has {}", kMaxAxes, shape.rank());
  }
  // The other axes of an empty blob are multiplied too, so they are held to the limit alike.
  Index span = 1;
  for (const Index extent : shape) {
    if (extent < 0) {
      throw ConfigError("a blob cannot have the shape {}: an extent is negative", shape);
    }
    if (extent > INT_MAX / span) {
      throw ConfigError("a blob of shape {} is too large: the limit is {} elements", shape,
                        INT_MAX);
    }
    span *= std::max<Index>(extent, 1);
  }
}

void Variable::Reshape(const Shape& shape) {
  if (shape == this->shape() && count() == shape.count()) return;
  CheckShape(shape);
  data_.Reshape(shape);
  diff_.Reshape(shape);
  int_shape_.assign(shape.begin(), shape.end());
}

Shape ShapeOf(const BlobProto& proto) {
  if (HasLegacyShape(proto)) return {proto.num(), proto.channels(), proto.height(), proto.width()};
  return {proto.shape().dim().begin(), proto.shape().dim().end()};
}

bool ShapeMatches(const BlobProto& proto, const Shape& shape) {
  if (!HasLegacyShape(proto) || shape.rank() > 4) return ShapeOf(proto) == shape;
  return ShapeOf(proto) == Shape{1, 1, 1, 1}.Axes(shape.rank(), 4).Append(shape);
}

void ReadValues(const BlobProto& proto, Variable& variable) {
  if (proto.has_int8_data()) {
    ReadField(ValuesOfScaledBytes(proto), variable.data());
  } else if (proto.double_data_size() > 0) {
    ReadField(proto.double_data(), variable.data());
  } else {
    ReadField(proto.data(), variable.data());
  }
  if (proto.double_diff_size() > 0) {
    ReadField(proto.double_diff(), variable.diff());
  } else if (proto.diff_size() > 0) {
    ReadField(proto.diff(), variable.diff());
  }
}

void WriteProto(const Variable& variable, bool with_diff, BlobProto& proto) {
  proto.Clear();
  proto.mutable_shape()->mutable_dim()->Add(variable.shape().begin(), variable.shape().end());
  if (variable.type() == DataType::kDouble) {
    WriteField(variable.data(), *proto.mutable_double_data());
    if (with_diff) WriteField(variable.diff(), *proto.mutable_double_diff());
  } else {
    WriteField(variable.data(), *proto.mutable_data());
    if (with_diff) WriteField(variable.diff(), *proto.mutable_diff());
  }
}

}  // namespace caffe
