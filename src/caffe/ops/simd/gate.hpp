#pragma once

#include <optional>

#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops::simd {

/// The gate that a formula's last term is of its one input, however it is spelled, if there is one.
std::optional<Gate> GateOf(const Formula& formula);

}  // namespace caffe::ops::simd
