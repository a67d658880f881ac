#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "caffe/core/tensor.hpp"
#include "caffe/engine.hpp"
#include "caffe/precision.hpp"
#include "caffe/runtime/device.hpp"
#include "caffe/runtime/kernel.hpp"

namespace caffe {

/// A mistake that only the data can show, such as a label out of range. Host code calls `Raise`;
/// a kernel takes it as an argument and calls `report_fault`, and the next host read throws.
class Fault {
 public:
  Fault(Device* device, std::string scope, std::string message)
      : device_(device), scope_(std::move(scope)), message_(std::move(message)) {}

  [[noreturn]] void Raise(double value) const;
  void Bind(Arguments& arguments) const;

 private:
  Device* device_;
  std::string scope_;
  std::string message_;
};

/// What an op chose to run, for `caffe time` and for tests.
struct WorkNote {
  std::string scope;
  std::string algorithm;
  double flops;
};

/// Where and how ops run. A cheap value that one thread uses at a time.
class Context {
 public:
  /// A null device means the host. `real_type` is the net's Dtype.
  Context(Device* device, DataType real_type, Precision precision = Precision::kFp32);

  /// The plain reference, which every other path is tested against.
  static Context Host(DataType real_type) { return {nullptr, real_type}; }
  /// The mode, device, precision and engine that the calling thread has set through `Caffe`.
  static Context Current(DataType real_type);

  bool on_host() const { return device_ == nullptr; }
  /// Whether ops run their references, and every tensor is row-major.
  bool on_plain_host() const { return on_host() && !fast_host; }
  Device* device() const { return device_; }
  const DeviceInfo& device_info() const { return device_->info(); }

  /// float or double: what the host sees, and what losses, statistics and parameters are kept in.
  DataType real_type() const { return real_type_; }
  /// kFp32 for double whatever was asked for, and on the host but for kBf16 with AMX.
  Precision precision() const { return precision_; }
  Context WithPrecision(Precision precision) const;
  /// What convolutions and inner products store their results as.
  DataType activation_type() const;

  /// Scratch memory, or state for a backward pass. Undefined contents; row-major on the plain host.
  Tensor Allocate(const Shape& shape, Format format) const;
  Tensor Allocate(const Shape& shape, DataType type) const {
    return Allocate(shape, RowMajor(type));
  }
  Tensor AllocateLike(const Tensor& model) const { return Allocate(model.shape(), model.format()); }

  /// Enqueues a kernel, and does not wait for it.
  template <typename... Parameters>
  void Launch(const Kernel<Parameters...>& kernel, const Specialization& specialization,
              const Grid& grid, const std::type_identity_t<Parameters>&... values) const {
    Arguments arguments(specialization.type());
    (Bind(arguments, values), ...);
    Enqueue(kernel, specialization, grid, arguments);
  }

  /// `message` has one "{}", for the offending value: "label {} is not in [0, 10)".
  Fault DeclareFault(std::string message) const {
    return {device_, std::string(scope), std::move(message)};
  }

  /// Records the algorithm that an op chose, if anybody is listening.
  void Note(std::string_view algorithm, double flops = 0) const {
    if (notes != nullptr) notes->push_back({std::string(scope), std::string(algorithm), flops});
  }

  /// Unless kDefault, overrides the engine of every convolution.
  Engine engine = Engine::kDefault;
  /// For float on the host: tensors come in the layout asked for and from a pool, as on a device,
  /// and ops take the fast host instead of the plain reference.
  bool fast_host = false;
  /// The running layer's name, for traces and faults. Its owner outlives the call.
  std::string_view scope;
  /// False when no backward pass will follow this forward pass, so nothing need be kept for one.
  bool backward_follows = true;
  /// Where Note records, if anywhere.
  std::vector<WorkNote>* notes = nullptr;

 private:
  static void Bind(Arguments& arguments, Index value) { arguments.AddIndex(value); }
  template <typename T>
  static void Bind(Arguments& arguments, const T& value) {
    value.Bind(arguments);
  }

  void Enqueue(const KernelName& kernel, const Specialization& specialization, const Grid& grid,
               const Arguments& arguments) const;

  Device* device_;
  DataType real_type_;
  Precision precision_;
};

}  // namespace caffe
