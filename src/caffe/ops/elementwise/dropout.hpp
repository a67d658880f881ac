#pragma once

#include <cstdint>

#include "caffe/core/context.hpp"
#include "caffe/core/random.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// Which elements Dropout keeps. No mask is stored: the element at row-major position i is kept if
/// word i of the key's stream reaches the threshold, whatever its layout and wherever it lies.
struct DropoutMask {
  std::uint32_t threshold() const { return static_cast<std::uint32_t>(ratio * 0x1p32); }
  double scale() const { return keeps_mean ? 1 / (1 - ratio) : 1; }

  double ratio;  ///< The share that is dropped, in [0, 1).
  RandomKey key;
  bool keeps_mean = true;
};

/// y = x * (mask.scale() where kept, else 0). With the same mask it is its own gradient.
/// The tensors have one format, which may be any, and may be the same memory. A replay reads
/// the key again, so `mask` must outlive any recording of the call.
void Dropout(Context& ctx, const DropoutMask& mask, const Tensor& x, const Tensor& y);

namespace host {
void Dropout(const DropoutMask& mask, const Tensor& x, const Tensor& y);
}  // namespace host

}  // namespace caffe::ops
