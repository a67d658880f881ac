#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/conv/epilogue.hpp"

namespace caffe::ops {

/// Finishes a reduction that a device algorithm has split: result = epilogue(the sum over splits).
///
/// `partials` holds `real`s as [splits][rows][channels], where rows * channels is the count of
/// `result`, which may be of any type and need not be dense. The order of the sum is fixed. Leaves
/// `moments` alone.
void FinishSplitSum(const Context& ctx, const Tensor& partials, Index channels,
                    const Epilogue& epilogue, const Tensor& result);

}  // namespace caffe::ops
