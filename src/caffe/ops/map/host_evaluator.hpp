#pragma once

#include <type_traits>

#include "caffe/core/context.hpp"
#include "caffe/ops/map/formula.hpp"
#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops {

template <typename T>
using Evaluator = void (*)(const PrimitiveCall<T>&);

/// The vector loops on the fast host, and else the reference.
template <typename T>
Evaluator<T> HostEvaluator(const Context& ctx) {
  if constexpr (std::is_same_v<T, float>) {
    if (ctx.fast_host) return simd::ActiveKernels().evaluate;
  }
  return Evaluate<T>;
}

}  // namespace caffe::ops
