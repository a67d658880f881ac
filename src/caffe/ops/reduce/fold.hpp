// Folds and running sums along one axis of a row-major tensor of any type. The results are `real`.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/reduce/lines.hpp"

namespace caffe::ops {

/// fold.cl has the same numbers. A NaN wins a maximum or a minimum.
enum class Fold { kSum, kProduct, kMax, kMin };

/// y has a value for each line. That of an empty one is 0, 1, or an infinity.
void FoldLines(Context& ctx, Fold fold, const Lines& lines, const Tensor& x, const Tensor& y);

struct RunningSum {
  Lines lines;
  /// Each element is left out of its own sum.
  bool is_exclusive = false;
  bool is_reversed = false;
};

void SumRunning(Context& ctx, const RunningSum& sum, const Tensor& x, const Tensor& y);

}  // namespace caffe::ops
