// A depthwise convolution together with its neighbours, as in an inverted residual block. They go
// a row or a slice of channels at a time, so the wide images between them never leave the cache.
#pragma once

#include <span>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Whether it pays to add the forward convolution `next` to a chain of such, whose result only it
/// reads. A chain has one depthwise convolution, and at most one other on either side.
bool IsWorthChaining(std::span<const ConvProblem* const> chain, const ConvProblem& next);

struct ConvLink {
  const ConvProblem& problem;
  Tensor weights;
  Epilogue epilogue;
  ConvCache* cache;
};

/// On the fast host, y = the links' convolutions of x, one after another. Each is worth chaining
/// to those before it. No residual is y.
void ConvolveChain(Context& ctx, std::span<const ConvLink> links, const Tensor& x, const Tensor& y);

}  // namespace caffe::ops
