// The kernels for words of four bytes, with the one instruction written out as its manual defines
// it, so that any processor tests all the rest.
#pragma once

#include "caffe/ops/int8/host/kernels.hpp"

namespace caffe::ops::int8::host {

const Kernels& ModelledVnniKernels();
const Kernels& ModelledArmKernels();

}  // namespace caffe::ops::int8::host
