#include "caffe/core/context.hpp"

#include <omp.h>

#include "caffe/base/error.hpp"
#include "caffe/runtime/amx_permission.hpp"
#include "caffe/runtime/host_pool.hpp"
#include "caffe/settings.hpp"

namespace caffe {

void Fault::Raise(double value) const { throw ConfigError("{}", FaultMessage(message_, value)); }

// A kernel's fault is thrown far from the layer, so it carries the layer's name along.
void Fault::Bind(Arguments& arguments) const {
  device_->BindFault(scope_.empty() ? message_ : "layer \"" + scope_ + "\": " + message_,
                     arguments);
}

namespace {

bool ComputesIn(const Device* device, DataType real_type, Precision precision) {
  return real_type == DataType::kFloat &&
         (device != nullptr || (precision == Precision::kBf16 && HasAvx512Bf16()));
}

}  // namespace

Context::Context(Device* device, DataType real_type, Precision precision)
    : device_(device),
      real_type_(real_type),
      precision_(ComputesIn(device, real_type, precision) ? precision : Precision::kFp32) {}

Context Context::Current(DataType real_type) {
  Device* device = Caffe::mode() == Caffe::GPU ? &OpenDevice(Caffe::device()) : nullptr;
  Context ctx(device, real_type, Caffe::precision());
  ctx.engine = Caffe::engine();
  ctx.fast_host = device == nullptr && real_type == DataType::kFloat;
  omp_set_num_threads(Caffe::threads());  // OpenMP keeps the number for each thread apart.
  return ctx;
}

Context Context::WithPrecision(Precision precision) const {
  Context changed = *this;
  changed.precision_ = Context(device_, real_type_, precision).precision_;
  return changed;
}

DataType Context::activation_type() const {
  if (on_host()) return real_type_;
  if (precision_ == Precision::kBf16) return DataType::kBFloat16;
  return precision_ == Precision::kFp16 ? DataType::kHalf : real_type_;
}

Tensor Context::Allocate(const Shape& shape, Format format) const {
  constexpr Index kLargestCount = Index{1} << 48;
  if (shape.count() > kLargestCount) throw ConfigError("no memory can hold a shape of {}", shape);
  const Index bytes = shape.count() * SizeOf(format.type);
  if (on_plain_host()) return {AllocateHost(bytes), 0, shape, RowMajor(format.type)};
  return {on_host() ? HostPool().Allocate(bytes) : device_->Allocate(bytes), 0, shape, format};
}

void Context::Enqueue(const KernelName& kernel, const Specialization& specialization,
                      const Grid& grid, const Arguments& arguments) const {
  if (const auto& replacement = arguments.replacement()) {
    Specialization amended = specialization;
    amended.Replace(replacement->first, replacement->second);
    device_->Launch(kernel, amended, grid, arguments, scope);
  } else {
    device_->Launch(kernel, specialization, grid, arguments, scope);
  }
}

}  // namespace caffe
