#pragma once

#include <initializer_list>
#include <memory>
#include <span>

#include "caffe/base/data_type.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/runtime/kernel.hpp"
#include "caffe/runtime/memory.hpp"

namespace caffe {

enum class Layout {
  kRowMajor,      ///< NCHW. The only layout of the plain host.
  kChannelsLast,  ///< Axis 1 moved innermost: NHWC images, KRSC filters, and N-d alike.
};

/// How an array lies in memory.
struct Format {
  Layout layout;
  DataType type;

  bool operator==(const Format&) const = default;
};

constexpr Format RowMajor(DataType type) { return {Layout::kRowMajor, type}; }
constexpr Format ChannelsLast(DataType type) { return {Layout::kChannelsLast, type}; }

/// An array in one place and one format: what ops read and write. Copies share the memory and
/// keep it alive. The shape is always the logical one, whatever the layout.
class Tensor {
 public:
  /// No tensor, for an optional operand. Kernels receive a null pointer.
  Tensor() = default;
  Tensor(std::shared_ptr<Memory> memory, Index offset, Shape shape, Format format);

  explicit operator bool() const { return memory_ != nullptr; }

  const Shape& shape() const { return shape_; }
  Index count() const { return count_; }
  Index bytes() const { return count_ * SizeOf(type()); }
  Format format() const { return format_; }
  DataType type() const { return format_.type; }
  Layout layout() const { return format_.layout; }
  /// Null on the host.
  Device* device() const { return memory_ ? memory_->device() : nullptr; }
  const std::shared_ptr<Memory>& memory() const { return memory_; }
  /// Of the first element within memory(), in elements.
  Index offset() const { return offset_; }

  /// The elements of a host tensor; empty for no tensor. Throws if T is not their type.
  template <typename T>
  std::span<T> host() const {
    return {static_cast<T*>(HostAddress(DataTypeOf<T>())), static_cast<size_t>(count_)};
  }

  /// The same memory under another shape of the same count. No element moves.
  Tensor Reshaped(Shape shape, Layout layout = Layout::kRowMajor) const;
  /// The same view of other memory, which is no smaller.
  Tensor Over(std::shared_ptr<Memory> memory) const;
  /// The same, counted among the holders of its memory (Memory::Hold).
  Tensor Held() const { return memory_ ? Over(memory_->Hold()) : *this; }
  /// Entries [first, first + size) of axis 0.
  Tensor Slice(Index first, Index size) const;

  /// Channels [first, first + size) of a channels-last tensor. Unless that is all of
  /// them, the result is not dense: only ops that say so take it, and the others throw.
  Tensor Channels(Index first, Index size) const;
  bool is_dense() const { return gap_ == 0; }
  /// The elements between one pixel's last channel and the next pixel's first.
  Index gap() const { return gap_; }
  void RequireDense() const;

 private:
  void* HostAddress(DataType expected) const;

  std::shared_ptr<Memory> memory_;
  Index offset_ = 0;
  Index count_ = 0;
  Index gap_ = 0;
  Shape shape_;
  Format format_ = RowMajor(DataType::kFloat);
};

/// Where a sum goes. An op adds to `tensor` if `add` is set, and otherwise overwrites it without
/// reading it, so that a cleared gradient costs no pass over memory.
struct Destination {
  Tensor tensor;
  bool add = false;

  explicit operator bool() const { return static_cast<bool>(tensor); }
};

/// A tensor as a kernel argument: its buffer, then its offset in elements.
template <bool kWritable>
struct TensorArgument {
  TensorArgument(const Tensor& tensor) : tensor(tensor) {}  // NOLINT(google-explicit-constructor)
  void Bind(Arguments& arguments) const {
    if (!tensor.is_dense()) tensor.RequireDense();
    arguments.AddBuffer(tensor.memory().get(), kWritable);
    arguments.AddIndex(tensor.offset());
  }
  const Tensor& tensor;
};
using In = TensorArgument<false>;
using Out = TensorArgument<true>;

/// A tensor that need not be dense: its buffer, its offset, then `index_t x_gap`. The element that
/// a dense tensor has at `i`, in pixel `p`, lies at `i + p * x_gap`.
struct Gapped {
  Gapped(const Tensor& tensor) : tensor(tensor) {}  // NOLINT(google-explicit-constructor)
  void Bind(Arguments& arguments) const {
    arguments.AddBuffer(tensor.memory().get());
    arguments.AddIndex(tensor.offset());
    arguments.AddIndex(tensor.gap());
  }
  const Tensor& tensor;
};

/// The kernel `WIDTH` for rows of `extent` elements: the largest power of two that divides `extent`
/// and every tensor's offset and gap, and spans at most 16 bytes of the first tensor.
Index VectorWidth(Index extent, std::initializer_list<In> tensors);

}  // namespace caffe
