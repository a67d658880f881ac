#pragma once

#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

class FusedGroup;

/// Runs a Concat along the channels some of whose bottoms are never stored. The groups that compute
/// those run after it, and write into its top; in backward they read its top's diff.
class ChannelJoin {
 public:
  /// `groups` has, for each bottom, the group that computes it, or null if it is to be copied.
  ChannelJoin(const NetGraph& graph, int layer, std::vector<FusedGroup*> groups);

  void Forward(Context& ctx);
  void Backward(Context& ctx);

 private:
  const Node& node_;
  const std::vector<bool>& wants_gradient_;
  std::vector<FusedGroup*> groups_;
  Format format_{};
};

}  // namespace caffe
