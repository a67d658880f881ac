// The ops of int8.hpp in CPU mode, with any one instruction set's kernels.
#pragma once

#include <string>

#include "caffe/ops/int8/host/kernels.hpp"
#include "caffe/ops/int8/int8.hpp"

namespace caffe::ops::int8::host {

void Convert(const Kernels& kernels, const Tensor& x, const Quantization& from,
             const Output& output);
/// Has two axes.
void Pool(const Kernels& kernels, const PoolProblem& problem, const Tensor& x,
          const Quantization& from, const Output& output);
void CopyChannels(const Tensor& part, const Tensor& whole, Index first);

/// "winograd avx2".
std::string NameOfMethod(const Kernels& kernels, const Problem& problem);
std::vector<std::byte> PackFilters(const Kernels& kernels, const Problem& problem,
                                   std::span<const std::int8_t> bytes);
void Convolve(const Context& ctx, const Kernels& kernels, const ProductCall& call);

/// From element `first` on.
Target TargetOf(const Output& output, Index first = 0);
Target TargetOf(const ProductCall& call);

}  // namespace caffe::ops::int8::host
