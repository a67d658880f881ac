#pragma once

#include <memory>
#include <string>
#include <vector>

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"
#include "caffe/syncedmem.hpp"

constexpr int kMaxBlobAxes = 32;

namespace caffe {

class Variable;
template <typename Dtype>
class Blob;

/// The members of a Blob that do not depend on its element type. The class's own name is internal.
class BlobBase {
 public:
  BlobBase(const BlobBase&) = delete;
  BlobBase& operator=(const BlobBase&) = delete;
  virtual ~BlobBase();

  /// Keeps the memory and its values unless the count exceeds any so far; then values are zero.
  void Reshape(const std::vector<int>& shape);
  void Reshape(const BlobShape& shape);
  void Reshape(int num, int channels, int height, int width);
  void ReshapeLike(const BlobBase& other) { Reshape(other.shape()); }

  const std::vector<int>& shape() const;
  /// A negative axis counts from the end.
  int shape(int axis) const { return shape()[CanonicalAxisIndex(axis)]; }
  int num_axes() const { return static_cast<int>(shape().size()); }
  const int* gpu_shape() const { return shape().data(); }
  int CanonicalAxisIndex(int axis) const;
  /// "2 3 4 (24)".
  std::string shape_string() const;

  int count() const;
  int count(int start_axis, int end_axis) const;
  int count(int start_axis) const { return count(start_axis, num_axes()); }

  /// The extents of a blob of at most four axes; missing axes are 1.
  int LegacyShape(int axis) const;
  int num() const { return LegacyShape(0); }
  int channels() const { return LegacyShape(1); }
  int height() const { return LegacyShape(2); }
  int width() const { return LegacyShape(3); }

  /// The row-major position of an element; missing indices are 0. Throws Error if out of range.
  int offset(int n, int c = 0, int h = 0, int w = 0) const;
  int offset(const std::vector<int>& indices) const;

  bool ShapeEquals(const BlobProto& other) const;
  /// Without `reshape`, throws Error unless `proto` has this shape.
  void FromProto(const BlobProto& proto, bool reshape = true);
  void ToProto(BlobProto* proto, bool write_diff = false) const;

  /// The memory of the values and of their gradient. Not for several threads at once.
  const shared_ptr<SyncedMemory>& data() const;
  const shared_ptr<SyncedMemory>& diff() const;

  /// Internal: not part of the API.
  Variable& variable() const { return *variable_; }

 private:
  template <typename Dtype>
  friend class Blob;

  enum class Element { kFloat, kDouble, kInteger };
  explicit BlobBase(Element element);

  std::unique_ptr<Variable> variable_;
  mutable shared_ptr<SyncedMemory> data_memory_;
  mutable shared_ptr<SyncedMemory> diff_memory_;
};

/// An N-dimensional array of values ("data") and their gradient ("diff").
///
/// The host always sees row-major Dtype, wherever and however a device holds the values. A pointer
/// stays valid until the blob grows, but shows a device's results only after the accessor is called
/// again. Reading from several threads is safe; writing is not. Dtype is float, double, int or
/// unsigned int.
template <typename Dtype>
class Blob : public BlobBase {
 public:
  Blob();
  explicit Blob(const std::vector<int>& shape) : Blob() { Reshape(shape); }
  explicit Blob(int num, int channels, int height, int width) : Blob() {
    Reshape(num, channels, height, width);
  }

  const Dtype* cpu_data() const;
  const Dtype* cpu_diff() const;
  Dtype* mutable_cpu_data();
  Dtype* mutable_cpu_diff();
  /// Uses count() elements of the caller's memory, which must outlive that use, as the data.
  void set_cpu_data(Dtype* data);

  /// Host pointers too, so that code which picks an accessor by `Caffe::mode()` and passes the
  /// result to `caffe_copy` works. OpenCL buffers have no addresses.
  const Dtype* gpu_data() const { return cpu_data(); }
  const Dtype* gpu_diff() const { return cpu_diff(); }
  Dtype* mutable_gpu_data() { return mutable_cpu_data(); }
  Dtype* mutable_gpu_diff() { return mutable_cpu_diff(); }
  void set_gpu_data(Dtype* data) { set_cpu_data(data); }

  Dtype data_at(int n, int c, int h, int w) const { return cpu_data()[offset(n, c, h, w)]; }
  Dtype diff_at(int n, int c, int h, int w) const { return cpu_diff()[offset(n, c, h, w)]; }
  Dtype data_at(const std::vector<int>& index) const { return cpu_data()[offset(index)]; }
  Dtype diff_at(const std::vector<int>& index) const { return cpu_diff()[offset(index)]; }

  /// Copies the data, or with `copy_diff` the diff instead. Without `reshape`, shapes must agree.
  void CopyFrom(const Blob& source, bool copy_diff = false, bool reshape = false);
  /// Uses the memory of a blob of the same count from now on.
  void ShareData(const Blob& other);
  void ShareDiff(const Blob& other);

  /// data -= diff. This and the functions below work on the host.
  void Update();
  Dtype asum_data() const;
  Dtype asum_diff() const;
  Dtype sumsq_data() const;
  Dtype sumsq_diff() const;
  void scale_data(Dtype factor);
  void scale_diff(Dtype factor);
};

}  // namespace caffe
