#pragma once

#include "caffe/graph/ops/integers.hpp"

namespace caffe::graph {

/// The packed filters, and the factor that turns each one's sums into reals. `weights` is a
/// parameter, and these are worked out only when it has changed.
Values PackIntegerWeights(const IntegerProductSettings& settings, Value weights);

}  // namespace caffe::graph
