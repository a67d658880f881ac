// The loops for AMX, with its instructions written out as its manual defines them, so that any
// processor tests all the rest.
#pragma once

#include "caffe/ops/amx/amx.hpp"

namespace caffe::ops::amx {

/// Its tiles of filters and sums are a quarter as wide, to suit ModelledVnniKernels.
const Unit& ModelledUnit();
/// Likewise for AVX-512 BF16.
const Unit& ModelledVectorUnit();

}  // namespace caffe::ops::amx
