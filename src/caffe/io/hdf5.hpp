// HDF5 files. Every function throws FileError, naming the file and the object in it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "caffe/core/tensor.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// A group of an open file, which closes with the last of its groups. Names may hold slashes.
/// Any thread may use any group: calls into the HDF5 library take turns.
class Hdf5Group {
 public:
  /// The root group of a file, for reading.
  static Hdf5Group OpenFile(const std::string& path);
  /// Has `write` fill the root group of a new file, which appears whole and durably, or not at all.
  /// No group may outlive the call.
  static void WriteFile(const std::string& path, const std::function<void(Hdf5Group&)>& write);
  /// Has `write` change a file in place. No group may outlive the call.
  static void UpdateFile(const std::string& path, const std::function<void(Hdf5Group&)>& write);

  bool Has(const std::string& name) const;
  bool IsGroup(const std::string& name) const;
  /// Of the direct members, sorted.
  std::vector<std::string> Names() const;
  Hdf5Group OpenGroup(const std::string& name) const;
  /// Creates the groups on the way too. A group that exists is opened.
  Hdf5Group CreateGroup(const std::string& name);

  Shape ShapeOf(const std::string& name) const;
  /// Converts a numeric dataset into a host tensor of floats or doubles of the same count.
  void ReadTensor(const std::string& name, const Tensor& values) const;
  /// Adds a host tensor's entries along axis 0 to a dataset, which the first call creates.
  void AppendTensor(const std::string& name, const Tensor& values);

  /// A numeric dataset: in `double_data` if it is stored as doubles, else in `data`.
  BlobProto ReadBlob(const std::string& name) const;
  /// Writes the blob's data, or with `diff` its diff instead.
  void WriteBlob(const std::string& name, const BlobProto& blob, bool diff = false);

  int ReadInt(const std::string& name) const;
  void WriteInt(const std::string& name, int value);
  std::string ReadString(const std::string& name) const;
  void WriteString(const std::string& name, const std::string& value);

 private:
  enum class Element { kFloat, kDouble, kInt32 };
  struct State;

  explicit Hdf5Group(std::shared_ptr<State> state) : state_(std::move(state)) {}

  bool HoldsDoubles(const std::string& name) const;
  /// Converts a dataset, which must have `count` elements.
  void Read(const std::string& name, Element element, Index count, void* values) const;
  /// `shape` must have `count` elements.
  void Write(const std::string& name, const Shape& shape, Element element, Index count,
             const void* values);

  std::shared_ptr<State> state_;
};

/// Whether the file starts with HDF5's signature. Works in a build without HDF5 too.
bool IsHdf5File(const std::string& path);

}  // namespace caffe::io
