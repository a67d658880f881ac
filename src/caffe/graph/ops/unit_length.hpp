#pragma once

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// x / sqrt(sum(x^2) + epsilon), where the sum is over a sample, or else over a pixel's channels.
Value UnitLength(Value x, bool over_samples, double epsilon);

}  // namespace caffe::graph
