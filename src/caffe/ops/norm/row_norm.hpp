// LayerNorm and RMSNorm over the rows of a matrix. The matrices are of one type, and the others
// `real`. None is empty.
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

struct RowNormGradients {
  Tensor dy;
  /// Optional. It is added to dx.
  Tensor residual;
  Tensor dx;
  /// Which of the RowNormSums are wanted.
  bool sums_for_factors = false;
  bool sums_for_offsets = false;
  bool sums_dx = false;
};

/// Sums for each column, in parts as Role::kPartialSums has them: the gradients of the factors and
/// of the offsets, and the sums of dx.
struct RowNormSums {
  Tensor factors;
  Tensor offsets;
  Tensor dx;
};

/// Writes `y` and the statistics. `offsets` is optional.
void NormalizeRows(Context& ctx, const RowNorm& norm, double epsilon, const Tensor& offsets,
                   const Tensor& y);
RowNormSums NormalizeRowsGradient(Context& ctx, const RowNorm& norm,
                                  const RowNormGradients& gradients);

namespace host {
void NormalizeRows(const RowNorm& norm, double epsilon, const Tensor& offsets, const Tensor& y);
/// `factor_terms`, which is optional, gets dy times the normalised x: its columns add up to the
/// gradient of the factors.
void NormalizeRowsGradient(const RowNorm& norm, const Tensor& dy, const Tensor& dx,
                           const Tensor& factor_terms);
}  // namespace host

namespace fast_host {
void NormalizeRows(const RowNorm& norm, double epsilon, const Tensor& offsets, const Tensor& y);
}  // namespace fast_host

}  // namespace caffe::ops
