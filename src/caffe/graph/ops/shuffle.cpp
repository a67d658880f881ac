#include "caffe/graph/ops/shuffle.hpp"

#include <numeric>
#include <utility>

#include "caffe/ops/copy/shuffle.hpp"

namespace caffe::graph {
namespace {

class ShuffleOp final : public Op {
 public:
  ShuffleOp(Index groups, std::vector<AxisRange> runs) : groups_(groups), runs_(std::move(runs)) {}

  Index groups() const { return groups_; }
  std::string name() const override { return "shuffle"; }

  void Run(Context& ctx, Operands& operands) const override {
    std::vector<int> inputs(operands.num_inputs());
    std::iota(inputs.begin(), inputs.end(), 0);
    Format format = operands.CommonFormat(inputs);
    if (!ctx.on_host()) format.layout = Layout::kChannelsLast;
    std::vector<Tensor> from;
    from.reserve(inputs.size());
    for (const int i : inputs) from.push_back(operands.View(i, format));
    std::vector<ops::Part> to;
    for (int i = 0; i < std::ssize(runs_); ++i) {
      if (operands.wants(i)) to.push_back({operands.Allocate(i, format), runs_[i].start});
    }
    ops::ShuffleChannels(ctx, groups_, from, to);
  }

  Values Gradient(const GradientCall& call) const override {
    const Value dy = call.gradients[0];
    return {ShuffleChannels(dy, dy.shape()[1] / groups_)};
  }

 private:
  Index groups_;
  std::vector<AxisRange> runs_;
};

}  // namespace

Value ShuffleChannels(Value x, Index groups) {
  const Shape shape = x.shape();
  if (groups == 1 || groups >= shape[1]) return x;
  return x.graph().Call(ChannelShuffleOp(groups, {{0, shape[1]}}), {x}, {shape})[0];
}

std::shared_ptr<const Op> ChannelShuffleOp(Index groups, std::vector<AxisRange> runs) {
  return std::make_shared<ShuffleOp>(groups, std::move(runs));
}

std::optional<Index> GroupsOfShuffle(const Graph& graph, const Node& node) {
  const auto* const shuffle = dynamic_cast<const ShuffleOp*>(node.op.get());
  if (shuffle == nullptr) return std::nullopt;
  Index channels = 0;
  for (const Id input : node.inputs) channels += graph[input].shape[1];
  return channels == node.shape[1] ? std::optional(shuffle->groups()) : std::nullopt;
}

}  // namespace caffe::graph
