// Values that other values index. See ops/index/take.hpp for the shapes.
#pragma once

#include "caffe/graph/op.hpp"
#include "caffe/ops/index/take.hpp"

namespace caffe::graph {

/// Throws ConfigError if floats cannot number so many entries.
void RequireIndexable(Index extent);

/// The part, in the given shape.
Value Take(const ops::Picks& picks, Value whole, Value indices, const Shape& shape);
/// `whole`, with the part merged in. A product has no gradient for the part.
Value Scatter(const ops::Picks& picks, ops::Merge merge, Value whole, Value indices, Value part);

/// The same values, never in 16 bits: for those that indices are computed from.
Value InFullPrecision(Value x);

}  // namespace caffe::graph
