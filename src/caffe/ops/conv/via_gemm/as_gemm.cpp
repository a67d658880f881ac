#include "caffe/ops/conv/via_gemm/as_gemm.hpp"

#include <algorithm>

namespace caffe::ops {

bool IsMatrixProduct(const ConvProblem& problem) {
  return problem.groups == 1 && problem.is_pointwise() &&
         std::ranges::all_of(problem.axes, [](const ConvAxis& axis) { return axis.input == 1; });
}

CallAsGemm AsGemm(const ConvCall& call) {
  const Index batch = call.problem.batch;
  const Index inputs = call.problem.in_channels;
  const Index outputs = call.problem.out_channels;
  if (call.direction == ConvDirection::kForward) {
    return {{.m = batch, .n = outputs, .k = inputs, .transpose_b = true}, call.first, call.second};
  }
  if (call.direction == ConvDirection::kDataGradient) {
    return {{.m = batch, .n = inputs, .k = outputs}, call.first, call.second};
  }
  return {{.m = outputs, .n = inputs, .k = batch, .transpose_a = true}, call.second, call.first};
}

}  // namespace caffe::ops
