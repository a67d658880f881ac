// Makes kKernels from what the including file has defined:
//
//   kInstructionSet        its name
//   Vector                 floats, with the compiler's vector arithmetic
//   LoadFirst, StoreFirst  for some lanes, but not for none or all; the others load as zero
//   Max, Min               which give their second operand if either is NaN
//   Sqrt

// clang-format off
#include "caffe/ops/simd/vector.inc"
#include "caffe/ops/simd/product.inc"
#include "caffe/ops/simd/winograd.inc"
#include "caffe/ops/simd/depthwise.inc"
#include "caffe/ops/simd/windows.inc"
#include "caffe/ops/simd/primitives.inc"
// clang-format on

constexpr Kernels kKernels = {
    .name = kInstructionSet,
    .panel = kPanel,
    .multiply = Multiply,
    .sum_scaled_rows = SumScaledRows,
    .winograd = {kWinogradForm<2, 3>, kWinogradForm<4, 3>, kWinogradForm<2, 5>},
    .depthwise = Depthwise,
    .depthwise_gradient = DepthwiseGradient,
    .window_maximum = WindowMaximum,
    .window_average = WindowAverage,
    .spread_average = SpreadAverage,
    .respond = Respond,
    .respond_gradient = RespondGradient,
    .evaluate = EvaluateInVectors,
};
