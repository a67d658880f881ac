#pragma once

#include <vector>

#include "caffe/graph/schedule.hpp"

namespace caffe::graph {

/// For the fast host, makes one step of each depthwise product and those next to it, where that
/// pays. The values between them are then never whole, so none of those is one of `kept`.
void ChainProducts(Schedule& schedule, const std::vector<Id>& kept);

}  // namespace caffe::graph
