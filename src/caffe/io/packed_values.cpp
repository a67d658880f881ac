#include "caffe/io/packed_values.hpp"

#include <google/protobuf/unknown_field_set.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "caffe/base/data_type.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/half_bits.hpp"

namespace caffe::io {
namespace {

using google::protobuf::UnknownField;

struct Packing {
  std::string_view fork;
  int values_field;
  int type_field;
  /// By the fork's numbers for them. Its higher numbers are integer types.
  std::array<DataType, 3> types;
};

constexpr Packing kOpenCLPacking{
    "OpenCL Caffe", 11, 13, {DataType::kFloat, DataType::kHalf, DataType::kDouble}};
constexpr Packing kNvidiaPacking{
    "NVIDIA Caffe", 12, 10, {DataType::kDouble, DataType::kFloat, DataType::kHalf}};

const UnknownField* FindForkField(const BlobProto& blob, int number, UnknownField::Type type) {
  const google::protobuf::UnknownFieldSet& fields = blob.unknown_fields();
  for (int i = 0; i < fields.field_count(); ++i) {
    const UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == type) return &field;
  }
  return nullptr;
}

template <typename Stored, typename Add>
void ForEachPacked(std::string_view bytes, const Add& add) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(Stored)) {
    Stored value;
    std::memcpy(&value, &bytes[at], sizeof(Stored));
    add(value);
  }
}

/// Does nothing unless the blob is packed in this way.
void UnpackAs(const Packing& packing, BlobProto& blob) {
  const UnknownField* values =
      FindForkField(blob, packing.values_field, UnknownField::TYPE_LENGTH_DELIMITED);
  if (values == nullptr || blob.data_size() + blob.double_data_size() > 0) return;
  const UnknownField* code = FindForkField(blob, packing.type_field, UnknownField::TYPE_VARINT);
  if (code == nullptr) {
    throw ConfigError("a blob holds raw bytes, and does not say of which type they are");
  }
  if (code->varint() >= packing.types.size()) {
    throw ConfigError(
        "a blob holds quantised values ({}'s type {}). Only half, float and double load: use the "
        "weights from before quantisation.",
        packing.fork, code->varint());
  }
  const DataType type = packing.types.at(code->varint());
  const std::string_view bytes = values->length_delimited();
  if (std::ssize(bytes) % SizeOf(type) != 0) {
    throw ConfigError("a blob is damaged: {} bytes are no whole number of {} values", bytes.size(),
                      NameOf(type));
  }
  if (type == DataType::kHalf) {
    ForEachPacked<std::uint16_t>(bytes, [&](auto bits) { blob.add_data(FloatOfHalfBits(bits)); });
  } else if (type == DataType::kFloat) {
    ForEachPacked<float>(bytes, [&](float value) { blob.add_data(value); });
  } else {
    ForEachPacked<double>(bytes, [&](double value) { blob.add_double_data(value); });
  }
}

}  // namespace

void UnpackValues(BlobProto& blob) {
  UnpackAs(kOpenCLPacking, blob);
  UnpackAs(kNvidiaPacking, blob);
  blob.DiscardUnknownFields();
}

}  // namespace caffe::io
