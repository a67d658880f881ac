// HDF5 files. Every function throws FileError, naming the file and the object in it.
#pragma once

#include <functional>
#include <map>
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
  /// Adds the entries along axis 0 of host tensors to the datasets of their names, which the first
  /// call creates. If the disk has no room or the shapes do not fit, the file is as it was.
  static void AppendRows(const std::string& path, std::map<std::string, Tensor> datasets);

  bool Has(const std::string& name) const;
  bool IsGroup(const std::string& name) const;
  /// Of the direct members, sorted.
  std::vector<std::string> Names() const;
  Hdf5Group OpenGroup(const std::string& name) const;
  /// Creates the groups on the way too. A group that exists is opened.
  Hdf5Group CreateGroup(const std::string& name);

  Shape ShapeOf(const std::string& name) const;
  /// Converts the entries along axis 0 from `first` on, to fill a host tensor of floats or doubles
  /// whose other axes are the dataset's. It keeps the file open.
  using RowReader = std::function<void(Index first, const Tensor& rows)>;
  /// For a numeric dataset with axes. Its rows may be read in any order, whatever is promised here.
  RowReader OpenRows(const std::string& name, bool is_in_order) const;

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
