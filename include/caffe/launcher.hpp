// Lets a layer's Forward_device and Backward_device launch OpenCL kernels of its own.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "caffe/blob.hpp"

namespace caffe {

class Context;

/// OpenCL C 1.2, in which `real` is the layer's Dtype and `index_t` is int. For a file NAME.cl,
/// `caffe_add_plugin` makes one called NAME_cl, in "NAME.cl.hpp".
struct KernelSource {
  /// What errors call it.
  const char* file;
  const char* text;
};

/// One argument of a launch, and what the kernel declares for it.
class KernelArgument {
 public:
  /// `index_t`
  KernelArgument(int value)  // NOLINT(google-explicit-constructor)
      : kind_(kIndex), number_(value) {}
  /// `real`
  KernelArgument(double value)  // NOLINT(google-explicit-constructor)
      : kind_(kReal), number_(value) {}

  /// `global const real* x, index_t x_offset`: the elements are x[x_offset + i], in row-major
  /// order. Those of a Blob<int> are `int`.
  static KernelArgument ReadData(const BlobBase& blob) { return {kRead, blob, false}; }
  static KernelArgument ReadDiff(const BlobBase& blob) { return {kRead, blob, true}; }
  /// The same without `const`, for a kernel that writes every element and reads none.
  static KernelArgument WriteData(BlobBase& blob) { return {kWrite, blob, false}; }
  static KernelArgument WriteDiff(BlobBase& blob) { return {kWrite, blob, true}; }
  /// The same, for one that also reads, as when it adds to a parameter's diff.
  static KernelArgument ModifyData(BlobBase& blob) { return {kModify, blob, false}; }
  static KernelArgument ModifyDiff(BlobBase& blob) { return {kModify, blob, true}; }

  /// `global int* faults, int site`. After `report_fault(faults, site, value)`, the host's next
  /// read throws an Error with the layer's name and `message`, in which "{}" stands for the value.
  static KernelArgument Fault(std::string message) { return KernelArgument(std::move(message)); }

 private:
  friend class Launcher;
  enum Kind { kIndex, kReal, kRead, kWrite, kModify, kFault };

  KernelArgument(Kind kind, const BlobBase& blob, bool is_diff)
      : kind_(kind), blob_(&blob), is_diff_(is_diff) {}
  explicit KernelArgument(std::string message) : kind_(kFault), message_(std::move(message)) {}

  Kind kind_;
  double number_ = 0;
  const BlobBase* blob_ = nullptr;
  bool is_diff_ = false;
  std::string message_;
};

/// Enqueues kernels on the net's device, in order with all its other work, and never waits for
/// them. A source is built on its first launch and cached as the library's own are. These throw
/// Error, with the compiler's log if the source does not build.
class Launcher {
 public:
  using ArgumentList = std::initializer_list<KernelArgument>;

  /// Internal: not part of the API.
  explicit Launcher(const Context& ctx) : ctx_(ctx) {}

  /// Runs at least `count` work-items, in groups that suit the device. The kernel must ignore those
  /// from `get_global_id(0) == count` on.
  void Run(const KernelSource& source, const std::string& kernel, int count,
           ArgumentList arguments) {
    RunGroups(source, kernel, count, 0, arguments);
  }
  /// Runs `groups` work-groups of `size` items. Every device allows 64.
  void RunGroups(const KernelSource& source, const std::string& kernel, int groups, int size,
                 ArgumentList arguments);

 private:
  const Context& ctx_;
};

}  // namespace caffe
