#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// Sums the rows that `x` consists of, each as long as `sum`, which is `real`.
void SumRows(const Context& ctx, const Tensor& x, const Destination& sum);

}  // namespace caffe::ops
