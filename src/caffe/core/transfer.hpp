// Moves elements between tensors of any place, layout and type.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe {

/// Gives `to` the logical values of `from`. They have one count and do not overlap; a channels-last
/// tensor is permuted by its own shape. Waits for the device only to bring values to the host.
void Transfer(const Context& ctx, const Tensor& from, const Tensor& to);

/// `tensor` if it already lies where `ctx` runs and in `format`, else a copy that does.
Tensor InFormat(const Context& ctx, const Tensor& tensor, Format format);

/// Sets every element. Integer tensors take only zero.
void Fill(const Context& ctx, const Tensor& tensor, double value);

}  // namespace caffe
