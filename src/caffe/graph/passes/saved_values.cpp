#include "caffe/graph/passes/saved_values.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "caffe/graph/ops/map.hpp"
#include "caffe/graph/passes/expression.hpp"

namespace caffe::graph {
namespace {

/// How a value is wanted.
enum class Need { kTensor, kByElement, kByChannel };

/// Of a value that follows by element from no large tensor, and from several.
constexpr Id kNoOrigin = -1;
constexpr Id kManyOrigins = -2;

std::vector<Id> AllNodesOf(const Graph& graph) {
  std::vector<Id> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

class SaveChooser {
 public:
  SaveChooser(const JointGraph& joint, const Schedule& plain, bool undisturbed)
      : graph_(joint.graph),
        boundary_(joint.first_backward),
        undisturbed_(undisturbed),
        order_(AllNodesOf(graph_)),
        is_steady_(FindSteadyValues(graph_, order_)),
        is_stored_(boundary_),
        is_in_image_map_(boundary_),
        supplies_(boundary_, Supply::kNone),
        needs_(boundary_) {
    for (const Step& step : plain.steps) {
      const auto* const map = dynamic_cast<const MapOp*>(step.op.get());
      for (size_t i = 0; i < step.results.size(); ++i) {
        const Id id = step.results[i];
        if (id < 0 || id >= boundary_ || (map != nullptr && map->is_by_product(i))) continue;
        is_stored_[id] = true;
        is_in_image_map_[id] = map != nullptr && map->channels().last == 2;
      }
    }
  }

  std::vector<Supply> Run() {
    const Goal goal{boundary_, graph_.size(), std::vector(boundary_, Supply::kTensor), {}};
    const Usage usage(graph_, order_, goal);
    for (Id id = boundary_; id < graph_.size(); ++id) {
      if (!usage.is_live[id]) continue;
      const Need need = NeedOfInputs(graph_[id], usage.is_by_element[id]);
      for (const Id input : graph_[id].inputs) {
        if (input < boundary_) Want(input, need);
      }
    }
    // What is cheapest for a condition depends on what is saved for the rest.
    while (!conditions_.empty()) {
      const Id condition = conditions_.back();
      conditions_.pop_back();
      SupplyCondition(condition);
    }
    return std::move(supplies_);
  }

 private:
  static Need NeedOfInputs(const Node& node, bool is_by_element) {
    if (node.op != nullptr || node.kind == Kind::kResult || node.kind == Kind::kTotal) {
      return Need::kTensor;
    }
    if (node.kind == Kind::kPartialSums) return Need::kByElement;
    if (node.kind == Kind::kBroadcast || !is_by_element) return Need::kByChannel;
    return node.kind == Kind::kReshape ? Need::kTensor : Need::kByElement;
  }

  void WantInputs(Id id, bool by_element) {
    const Need need = NeedOfInputs(graph_[id], by_element);
    for (const Id input : graph_[id].inputs) Want(input, need);
  }

  bool IsWanted(Id id, Need need) const { return (needs_[id] >> static_cast<int>(need) & 1) != 0; }

  void Want(Id id, Need need) {
    const Node& node = graph_[id];
    if (node.kind == Kind::kConstant || IsWanted(id, need)) return;
    needs_[id] |= 1 << static_cast<int>(need);
    const bool is_computed = IsInlinable(node) || node.kind == Kind::kReshape;
    if (node.kind == Kind::kResult && undisturbed_ && !is_stored_[id] &&
        !is_stored_[node.inputs[0]]) {
      WantInputs(node.inputs[0], true);
    } else if (!is_computed || (is_stored_[id] && !is_steady_[id])) {
      const bool is_repeated = undisturbed_ && node.kind == Kind::kCall && !is_stored_[id];
      is_repeated ? WantInputs(id, true) : Save(id, Supply::kTensor);
    } else {
      WantComputed(id, need);
    }
  }

  void WantComputed(Id id, Need need) {
    const Node& node = graph_[id];
    const bool is_small = need == Need::kByChannel || node.kind == Kind::kTotal;
    if (is_small && !is_steady_[id] && node.kind != Kind::kReshape && FitsByChannel(id)) {
      Save(id, Supply::kByChannel);
    } else if (!is_small && IsCondition(id)) {
      conditions_.push_back(id);
    } else if (!undisturbed_ && !is_small && JoinsTwoTensors(id)) {
      Save(id, Supply::kTensor);
    } else {
      WantInputs(id, need != Need::kByChannel);
    }
  }

  void Save(Id id, Supply supply) {
    if (supplies_[id] == Supply::kNone) supplies_[id] = supply;
  }

  /// Whether the forward pass can write the value on the side, at no cost to its other steps.
  bool FitsByChannel(Id id) const {
    Expression expression(graph_, [this](Id input) {
      return is_stored_[input] ? Expression::Source::kTensor : Expression::Source::kInlined;
    });
    expression.AddByChannel(id);
    return expression.is_feasible() &&
           std::ranges::all_of(expression.leaves(), [this](const Expression::Leaf& leaf) {
             return is_stored_[leaf.id] || graph_[leaf.id].kind == Kind::kLoad;
           });
  }

  bool IsCondition(Id id) const {
    const Node& node = graph_[id];
    return node.Is(Primitive::kGreater) ||
           (node.Is(Primitive::kMultiply) && std::ranges::all_of(node.inputs, [this](Id x) {
              return graph_[x].Is(Primitive::kGreater);
            }));
  }

  /// The one tensor that a value follows from by element. `deep` looks past stored primitives.
  Id OriginOf(Id id, bool deep) const {
    constexpr int kMostNodes = 64;
    std::vector<Id> pending = {id};
    Id origin = kNoOrigin;
    for (int visits = 0; !pending.empty(); ++visits) {
      const Id next = pending.back();
      pending.pop_back();
      const Node& node = graph_[next];
      if (node.kind == Kind::kPrimitive && (deep || !is_stored_[next])) {
        pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
      } else if (node.kind != Kind::kConstant && node.kind != Kind::kBroadcast) {
        origin = origin == kNoOrigin || origin == next ? next : kManyOrigins;
      }
      if (origin == kManyOrigins || visits == kMostNodes) return kManyOrigins;
    }
    return origin;
  }

  /// If so, the sum takes less memory than its terms.
  bool JoinsTwoTensors(Id id) const {
    const Node& node = graph_[id];
    if (!node.Is(Primitive::kAdd) && !node.Is(Primitive::kSubtract)) return false;
    const Id first = OriginOf(node.inputs[0], false);
    const Id second = OriginOf(node.inputs[1], false);
    return first != kNoOrigin && second != kNoOrigin && (first != second || first == kManyOrigins);
  }

  void SupplyCondition(Id id) {
    const auto is_read_anyway = [this](Id origin) {
      return origin >= 0 && supplies_[origin] == Supply::kTensor &&
             IsWanted(origin, Need::kByElement);
    };
    const Id near = OriginOf(id, false);
    if (is_read_anyway(near)) return WantInputs(id, true);
    if (is_read_anyway(OriginOf(id, true))) return Recompute(id);
    if (near >= 0 && is_in_image_map_[near] && !undisturbed_) return Save(id, Supply::kMask);
    WantInputs(id, true);
  }

  /// Has maps work a value out from its deep origin, even where ops are given the values between.
  void Recompute(Id id) {
    if (graph_[id].kind != Kind::kPrimitive) return Want(id, Need::kByElement);
    if (supplies_[id] == Supply::kTensor) supplies_[id] = Supply::kTensorForCalls;
    for (const Id input : graph_[id].inputs) Recompute(input);
  }

  const Graph& graph_;
  Id boundary_;
  bool undisturbed_;
  std::vector<Id> order_;
  std::vector<bool> is_steady_;
  /// Whether the plain forward pass stores the value, and whether in a map over channels-last
  /// images.
  std::vector<bool> is_stored_;
  std::vector<bool> is_in_image_map_;
  std::vector<Supply> supplies_;
  /// A bit for each Need.
  std::vector<int> needs_;
  std::vector<Id> conditions_;
};

}  // namespace

std::vector<Supply> ChooseSavedValues(const JointGraph& joint, const Schedule& plain,
                                      bool undisturbed) {
  return SaveChooser(joint, plain, undisturbed).Run();
}

}  // namespace caffe::graph
