// A depthwise convolution together with its neighbours, as in an inverted residual block. They go
// a row at a time, so the wide images between them never leave the cache.
#pragma once

#include <span>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Whether it pays to run the forward convolution `second` in one chain with `first`, whose result
/// only it reads. One of the two is then the chain's depthwise convolution.
bool IsWorthChaining(const ConvProblem& first, const ConvProblem& second);
/// Whether it would be that one.
bool IsMiddleOfChain(const ConvProblem& problem);

struct ConvLink {
  const ConvProblem& problem;
  Tensor weights;
  Epilogue epilogue;
  ConvCache* cache;
};

/// On the fast host, y = the links' convolutions of x, one after another. One link is the middle,
/// and each other is worth chaining with that. No residual is y.
void ConvolveChain(Context& ctx, std::span<const ConvLink> links, const Tensor& x, const Tensor& y);

}  // namespace caffe::ops
