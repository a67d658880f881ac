// ShuffleNet's exchange of channels between groups.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "caffe/graph/ops/views.hpp"

namespace caffe::graph {

/// Channel j of group i becomes channel j * groups + i.
Value ShuffleChannels(Value x, Index groups);

/// The op of that call. Its inputs lie side by side along the channels, and each result is one of
/// `runs` of the shuffled channels. Only with one input and one run has it a gradient.
std::shared_ptr<const Op> ChannelShuffleOp(Index groups, std::vector<AxisRange> runs);

/// Nothing unless the node is such a call, and its one result has all the channels.
std::optional<Index> GroupsOfShuffle(const Graph& graph, const Node& node);

}  // namespace caffe::graph
