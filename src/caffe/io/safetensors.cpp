#include "caffe/io/safetensors.hpp"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <utility>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/half_bits.hpp"

namespace caffe::io {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

static_assert(std::endian::native == std::endian::little, "as the format is");
using HeaderLength = std::uint64_t;

const Value& HeaderField(const Value& entry, const std::string& name) {
  const auto& fields = entry.struct_value().fields();
  const auto found = fields.find(name);
  if (found == fields.end()) throw FileError(R"(has no "{}")", name);
  return found->second;
}

Shape HeaderSizes(const Value& entry, const std::string& name) {
  const Value& list = HeaderField(entry, name);
  const auto is_size = [](const Value& item) {
    const double number = item.number_value();
    return item.kind_case() == Value::kNumberValue && number >= 0 && number <= kMaxFileBytes &&
           number == std::floor(number);
  };
  if (!list.has_list_value() || !std::ranges::all_of(list.list_value().values(), is_size)) {
    throw FileError(R"(its "{}" is not a list of sizes)", name);
  }
  Shape sizes;
  for (const Value& item : list.list_value().values()) {
    sizes.push_back(static_cast<Index>(item.number_value()));
  }
  return sizes;
}

/// Takes the bytes that `entry` names from `payload`, and passes each element through `convert`.
template <typename Stored, typename Convert>
BlobProto DecodeTensor(const Value& entry, std::string_view payload, const Convert& convert) {
  const Shape shape = HeaderSizes(entry, "shape");
  const Shape range = HeaderSizes(entry, "data_offsets");
  if (range.rank() != 2 || range[0] > range[1] || range[1] > std::ssize(payload)) {
    throw FileError("lies outside the file, which is truncated or damaged");
  }
  const Index bytes = range[1] - range[0];
  if (shape.Append({sizeof(Stored)}).count() != bytes) {
    throw FileError("is {}, but has {} bytes", shape, bytes);
  }
  BlobProto blob;
  blob.mutable_shape()->mutable_dim()->Add(shape.begin(), shape.end());
  blob.mutable_data()->Resize(static_cast<int>(shape.count()), 0);
  const char* source = payload.data() + range[0];
  for (float& value : *blob.mutable_data()) {
    Stored stored{};
    std::memcpy(&stored, std::exchange(source, source + sizeof(Stored)), sizeof(Stored));
    value = static_cast<float>(convert(stored));
  }
  return blob;
}

void AddTensor(const std::string& name, const Value& entry, std::string_view payload,
               NamedTensors& tensors) {
  const std::string_view type = HeaderField(entry, "dtype").string_value();
  if (type == "F64") {
    tensors[name] = DecodeTensor<double>(entry, payload, std::identity());
  } else if (type == "F32") {
    tensors[name] = DecodeTensor<float>(entry, payload, std::identity());
  } else if (type == "F16") {
    tensors[name] = DecodeTensor<std::uint16_t>(entry, payload, FloatOfHalfBits);
  } else if (type == "BF16") {
    tensors[name] = DecodeTensor<std::uint16_t>(entry, payload, FloatOfBFloat16Bits);
  }
}

void SetHeaderSizes(const Shape& sizes, Value& list) {
  auto& items = *list.mutable_list_value();
  for (const Index size : sizes) items.add_values()->set_number_value(static_cast<double>(size));
}

/// Padded so that the payload is aligned.
std::string HeaderOf(const NamedTensors& tensors, const std::string& path) {
  Struct header;
  Index offset = 0;
  for (const auto& [name, blob] : tensors) {
    auto& entry = *(*header.mutable_fields())[name].mutable_struct_value()->mutable_fields();
    const Index end = offset + blob.data_size() * Index{sizeof(float)};
    entry["dtype"].set_string_value("F32");
    SetHeaderSizes({blob.shape().dim().begin(), blob.shape().dim().end()}, entry["shape"]);
    SetHeaderSizes({offset, end}, entry["data_offsets"]);
    offset = end;
  }
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(header, &json);
  if (!status.ok()) throw FileError("{}: cannot write its header: {}", path, status.ToString());
  json.resize(RoundUp(std::ssize(json), sizeof(HeaderLength)), ' ');
  return json;
}

}  // namespace

NamedTensors ReadSafetensors(const std::string& path) {
  const std::string contents = ReadFile(path);
  HeaderLength length = 0;
  Struct header;
  std::memcpy(&length, contents.data(), std::min(sizeof(length), contents.size()));
  if (contents.size() < sizeof(length) || length > contents.size() - sizeof(length) ||
      !google::protobuf::util::JsonStringToMessage(contents.substr(sizeof(length), length), &header)
           .ok()) {
    RejectImpostor(path, contents);
    throw FileError("{}: is truncated or damaged, or is not a safetensors file", path);
  }
  const std::string_view payload = std::string_view(contents).substr(sizeof(length) + length);
  NamedTensors tensors;
  for (const auto& field : header.fields()) {
    if (field.first == "__metadata__") continue;
    WithContext(fmt::format(R"({}: tensor "{}")", path, field.first),
                [&] { AddTensor(field.first, field.second, payload, tensors); });
  }
  return tensors;
}

void WriteSafetensors(const NamedTensors& tensors, const std::string& path) {
  const std::string header = HeaderOf(tensors, path);
  const HeaderLength length = header.size();
  std::string contents(reinterpret_cast<const char*>(&length), sizeof(length));
  contents += header;
  for (const auto& [name, blob] : tensors) {
    const std::span values(blob.data().data(), blob.data_size());
    contents.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }
  WriteFile(path, contents);
}

}  // namespace caffe::io
