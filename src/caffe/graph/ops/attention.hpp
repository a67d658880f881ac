#pragma once

#include <array>
#include <vector>

#include "caffe/graph/op.hpp"
#include "caffe/graph/ops/views.hpp"

namespace caffe::graph {

/// The shapes are those of ops::AttentionCall, and the mask is optional.
Value Attend(Value q, Value k, Value v, Value mask, double scale, bool is_causal);

/// Whether the node calls an attention or its gradient. Its first three inputs are then q, k and v.
bool IsAttention(const Node& node);

/// Adds such a call once more, to read q, k and v where `operands` say that they lie, if it can. A
/// gradient that then fills the same whole is written in that one's order. Returns the results.
std::vector<Viewing> AttendInPlace(const Node& node, std::array<Viewing, 3> operands);

}  // namespace caffe::graph
