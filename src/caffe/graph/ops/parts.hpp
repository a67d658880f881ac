// A value and the parts that it is made of along one axis. Where the axis is the channels, parts
// are mostly views of the whole, and nothing is copied.
#pragma once

#include <vector>

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// The parts agree on every other axis.
Value Join(const Values& parts, int axis);
/// The extents add up to that of the axis.
Values Cut(Value whole, int axis, const std::vector<Index>& extents);

/// -1 unless the node is the call of a Join, and of a Cut.
int AxisOfJoin(const Node& node);
int AxisOfCut(const Node& node);

bool JoinsChannels(const Op& op);

}  // namespace caffe::graph
