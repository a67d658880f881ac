// LayerNorm and RMSNorm over the rows of a matrix. The matrices are of one type, and the others
// `real`.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// y = (x - mean) * inverse deviation * factors + offsets.
struct RowNorm {
  /// If not, the mean counts as 0.
  bool centres;
  Tensor x;
  /// Optional, with a value for each column.
  Tensor factors;
  /// The mean and the inverse deviation of each row.
  Tensor statistics;
};

/// Writes `y` and the statistics. `offsets` is optional.
void NormalizeRows(Context& ctx, const RowNorm& norm, double epsilon, const Tensor& offsets,
                   const Tensor& y);
/// `factor_terms`, which is optional, gets dy times the normalised x: its columns add up to the
/// gradient of the factors.
void NormalizeRowsGradient(Context& ctx, const RowNorm& norm, const Tensor& dy, const Tensor& dx,
                           const Tensor& factor_terms);

namespace host {
void NormalizeRows(const RowNorm& norm, double epsilon, const Tensor& offsets, const Tensor& y);
void NormalizeRowsGradient(const RowNorm& norm, const Tensor& dy, const Tensor& dx,
                           const Tensor& factor_terms);
}  // namespace host

namespace fast_host {
void NormalizeRows(const RowNorm& norm, double epsilon, const Tensor& offsets, const Tensor& y);
}  // namespace fast_host

}  // namespace caffe::ops
