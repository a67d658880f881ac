#include "caffe/graph/ops/moments.hpp"

#include "caffe/graph/ops/map.hpp"

namespace caffe::graph {

void MomentsOp::Run(Context& ctx, Operands& operands) const {
  const Tensor x = operands.View(0, FormatForChannels(ctx, operands.format(0), channels_));
  SetMoments(operands, 0, ops::MeasureMoments(ctx, x, channels_));
}

void SetMoments(Operands& operands, int first, const ops::Moments& moments) {
  operands.Set(first, moments.pivots);
  operands.Set(first + 1, moments.sums);
  operands.Set(first + 2, moments.squares);
}

}  // namespace caffe::graph
