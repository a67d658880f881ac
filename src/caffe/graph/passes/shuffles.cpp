#include "caffe/graph/passes/shuffles.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "caffe/graph/ops/parts.hpp"
#include "caffe/graph/ops/shuffle.hpp"
#include "caffe/ops/copy/shuffle.hpp"

namespace caffe::graph {
namespace {

/// Rewrites nodes where they stand. What they no longer read is left for the scheduler to drop.
class ShuffleFuser {
 public:
  explicit ShuffleFuser(Graph& graph) : graph_(graph) {}

  void Visit(Id id) {
    Node& node = graph_[id];
    if (node.kind == Kind::kReshape) RecogniseShuffle(node);
    if (GroupsOfShuffle(graph_, node)) return ReadParts(node);
    if (AxisOfCut(node) == 1) return WriteParts(node, RunsOfCut(id));
    if (const AxisRanges* ranges = RangesOfSlice(node)) {
      const std::optional<AxisRange> run = RunOfChannels(*ranges, Input(node).shape);
      if (run) WriteParts(node, {*run});
    }
  }

 private:
  /// The node that computes an input, past those that only mark a blob.
  const Node& Input(const Node& node, int input = 0) const {
    const Node& source = graph_[node.inputs[input]];
    return source.kind == Kind::kIdentity ? Input(source) : source;
  }

  /// Nothing unless the ranges take all of every other axis.
  static std::optional<AxisRange> RunOfChannels(const AxisRanges& ranges, const Shape& whole) {
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (ranges[axis].step != 1 || (axis != 1 && ranges[axis].count != whole[axis])) return {};
    }
    return whole.rank() > 1 ? std::optional(ranges[1]) : std::nullopt;
  }

  std::vector<AxisRange> RunsOfCut(Id call) const {
    std::vector<AxisRange> runs{{0, graph_[call].shape[1]}};
    for (Id id = call + 1; id < graph_.size() && graph_[id].kind == Kind::kResult; ++id) {
      runs.push_back({runs.back().start + runs.back().count, graph_[id].shape[1]});
    }
    return runs;
  }

  void RecogniseShuffle(Node& node) const {
    const Node& permuted = Input(node);
    const std::vector<int>* const order = OrderOf(permuted);
    if (order == nullptr || node.shape.rank() < 4 || order->size() < 3) return;
    std::vector<int> rest = *order;
    std::swap(rest[1], rest[2]);
    const Node& split = Input(permuted);
    if (!std::ranges::is_sorted(rest) || split.kind != Kind::kReshape ||
        Input(split).shape != node.shape || split.shape[0] != node.shape[0] ||
        split.shape.count(1, 3) != node.shape[1]) {
      return;
    }
    node.kind = Kind::kCall;
    node.op = ChannelShuffleOp(split.shape[1], {{0, node.shape[1]}});
    node.inputs = split.inputs;
  }

  void ReadParts(Node& shuffle) const {
    const Node& whole = Input(shuffle);
    if (AxisOfJoin(whole) == 1 && std::ssize(whole.inputs) <= ops::kMostShuffledParts) {
      shuffle.inputs = whole.inputs;
    } else if (whole.Is(Primitive::kAdd)) {
      ReadGradientsOfSlices(shuffle, &Input(whole, 0), &Input(whole, 1));
    }
  }

  /// Two Slices that share out the channels have a sum of two padded values for their gradient.
  static void ReadGradientsOfSlices(Node& shuffle, const Node* first, const Node* second) {
    const auto run_of = [](const Node* padded) {
      const AxisRanges* const ranges = RangesAmongZeros(*padded);
      return ranges != nullptr ? RunOfChannels(*ranges, padded->shape) : std::nullopt;
    };
    std::optional<AxisRange> low = run_of(first);
    std::optional<AxisRange> high = run_of(second);
    if (!low || !high) return;
    if (high->start == 0) {
      std::swap(low, high);
      std::swap(first, second);
    }
    if (low->start == 0 && high->start == low->count &&
        low->count + high->count == shuffle.shape[1]) {
      shuffle.inputs = {first->inputs[0], second->inputs[0]};
    }
  }

  void WriteParts(Node& cut, std::vector<AxisRange> runs) const {
    const Node& whole = Input(cut);
    const std::optional<Index> groups = GroupsOfShuffle(graph_, whole);
    if (!groups || std::ssize(runs) > ops::kMostShuffledParts) return;
    cut.op = ChannelShuffleOp(*groups, std::move(runs));
    cut.inputs = whole.inputs;
  }

  Graph& graph_;
};

}  // namespace

JointGraph FuseShuffles(JointGraph joint) {
  ShuffleFuser fuser(joint.graph);
  for (Id id = 0; id < joint.graph.size(); ++id) fuser.Visit(id);
  return joint;
}

}  // namespace caffe::graph
