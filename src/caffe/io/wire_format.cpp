#include "caffe/io/wire_format.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"

namespace caffe::io {
namespace {

enum class WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

/// Reads what follows a tag as far as the field's payload, and gives the payload's size.
bool ReadPayloadSize(google::protobuf::io::CodedInputStream& input, WireType type,
                     std::uint64_t& size) {
  size = type == WireType::kFixed64 ? 8 : type == WireType::kFixed32 ? 4 : 0;
  if (type == WireType::kDelimited) return input.ReadVarint64(&size);
  std::uint64_t ignored = 0;
  return type == WireType::kVarint ? input.ReadVarint64(&ignored) : size > 0;
}

bool LooksLikeText(std::string_view contents) {
  const std::string_view start = contents.substr(0, 1024);
  return std::none_of(start.begin(), start.end(), [](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\r' && c != '\t';
  });
}

}  // namespace

void ForEachField(std::string_view message,
                  const std::function<void(int number, std::string_view bytes)>& visit) {
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const std::uint8_t*>(message.data()), static_cast<int>(message.size()));
  while (!input.ExpectAtEnd()) {
    const std::uint32_t tag = input.ReadTag();
    const auto number = static_cast<int>(tag >> 3);
    const auto type = static_cast<WireType>(tag & 7);
    std::uint64_t size = 0;
    if (number == 0 || !ReadPayloadSize(input, type, size)) {
      throw FileError("is damaged, or is not a binary file of Caffe's");
    }
    const std::string_view rest = message.substr(input.CurrentPosition());
    if (size > rest.size()) {
      throw FileError("is truncated or damaged: it ends {} bytes into a field of {} bytes",
                      rest.size(), size);
    }
    if (type == WireType::kDelimited) visit(number, rest.substr(0, size));
    std::ignore = input.Skip(static_cast<int>(size));  // It fits, as checked above.
  }
}

std::string ReadMessageFile(const std::string& path) {
  std::string contents = ReadFile(path);
  RejectImpostor(path, contents);
  try {
    ForEachField(contents, [](int /*number*/, std::string_view /*bytes*/) {});
  } catch (FileError& error) {
    if (LooksLikeText(contents)) throw FileError("{}: is text, not a binary file of Caffe's", path);
    error.AddContext(path);
    throw;
  }
  return contents;
}

}  // namespace caffe::io
