#include "caffe/onnx/model_file.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <vector>

#include "caffe/base/integers.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/half_bits.hpp"

namespace caffe::onnx {
namespace {

namespace fs = std::filesystem;
using StoredType = schema::Tensor;

static_assert(std::endian::native == std::endian::little);

size_t BytesOfElement(int type) {
  if (type == StoredType::BOOL || type == StoredType::UINT8 || type == StoredType::INT8) return 1;
  if (type == StoredType::FLOAT16 || type == StoredType::BFLOAT16) return 2;
  return type == StoredType::INT64 || type == StoredType::DOUBLE ? 8 : 4;
}

/// The values of a tensor that lists them, as raw_data would hold them.
std::string PackedValues(const schema::Tensor& tensor) {
  std::string bytes;
  const auto append = [&](const auto& field) {
    const size_t size = BytesOfElement(tensor.data_type());
    for (const auto& value : field) bytes.append(reinterpret_cast<const char*>(&value), size);
  };
  switch (tensor.data_type()) {
    case StoredType::FLOAT:
      append(tensor.float_data());
      break;
    case StoredType::DOUBLE:
      append(tensor.double_data());
      break;
    case StoredType::INT64:
      append(tensor.int64_data());
      break;
    default:
      append(tensor.int32_data());
  }
  return bytes;
}

template <typename Stored, typename T, typename Convert = std::identity>
void Decode(std::string_view bytes, std::span<T> values, Convert convert = {}) {
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, &bytes[i * sizeof(Stored)], sizeof(Stored));
    values[i] = static_cast<T>(convert(stored));
  }
}

void DecodeReals(int type, std::string_view bytes, std::span<float> values) {
  if (type == StoredType::FLOAT) return Decode<float>(bytes, values);
  if (type == StoredType::DOUBLE) return Decode<double>(bytes, values);
  Decode<std::uint16_t>(
      bytes, values, type == StoredType::FLOAT16 ? io::FloatOfHalfBits : io::FloatOfBFloat16Bits);
}

std::vector<double> DecodeIntegers(int type, std::string_view bytes) {
  std::vector<double> values(bytes.size() / BytesOfElement(type));
  if (type == StoredType::INT64) Decode<std::int64_t>(bytes, std::span(values));
  if (type == StoredType::INT32) Decode<std::int32_t>(bytes, std::span(values));
  if (type == StoredType::UINT8) Decode<std::uint8_t>(bytes, std::span(values));
  if (type == StoredType::INT8) Decode<std::int8_t>(bytes, std::span(values));
  if (type == StoredType::BOOL) {
    Decode<std::uint8_t>(bytes, std::span(values), [](std::uint8_t byte) { return byte != 0; });
  }
  return values;
}

bool LiesWithin(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

size_t ParseByteCount(const std::string& text) {
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw FileError("\"{:.40}\" is not a number of bytes", text);
  }
  return count;
}

}  // namespace

ElementType ElementTypeOf(Index onnx_type) {
  switch (onnx_type) {
    case StoredType::FLOAT:
    case StoredType::DOUBLE:
    case StoredType::FLOAT16:
    case StoredType::BFLOAT16:
      return ElementType::kReal;
    case StoredType::BOOL:
      return ElementType::kBool;
    case StoredType::UINT8:
      return ElementType::kUint8;
    case StoredType::INT32:
      return ElementType::kInt32;
    case StoredType::INT64:
      return ElementType::kInt64;
    default:
      break;
  }
  const bool has_name = onnx_type >= 0 && onnx_type <= StoredType::Type_MAX;
  throw Unsupported("no blob holds the type {}",
                    has_name ? StoredType::Type_Name(static_cast<StoredType::Type>(onnx_type))
                             : fmt::format("number {}", onnx_type));
}

ModelFile::ModelFile(const std::string& path) : path_(path) {
  const std::string bytes = io::ReadFile(path);
  io::RejectImpostor(path, bytes);
  if (!model_.ParseFromString(bytes) || model_.graph().output().empty()) {
    throw FileError("{}: is damaged, or is not an ONNX model", path);
  }
}

std::shared_ptr<Blob<float>> ModelFile::ValuesOf(const schema::Tensor& tensor) {
  if (const auto found = values_.find(&tensor); found != values_.end()) return found->second;
  auto blob = std::make_shared<Blob<float>>();
  Variable& values = blob->variable();
  // Only quantized models store signed bytes, which their operators take as int32.
  const bool is_int8 = tensor.data_type() == StoredType::INT8;
  values.Declare(is_int8 ? ElementType::kInt32 : ElementTypeOf(tensor.data_type()), true);
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  WithContext(fmt::format("tensor \"{}\"", tensor.name()), [&] { Variable::CheckShape(shape); });
  const size_t size = shape.count() * BytesOfElement(tensor.data_type());
  const bool is_aside = tensor.data_location() == 1;
  const std::string gathered = is_aside ? ReadSideFile(tensor, size) : PackedValues(tensor);
  const std::string& bytes = is_aside || !tensor.has_raw_data() ? gathered : tensor.raw_data();
  if (bytes.size() != size) {
    throw FileError("tensor \"{}\" is damaged: it has {} bytes, and its shape {} needs {}",
                    tensor.name(), bytes.size(), shape, size);
  }
  values.Reshape(shape);
  if (values.element_type() == ElementType::kReal) {
    DecodeReals(tensor.data_type(), bytes, values.data().WriteHost().host<float>());
  } else {
    values.data().WriteExact(DecodeIntegers(tensor.data_type(), bytes));
  }
  return values_[&tensor] = blob;
}

std::string ModelFile::ReadSideFile(const schema::Tensor& tensor, size_t bytes) const {
  std::map<std::string, std::string> place = {{"offset", "0"}, {"length", std::to_string(bytes)}};
  for (const schema::Entry& entry : tensor.external_data()) place[entry.key()] = entry.value();
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(path_).parent_path(), error);
  const fs::path file = fs::weakly_canonical(folder / place["location"], error);
  // A model hub's cache has links to both files, which lie side by side elsewhere.
  const bool is_beside_model =
      LiesWithin(file, folder) ||
      (LiesWithin((folder / place["location"]).lexically_normal(), folder) &&
       file.parent_path() == fs::canonical(path_, error).parent_path());
  if (!is_beside_model) {
    throw FileError(R"(tensor "{}" is said to be in "{}", which is outside the model's folder)",
                    tensor.name(), place["location"]);
  }
  const size_t size = fs::file_size(file, error);
  if (error) {
    throw FileError("its weights are in {}, which cannot be read: {}. Keep the two files together",
                    file.string(), error.message());
  }
  const size_t offset = ParseByteCount(place["offset"]);
  const bool is_there =
      ParseByteCount(place["length"]) == bytes && offset <= size && bytes <= size - offset;
  std::string contents(is_there ? bytes : 0, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(static_cast<std::streamoff>(offset));
  if (!is_there || !stream.read(contents.data(), std::ssize(contents))) {
    throw FileError("{} does not hold tensor \"{}\". Is it cut short, or another model's?",
                    file.string(), tensor.name());
  }
  return contents;
}

}  // namespace caffe::onnx
