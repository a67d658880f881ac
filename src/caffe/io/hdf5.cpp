// The parts of Hdf5Group that do not call the HDF5 library; hdf5_library.cpp has the others.
#include "caffe/io/hdf5.hpp"

#include <sys/stat.h>

#include <climits>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/io/file_contents.hpp"

namespace caffe::io {
namespace {

int CountForBlob(const std::string& name, const Shape& shape) {
  if (shape.count() > INT_MAX) {
    throw FileError(R"(the HDF5 dataset "{}" ({}) has 2^31 elements or more)", name, shape);
  }
  return static_cast<int>(shape.count());
}

}  // namespace

void Hdf5Group::ReadTensor(const std::string& name, const Tensor& values) const {
  WithRealType(values.type(), [&]<typename T>(T) {
    Read(name, std::is_same_v<T, double> ? Element::kDouble : Element::kFloat, values.count(),
         values.host<T>().data());
  });
}

BlobProto Hdf5Group::ReadBlob(const std::string& name) const {
  const Shape shape = ShapeOf(name);
  const int count = CountForBlob(name, shape);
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

std::vector<std::uint64_t> Hdf5Group::ReadCounters(const std::string& name) const {
  const int count = CountForBlob(name, ShapeOf(name));
  std::vector<std::uint64_t> values(count);
  Read(name, Element::kUint64, count, values.data());
  return values;
}

void Hdf5Group::WriteCounters(const std::string& name, std::span<const std::uint64_t> values) {
  const auto count = static_cast<Index>(values.size());
  Write(name, {count}, Element::kUint64, count, values.data());
}

bool IsHdf5File(const std::string& path) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1A\n";
  // Looking into a pipe would take its first bytes from the reader that follows.
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) return false;
  return ReadFileStart(path, kSignature.size()) == kSignature;
}

}  // namespace caffe::io
