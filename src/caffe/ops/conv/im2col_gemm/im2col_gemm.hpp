// The CAFFE engine on devices: the image is unfolded into scratch memory, a band of output pixels
// at a time, and each band is one plain matrix product.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// A variant's `scratch_mib` bounds the memory of a band.
const ConvAlgorithm& Im2colGemm();

}  // namespace caffe::ops
