#pragma once

#include <map>

#include "caffe/graph/op.hpp"
#include "caffe/ops/resample/taps.hpp"

namespace caffe::graph {

/// Applies taps to each of some axes.
Value Resample(Value x, const std::map<int, ops::AxisTaps>& taps_of_axes);

}  // namespace caffe::graph
