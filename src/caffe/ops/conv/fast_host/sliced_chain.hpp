// An inverted residual block on one small picture, for a few threads. Each takes its share of the
// wide channels through the whole block, a slice at a time. So it reads only the weights of those,
// and no wide image goes from one core to another.
#pragma once

#include <span>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Whether to run the depthwise convolution `middle` in slices, with the one before it.
bool IsWorthSlicing(const ConvProblem& expansion, const ConvProblem& middle);
/// Whether there are several threads, and each then gets enough channels.
bool HasSlicesFor(const ConvProblem& middle, Index threads);

/// The calls are those two, and may go on with a 1x1 convolution. They lack the tensors that lie
/// between them.
void ConvolveInSlices(const Context& ctx, std::span<const ConvCall> calls, Index threads);

}  // namespace caffe::ops
