// Picks entries of axis 0 by number. All tensors of a call have one format, which may be any.
#pragma once

#include <cstdint>
#include <span>

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// y[i] = x[rows[i]]. A row may be picked any number of times.
void PickRows(Context& ctx, std::span<const std::int32_t> rows, const Tensor& x, const Tensor& y);
/// dx[n] = the sum of dy[i] over all i with rows[i] == n.
void PickRowsGradient(Context& ctx, std::span<const std::int32_t> rows, const Tensor& dy,
                      const Tensor& dx);

namespace host {
/// y[i] = the sum of x[table[k]] for k in [table[i], table[i + 1]).
void SumRows(std::span<const std::int32_t> table, const Tensor& x, const Tensor& y);
}  // namespace host

}  // namespace caffe::ops
