// Sums, products and maxima of whole tensors. All tensors of a call have one count and one format.
#pragma once

#include <span>

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// combine.cl has the same list.
enum class Combination { kSum, kProduct, kMaximum };

/// A tensor times a constant.
struct Term {
  Tensor values;
  double weight = 1;
};

/// y = the sum, product or maximum of one or more terms. The first may be the same memory as y.
/// A NaN in any term reaches y.
void Combine(Context& ctx, Combination how, std::span<const Term> terms, const Tensor& y);

/// One step in handing the gradient of y, a maximum, to its operands: where x equals y the gradient
/// goes to `dx`, and elsewhere to `rest`, which may be the same memory as `dy`.
void ClaimGradient(Context& ctx, const Tensor& x, const Tensor& y, const Tensor& dy,
                   const Tensor& dx, const Tensor& rest);

namespace host {
void Combine(Combination how, std::span<const Term> terms, const Tensor& y);
void ClaimGradient(const Tensor& x, const Tensor& y, const Tensor& dy, const Tensor& dx,
                   const Tensor& rest);
}  // namespace host

}  // namespace caffe::ops
