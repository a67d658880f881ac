#include "caffe/io/safetensors.hpp"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/half_bits.hpp"

namespace caffe::io {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

static_assert(std::endian::native == std::endian::little, "as the format is");
using HeaderLength = std::uint64_t;
/// The format's own limit.
constexpr HeaderLength kMaxHeaderBytes = 100'000'000;
/// Up to here a JSON number, which is a double, holds every whole number.
constexpr double kMaxHeaderSize = 0x1p53;
constexpr const char* kMetadataEntry = "__metadata__";

struct ElementType {
  std::string_view name;
  Index bytes;
  void (*decode)(const char* source, std::span<float> values);
};

template <typename Stored, float (*kConvert)(Stored)>
constexpr ElementType ElementTypeOf(std::string_view name) {
  return {name, sizeof(Stored), [](const char* source, std::span<float> values) {
            for (float& value : values) {
              Stored stored{};
              std::memcpy(&stored, source, sizeof(Stored));
              source += sizeof(Stored);
              value = kConvert(stored);
            }
          }};
}

template <typename Real>
float FloatOfReal(Real value) {
  return static_cast<float>(value);
}

/// Null for one that does not load.
const ElementType* FindElementType(std::string_view name) {
  static constexpr std::array kTypes = {ElementTypeOf<double, FloatOfReal<double>>("F64"),
                                        ElementTypeOf<float, FloatOfReal<float>>("F32"),
                                        ElementTypeOf<std::uint16_t, FloatOfHalfBits>("F16"),
                                        ElementTypeOf<std::uint16_t, FloatOfBFloat16Bits>("BF16")};
  const auto* const found = std::ranges::find(kTypes, name, &ElementType::name);
  return found == kTypes.end() ? nullptr : found;
}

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
    return item.kind_case() == Value::kNumberValue && number >= 0 && number <= kMaxHeaderSize &&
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

/// The tensors' bytes lie in the file from `payload` to `end`.
SafetensorsReader::Entry ParseHeaderEntry(const Value& entry, Index payload, Index end) {
  const std::string type(HeaderField(entry, "dtype").string_value());
  const Shape shape = HeaderSizes(entry, "shape");
  const Shape range = HeaderSizes(entry, "data_offsets");
  if (range.rank() != 2 || range[0] > range[1] || payload + range[1] > end) {
    throw FileError("lies outside the file, which is truncated or damaged");
  }
  const Index bytes = range[1] - range[0];
  const ElementType* const element = FindElementType(type);
  if (element != nullptr && shape.Append({element->bytes}).count() != bytes) {
    throw FileError("is {}, but has {} bytes", shape, bytes);
  }
  return {type, shape, payload + range[0], bytes};
}

void SetHeaderSizes(const Shape& sizes, Value& list) {
  auto& items = *list.mutable_list_value();
  for (const Index size : sizes) items.add_values()->set_number_value(static_cast<double>(size));
}

/// Padded so that the payload is aligned.
std::string HeaderOf(const NamedTensors& tensors, const Metadata& metadata,
                     const std::string& path) {
  Struct header;
  for (const auto& [key, text] : metadata) {
    Struct& entry = *(*header.mutable_fields())[kMetadataEntry].mutable_struct_value();
    (*entry.mutable_fields())[key].set_string_value(text);
  }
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

SafetensorsReader::SafetensorsReader(const std::string& path)
    : path_(path), file_(path, std::ios::binary | std::ios::ate) {
  constexpr size_t kBytesThatTellAnImpostor = 1024;
  const std::string start = ReadFileStart(path, kBytesThatTellAnImpostor);
  const Index size = file_.tellg();
  HeaderLength length = 0;
  std::memcpy(&length, start.data(), std::min(sizeof(length), start.size()));
  const auto payload = static_cast<Index>(sizeof(length) + std::min(length, kMaxHeaderBytes));
  Struct header;
  if (length > kMaxHeaderBytes || payload > size ||
      !google::protobuf::util::JsonStringToMessage(
           ReadBytes(sizeof(length), static_cast<Index>(length)), &header)
           .ok()) {
    RejectImpostor(path, start);
    throw FileError("{}: is truncated or damaged, or is not a safetensors file", path);
  }
  for (const auto& field : header.fields()) {
    if (field.first == kMetadataEntry) {
      for (const auto& item : field.second.struct_value().fields()) {
        metadata_[item.first] = item.second.string_value();
      }
      continue;
    }
    entries_[field.first] = WithContext(fmt::format(R"({}: tensor "{}")", path, field.first), [&] {
      return ParseHeaderEntry(field.second, payload, size);
    });
  }
}

BlobProto SafetensorsReader::Read(const std::string& name) {
  const Entry& entry = entries_.at(name);
  const ElementType* const element = FindElementType(entry.type);
  if (element == nullptr) {
    throw ConfigError(
        R"(tensor "{}" has type {}, and only F64, F32, F16 and BF16 load. Convert it.)", name,
        entry.type);
  }
  const Index count = entry.shape.count();
  if (count > INT_MAX) throw ConfigError(R"(tensor "{}" has 2^31 elements or more)", name);
  BlobProto blob;
  blob.mutable_shape()->mutable_dim()->Add(entry.shape.begin(), entry.shape.end());
  blob.mutable_data()->Resize(static_cast<int>(count), 0);
  element->decode(ReadBytes(entry.offset, entry.bytes).data(),
                  {blob.mutable_data()->mutable_data(), static_cast<size_t>(count)});
  return blob;
}

std::string SafetensorsReader::ReadBytes(Index offset, Index count) {
  std::string bytes(count, '\0');
  if (!file_.seekg(offset).read(bytes.data(), count)) {
    throw FileError("{}: cannot read {} bytes at {}", path_, count, offset);
  }
  return bytes;
}

void WriteSafetensors(const NamedTensors& tensors, const Metadata& metadata,
                      const std::string& path) {
  const std::string header = HeaderOf(tensors, metadata, path);
  const HeaderLength length = header.size();
  std::string contents(reinterpret_cast<const char*>(&length), sizeof(length));
  contents += header;
  size_t size = contents.size();
  for (const auto& [name, blob] : tensors) size += blob.data_size() * sizeof(float);
  contents.reserve(size);
  for (const auto& [name, blob] : tensors) {
    const std::span values(blob.data().data(), blob.data_size());
    contents.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }
  WriteFile(path, contents);
}

}  // namespace caffe::io
