// The parts of Hdf5Group that do not call the HDF5 library; hdf5_library.cpp has the others.
#include "caffe/io/hdf5.hpp"

#include <sys/stat.h>

#include <climits>
#include <cstdint>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/io/file_contents.hpp"

namespace caffe::io {

BlobProto Hdf5Group::ReadBlob(const std::string& name) const {
  const Shape shape = ShapeOf(name);
  if (shape.count() > INT_MAX) {
    throw FileError(R"(the HDF5 dataset "{}" ({}) has 2^31 elements or more)", name, shape);
  }
  const int count = static_cast<int>(shape.count());
  BlobProto blob;
  blob.mutable_shape()->mutable_dim()->Add(shape.begin(), shape.end());
  if (HoldsDoubles(name)) {
    blob.mutable_double_data()->Resize(count, 0);
    Read(name, Element::kDouble, count, blob.mutable_double_data()->mutable_data());
  } else {
    blob.mutable_data()->Resize(count, 0);
    Read(name, Element::kFloat, count, blob.mutable_data()->mutable_data());
  }
  return blob;
}

void Hdf5Group::WriteBlob(const std::string& name, const BlobProto& blob, bool diff) {
  const auto& doubles = diff ? blob.double_diff() : blob.double_data();
  const auto& floats = diff ? blob.diff() : blob.data();
  if (doubles.empty()) {
    Write(name, caffe::ShapeOf(blob), Element::kFloat, floats.size(), floats.data());
  } else {
    Write(name, caffe::ShapeOf(blob), Element::kDouble, doubles.size(), doubles.data());
  }
}

int Hdf5Group::ReadInt(const std::string& name) const {
  std::int32_t value = 0;
  Read(name, Element::kInt32, 1, &value);
  return value;
}

void Hdf5Group::WriteInt(const std::string& name, int value) {
  Write(name, {1}, Element::kInt32, 1, &value);
}

bool IsHdf5File(const std::string& path) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1A\n";
  // Looking into a pipe would take its first bytes from the reader that follows.
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) return false;
  return ReadFileStart(path, kSignature.size()) == kSignature;
}

}  // namespace caffe::io
