#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Winograd's minimal filtering on tiles of 4x4 outputs, for 3x3 and 5x5 filters of stride 1, in
/// every direction: 4 and 6.25 times fewer multiplications. Separate kernels transform the
/// operands and restore the result; another algorithm multiplies them in `real`.
/// A variant's `scratch_mib` bounds the memory of one transformed image.
const ConvAlgorithm& Winograd();

}  // namespace caffe::ops
