#pragma once

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// The shapes are those of ops::AttentionCall, and the mask is optional.
Value Attend(Value q, Value k, Value v, Value mask, double scale, bool is_causal);

}  // namespace caffe::graph
