// The safetensors format: the length of a JSON header, that header, and the tensors' bytes.
// All functions throw FileError, naming the file.
#pragma once

#include <fstream>
#include <map>
#include <string>
#include <string_view>

#include "caffe/base/shape.hpp"
#include "caffe/io/description.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

using NamedTensors = std::map<std::string, BlobProto>;

inline bool IsSafetensorsPath(std::string_view path) { return path.ends_with(".safetensors"); }

/// A file of any size, whose tensors are read one at a time. For one thread at a time.
class SafetensorsReader {
 public:
  struct Entry {
    std::string type;
    Shape shape;
    /// Where its bytes lie in the file.
    Index offset = 0;
    Index bytes = 0;
  };

  /// Reads and checks the header.
  explicit SafetensorsReader(const std::string& path);

  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }
  /// One of the entries. Throws ConfigError, which does not name the file, unless its type is F64,
  /// F32, F16 or BF16 and it fits in a blob.
  BlobProto Read(const std::string& name);

 private:
  std::string ReadBytes(Index offset, Index count);

  std::string path_;
  std::ifstream file_;
  std::map<std::string, Entry> entries_;
  Metadata metadata_;
};

/// Writes each `data` as F32. The file appears whole and durably, or not at all.
void WriteSafetensors(const NamedTensors& tensors, const Metadata& metadata,
                      const std::string& path);

}  // namespace caffe::io
