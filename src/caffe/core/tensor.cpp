#include "caffe/core/tensor.hpp"

#include <utility>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

/// Kernels index with 32 bits, and some compute an index past the end before they reject it.
constexpr Index kMostDeviceElements = (Index{1} << 31) - (Index{1} << 24);

}  // namespace

Tensor::Tensor(std::shared_ptr<Memory> memory, Index offset, Shape shape, Format format)
    : memory_(std::move(memory)),
      offset_(offset),
      count_(shape.count()),
      shape_(std::move(shape)),
      format_(format) {
  if (offset_ < 0 || count_ > memory_->bytes() / SizeOf(type()) - offset_) {
    throw ConfigError("a tensor of shape {} at offset {} overruns its {} bytes", shape_, offset_,
                      memory_->bytes());
  }
  if (device() != nullptr && offset_ + count_ > kMostDeviceElements) {
    throw DeviceError(
        "a tensor of shape {} is too large for a device: the limit is {} elements. "
        "Try a smaller batch.",
        shape_, kMostDeviceElements);
  }
}

Tensor Tensor::Reshaped(Shape shape, Layout layout) const {
  RequireDense();
  if (shape.count() != count_) {
    throw ConfigError("cannot view a tensor of shape {} as {}", shape_, shape);
  }
  return {memory_, offset_, std::move(shape), {layout, type()}};
}

Tensor Tensor::Over(std::shared_ptr<Memory> memory) const {
  Tensor view = *this;
  view.memory_ = std::move(memory);
  return view;
}

Tensor Tensor::Slice(Index first, Index size) const {
  RequireDense();
  if (shape_.rank() == 0 || first < 0 || size < 0 || first + size > shape_[0]) {
    throw ConfigError("a tensor of shape {} has no entries [{}, {})", shape_, first, first + size);
  }
  Shape shape = shape_;
  shape[0] = size;
  return {memory_, offset_ + first * shape_.count(1), std::move(shape), format_};
}

Tensor Tensor::Channels(Index first, Index size) const {
  if (layout() != Layout::kChannelsLast || shape_.rank() < 2 || first < 0 || size < 0 ||
      first + size > shape_[1]) {
    throw ConfigError("this tensor of shape {} has no run of channels [{}, {})", shape_, first,
                      first + size);
  }
  Tensor range = *this;
  range.shape_[1] = size;
  range.count_ = range.shape_.count();
  range.offset_ += first;
  range.gap_ += shape_[1] - size;
  return range;
}

void Tensor::RequireDense() const {
  if (!is_dense()) throw ConfigError("an op that needs a dense tensor was given a run of channels");
}

void* Tensor::HostAddress(DataType expected) const {
  if (memory_ == nullptr) return nullptr;
  if (device() != nullptr) {
    throw ConfigError(
        "host code was given a device's memory. After changing the mode, run forward again before "
        "backward.");
  }
  if (expected != type()) {
    throw ConfigError("a tensor of {} was read as {}", NameOf(type()), NameOf(expected));
  }
  return static_cast<std::byte*>(memory_->handle()) + offset_ * SizeOf(type());
}

Index VectorWidth(Index extent, std::initializer_list<In> tensors) {
  Index bits = extent | 16 / SizeOf(tensors.begin()->tensor.type());
  for (const In& operand : tensors) bits |= operand.tensor.offset() | operand.tensor.gap();
  return bits & -bits;
}

}  // namespace caffe
