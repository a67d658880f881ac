#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Finishes a reduction that a device algorithm has split: result = epilogue(the sum over splits).
///
/// `partials` holds `real`s as [splits][rows][channels], where rows * channels is the count of
/// `result`, which may be of any type and need not be dense. The order of the sum is fixed. Leaves
/// `moments` alone.
void FinishSplitSum(const Context& ctx, const Tensor& partials, Index channels,
                    const Epilogue& epilogue, const Tensor& result);

/// Makes the weight gradient of `call` with `launch(destination)`, which writes `splits` whole
/// gradients one after another. If there are several, they go to scratch memory and are then
/// summed.
template <typename Launch>
void SumWeightGradient(const Context& ctx, const ConvCall& call, Index splits,
                       const Launch& launch) {
  const Tensor& dw = call.result;
  if (splits == 1) return launch(Destination{dw, static_cast<bool>(call.epilogue.residual)});
  const Tensor partials = ctx.Allocate({splits, dw.count()}, dw.type());
  launch(Destination{partials});
  FinishSplitSum(ctx, partials, dw.count(), call.epilogue, dw);
}

}  // namespace caffe::ops
