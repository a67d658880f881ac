// Makes kKernels from what the including file has defined:
//
//   kInstructionSet        its name
//   Vector                 floats, with the compiler's vector arithmetic
//   Integers               as many; also what a comparison gives, with -1 where it holds
//   LoadFirst, StoreFirst  for some lanes, but not for none or all; the others load as zero
//   Max, Min               which give their second operand if either is NaN
//   Permute                lane i of the result is lane `lanes[i]` of the vector
//   NonZeroLanes           a bit for each lane that is not zero
//   kSkipsZeros            whether to offer Kernels::multiply_sparse
//   Sqrt, MultiplyAdd, AddProduct

// clang-format off
#include "caffe/ops/simd/vector.inc"
#include "caffe/ops/simd/primitives.inc"
#include "caffe/ops/simd/gate.inc"
#include "caffe/ops/simd/product.inc"
#include "caffe/ops/simd/sparse_product.inc"
#include "caffe/ops/simd/winograd.inc"
#include "caffe/ops/simd/depthwise.inc"
#include "caffe/ops/simd/windows.inc"
#include "caffe/ops/simd/rows.inc"
#include "caffe/ops/simd/cell.inc"
// clang-format on

constexpr Kernels kKernels = {
    .name = kInstructionSet,
    .panel = kPanel,
    .multiply = Multiply,
    .finish = FinishRows,
    .dot_rows = DotRows,
    .pack_panels = PackPanels,
    .sum_scaled_rows = SumScaledRows,
    .winograd = {kWinogradForm<2, 3>, kWinogradForm<4, 3>, kWinogradForm<2, 5>},
    .depthwise = Depthwise,
    .depthwise_gradient = DepthwiseGradient,
    .sliding = {kSlidingForm<3, 1>, kSlidingForm<3, 2>, kSlidingForm<5, 1>, kSlidingForm<5, 2>,
                kSlidingForm<7, 1>},
    .window_maximum = WindowMaximum,
    .window_average = WindowAverage,
    .spread_average = SpreadAverage,
    .respond = Respond,
    .respond_gradient = RespondGradient,
    .resample = ResampleLine,
    .softmax_row = SoftmaxRow,
    .softmax_columns = SoftmaxColumns,
    .normalize_row = NormalizeRow,
    .advance_cells = AdvanceCells,
    .evaluate = EvaluateInVectors,
    .apply_gate = ApplyGate,
    .multiply_sparse = kSkipsZeros ? MultiplySparse : nullptr,
};
