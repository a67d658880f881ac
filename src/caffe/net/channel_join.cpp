#include "caffe/net/channel_join.hpp"

#include <algorithm>
#include <utility>

#include "caffe/net/fused_group.hpp"
#include "caffe/ops/copy/join.hpp"

namespace caffe {

ChannelJoin::ChannelJoin(const NetGraph& graph, int layer, std::vector<FusedGroup*> groups)
    : node_(graph.nodes[layer]),
      wants_gradient_(graph.bottom_need_backward[layer]),
      groups_(std::move(groups)) {}

void ChannelJoin::Forward(Context& ctx) {
  const auto is_set = [](const FusedGroup* group) { return group != nullptr; };
  format_ = (*std::ranges::find_if(groups_, is_set))->result_format(ctx);
  Variable& top = node_.tops[0]->variable();
  top.data().Write(ctx, format_);
  // A snapshot, so that the groups' results outlast a later layer that works in place.
  const Tensor whole = top.data().Snapshot(ctx, format_);

  std::vector<ops::Part> copied;
  Index first = 0;
  for (size_t i = 0; i < groups_.size(); ++i) {
    const Variable& bottom = node_.bottoms[i]->variable();
    if (groups_[i] != nullptr) {
      groups_[i]->Redirect({whole.Channels(first, bottom.shape()[1]), &top.diff(), first});
    } else {
      copied.push_back({bottom.data().Read(ctx, format_), first});
    }
    first += bottom.shape()[1];
  }
  ops::CopyParts(ctx, ops::Towards::kWhole, 1, copied, whole);
}

void ChannelJoin::Backward(Context& ctx) {
  std::vector<ops::Part> copied;
  Index first = 0;
  for (size_t i = 0; i < groups_.size(); ++i) {
    Variable& bottom = node_.bottoms[i]->variable();
    if (groups_[i] == nullptr && wants_gradient_[i]) {
      copied.push_back({bottom.diff().Write(ctx, format_), first});
    }
    first += bottom.shape()[1];
  }
  const Tensor whole = node_.tops[0]->variable().diff().Read(ctx, format_);
  ops::CopyParts(ctx, ops::Towards::kParts, 1, copied, whole);
}

}  // namespace caffe
