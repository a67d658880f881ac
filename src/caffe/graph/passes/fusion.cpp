#include "caffe/graph/passes/fusion.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "caffe/graph/ops/arrays.hpp"
#include "caffe/graph/ops/map.hpp"
#include "caffe/graph/ops/product.hpp"
#include "caffe/graph/passes/epilogues.hpp"
#include "caffe/graph/passes/stored_values.hpp"

namespace caffe::graph {
namespace {

using ops::Role;

/// Tasks run in the order of their times. One can be put between two others later.
using Time = double;
constexpr Time kAtHand = -1;
constexpr Time kNever = std::numeric_limits<Time>::infinity();

struct Root {
  Id id;
  Role role;
};

/// A step in the making: a call, or a map to which results can still be added.
struct Task {
  Time time;
  /// -1 for a map.
  Id call = -1;
  std::vector<Root> roots = {};
  bool is_hoisted = false;

  /// Whether it is a map with no pass over elements.
  bool goes_by_channel() const { return roots.front().role == Role::kChannels; }
};

class Scheduler {
 public:
  Scheduler(Graph graph, const Goal& goal, FusedProducts products)
      : graph_(std::move(graph)),
        goal_(goal),
        products_(std::move(products)),
        usage_(graph_, products_.order, goal),
        is_steady_(FindSteadyValues(graph_, products_.order)),
        is_stored_(ChooseStoredValues(graph_, products_.order, goal, usage_, is_steady_)),
        ready_(graph_.size(), kNever),
        maps_of_(graph_.size()) {
    for (Id id = 0; id < graph_.size(); ++id) {
      // A load cannot be repeated. If it was not saved, reading it is the error that says so.
      const bool is_load = graph_[id].kind == Kind::kLoad;
      if (goal.GivenAs(id) != Supply::kNone || graph_[id].is_parameter || (is_load && !IsOwn(id))) {
        ready_[id] = kAtHand;
      }
    }
  }

  Schedule Run() {
    std::vector<Id> by_channel;
    for (const Id id : products_.order) {
      if (!usage_.is_live[id] || !IsOwn(id)) continue;
      const Node& node = graph_[id];
      const bool is_due = is_stored_[id] && usage_.is_by_element[id] && !is_steady_[id];
      if (node.kind == Kind::kAccumulate || goal_.SavedAs(id) == Supply::kByChannel) {
        by_channel.push_back(id);
      }
      if (is_due || node.op != nullptr || node.kind == Kind::kLoad ||
          node.kind == Kind::kPartialSums) {
        Demand(id);
      }
      if (goal_.SavedAs(id) == Supply::kMask) AddToMap(NewMask(id));
    }
    // These come last, so that they can go with whichever map works out the same totals.
    for (const Id id : by_channel) PlaceByChannel(id);
    for (Id id = 0; id < std::ssize(goal_.saved); ++id) {
      if (goal_.saved[id] != Supply::kNone && goal_.saved[id] != Supply::kMask) Demand(id);
    }
    std::vector<Step> steps = MakeSteps();
    return {std::move(graph_), std::move(steps), std::move(masks_)};
  }

 private:
  /// The nodes that fusing products added come after the goal's, and are demanded by those.
  bool IsOwn(Id id) const { return id >= goal_.first && id < goal_.last; }
  Time Now() const { return static_cast<Time>(tasks_.size()); }

  Root NewMask(Id condition) {
    graph_.set_layer(graph_[condition].layer);
    const Shape shape = graph_[condition].shape;
    const Id mask = graph_.Add({.kind = Kind::kMask, .shape = shape, .inputs = {condition}}).id();
    masks_[condition] = mask;
    ready_.push_back(kNever);
    maps_of_.emplace_back();
    return {mask, Role::kMask};
  }

  /// As the maps at `time` see the values. With `or_stored`, those that will be stored are so.
  Expression NewExpression(Time time, bool or_stored = false) const {
    return {graph_, [this, time, or_stored](Id id) {
              if (goal_.GivenAs(id) != Supply::kNone) return SourceOfGiven(goal_, id);
              return ready_[id] < time || (or_stored && is_stored_[id])
                         ? Expression::Source::kTensor
                         : Expression::Source::kInlined;
            }};
  }

  int AddRoot(Expression& expression, Root root) const {
    const Node& node = graph_[root.id];
    if (node.kind == Kind::kAccumulate) return expression.UseByChannel(node.inputs[0]);
    if (root.role == Role::kChannels) return expression.AddByChannel(root.id);
    if (root.role == Role::kElements) return expression.AddByElement(root.id);
    expression.Span(root.role == Role::kMask ? AxisSpan{1, 2} : node.span);
    return expression.UseByElement(node.inputs[0]);
  }

  /// The shape that a map with this root runs over.
  const Shape& DomainOf(Root root) const {
    const Node& node = graph_[root.id];
    return root.role == Role::kPartialSums ? graph_[node.inputs[0]].shape : node.shape;
  }

  /// Makes sure that a task computes the value.
  void Demand(Id id) {
    if (ready_[id] != kNever) return;
    const Node& node = graph_[id];
    if (node.kind == Kind::kResult) {
      const Id call = node.inputs[0];
      if (!called_.contains(call)) AddCall(call);
      ready_[id] = called_[call];
    } else if (node.kind == Kind::kLoad && node.op == nullptr) {
      ready_[id] = Now() - 0.5;
    } else if (node.op != nullptr || node.kind == Kind::kReshape) {
      AddCall(id);
    } else {
      AddToMap({id, RoleOf(id)});
    }
  }

  Role RoleOf(Id id) const {
    if (graph_[id].kind == Kind::kPartialSums) return Role::kPartialSums;
    Expression by_element = NewExpression(kNever, true);
    by_element.AddByElement(id);
    Expression by_channel = NewExpression(kNever, true);
    by_channel.AddByChannel(id);
    const bool prefers_channels =
        is_steady_[id] || by_element.totals_by_element() || !by_element.is_feasible();
    return prefers_channels && by_channel.is_feasible() ? Role::kChannels : Role::kElements;
  }

  void AddCall(Id id) {
    const std::vector<Id> inputs = graph_[id].inputs;
    for (const Id input : inputs) Demand(input);
    called_[id] = Now();
    ready_[id] = std::min(ready_[id], Now());
    for (const Id user : usage_.users[id]) {
      if (graph_[user].kind == Kind::kResult) ready_[user] = std::min(ready_[user], Now());
    }
    tasks_.push_back({.time = Now(), .call = id, .is_hoisted = is_steady_[id]});
  }

  /// Demands what the root's expression reads, and returns those values.
  std::vector<Expression::Leaf> DemandLeaves(Root root) {
    while (true) {
      Expression expression = NewExpression(kNever, true);
      AddRoot(expression, root);
      const auto is_missing = [this](const Expression::Leaf& leaf) {
        return ready_[leaf.id] == kNever;
      };
      if (std::ranges::none_of(expression.leaves(), is_missing)) return expression.leaves();
      for (const Expression::Leaf& leaf : expression.leaves()) Demand(leaf.id);
    }
  }

  /// Adds a root to the latest map that can take it and that has one of its leaves in hand, or else
  /// to a new one at the end.
  void AddToMap(Root root) {
    const std::vector<Expression::Leaf> leaves = DemandLeaves(root);
    if (!TryToMerge(root, leaves)) StartMap(root, Now());
  }

  void StartMap(Root root, Time time) {
    tasks_.push_back({.time = time, .is_hoisted = IsHoisted(root)});
    Join(static_cast<int>(tasks_.size()) - 1, root);
  }

  bool IsHoisted(Root root) const { return root.role == Role::kChannels && is_steady_[root.id]; }

  bool TryToMerge(Root root, const std::vector<Expression::Leaf>& leaves) {
    std::set<int, std::greater<>> candidates;
    for (const auto& [id, role] : leaves) {
      if (root.role != Role::kChannels && role != Role::kElements) continue;
      candidates.insert(maps_of_[id].begin(), maps_of_[id].end());
      // One launch can add up all the parts that a call has left.
      if (role != Role::kPartialSums || graph_[id].kind != Kind::kResult) continue;
      for (const Id other : usage_.users[graph_[id].inputs[0]]) {
        if (graph_[other].kind != Kind::kResult) continue;
        candidates.insert(maps_of_[other].begin(), maps_of_[other].end());
      }
    }
    const auto found =
        std::ranges::find_if(candidates, [&](int task) { return CanJoin(task, root, leaves); });
    if (found != candidates.end()) Join(*found, root);
    return found != candidates.end();
  }

  bool CanJoin(int index, Root root, const std::vector<Expression::Leaf>& leaves) const {
    constexpr int kMostTensorsWritten = 3;
    constexpr int kMostSums = 4;
    const Task& task = tasks_[index];
    if (task.is_hoisted != IsHoisted(root) || !FitsDomain(task, root)) return false;
    for (const Expression::Leaf& leaf : leaves) {
      const auto own = std::ranges::find(task.roots, leaf.id, &Root::id);
      const bool is_own = own != task.roots.end() && own->role == leaf.role;
      if (is_own ? leaf.role == Role::kPartialSums : ready_[leaf.id] >= task.time) return false;
    }
    Expression expression = NewExpression(task.time);
    std::vector<Root> roots = task.roots;
    roots.push_back(root);
    for (const Root& each : roots) AddRoot(expression, each);
    const auto shares_array = [&](const Root& other) {
      const Array* array = graph_[other.id].array;
      return array != nullptr && graph_[root.id].array != nullptr &&
             array->SharesWith(*graph_[root.id].array);
    };
    return expression.is_feasible() && !expression.totals_by_element() &&
           std::ranges::none_of(task.roots, shares_array) &&
           std::ranges::count(roots, Role::kElements, &Root::role) <= kMostTensorsWritten &&
           std::ranges::count(roots, Role::kPartialSums, &Root::role) <= kMostSums &&
           roots.size() + expression.leaves().size() + expression.broadcast_values().size() <=
               ops::kMostMapOperands;
  }

  bool FitsDomain(const Task& task, Root root) const {
    const Shape& domain = DomainOf(task.roots.front());
    if (root.role != Role::kChannels) return !task.goes_by_channel() && DomainOf(root) == domain;
    const Index count = graph_[root.id].shape.count();
    if (task.goes_by_channel()) return count == 1 || count == domain.count();
    Expression expression = NewExpression(task.time);
    for (const Root& each : task.roots) AddRoot(expression, each);
    const AxisSpan span = expression.span();
    return count == 1 || count == domain.count(span.first, span.last) ||
           (span.last == 2 && count == domain[1]);
  }

  void Join(int index, Root root) {
    Task& task = tasks_[index];
    task.roots.push_back(root);
    Expression expression = NewExpression(task.time);
    AddRoot(expression, root);
    std::vector<Id> results = {root.id};
    // The map can leave these for later ones, which then need not add up the same parts.
    for (const Id id : expression.broadcast_values()) {
      const bool has_room = task.roots.size() + expression.leaves().size() < ops::kMostMapOperands;
      if (ready_[id] != kNever || is_steady_[id] || !has_room) continue;
      task.roots.push_back({id, Role::kChannels});
      results.push_back(id);
    }
    for (const Id id : results) {
      ready_[id] = task.time;
      maps_of_[id].push_back(index);
    }
    for (const Expression::Leaf& leaf : expression.leaves()) maps_of_[leaf.id].push_back(index);
    last_map_of_layer_[graph_[root.id].layer] = index;
  }

  /// For a value that no step reads: an addition to an array, or a small one that is saved.
  void PlaceByChannel(Id id) {
    if (ready_[id] != kNever || !IsInlinableByChannel(id)) return;
    if (IsWrittenByProduct(id)) return;
    const Root root{id, Role::kChannels};
    const std::vector<Expression::Leaf> leaves = DemandLeaves(root);
    if (TryToMerge(root, leaves)) return;
    const auto sibling = last_map_of_layer_.find(graph_[id].layer);
    if (leaves.empty() && sibling != last_map_of_layer_.end() &&
        CanJoin(sibling->second, root, {})) {
      return Join(sibling->second, root);
    }
    Time time = kAtHand;
    for (const Expression::Leaf& leaf : leaves) time = std::max(time, ready_[leaf.id]);
    constexpr Time kInstant = 0x1p-24;
    StartMap(root, time == kAtHand ? Now() : time + kInstant * Now());
  }

  bool IsInlinableByChannel(Id id) const {
    const Node& node = graph_[id];
    return IsInlinable(node) || node.kind == Kind::kAccumulate || node.kind == Kind::kReshape;
  }

  /// A weight gradient adds to its array itself.
  bool IsWrittenByProduct(Id id) {
    if (graph_[id].kind != Kind::kAccumulate) return false;
    const Id value = graph_[id].inputs[0];
    const ProductOp* product = ProductOf(graph_[value]);
    if (product == nullptr || !product->gives_weights() || usage_.users[value].size() > 1)
      return false;
    targets_[value] = id;
    return true;
  }

  /// Goes from the last task to the first, and leaves out the results that nothing came to read.
  std::vector<Step> MakeSteps() {
    std::vector<bool> is_read(graph_.size());
    for (Id id = 0; id < graph_.size(); ++id) {
      const Supply saved = goal_.SavedAs(id);
      is_read[id] = (saved != Supply::kNone && saved != Supply::kMask) ||
                    graph_[id].kind == Kind::kAccumulate || graph_[id].kind == Kind::kMask;
    }
    std::ranges::stable_sort(tasks_, std::greater(), &Task::time);
    std::vector<Step> steps;
    for (Task& task : tasks_) {
      std::erase_if(task.roots, [&](const Root& root) { return !is_read[root.id]; });
      std::optional<Step> step = task.call >= 0 ? CallStep(task, is_read) : MapStep(task);
      if (!step) continue;
      step->is_hoisted = task.is_hoisted;
      for (const Id input : step->inputs) is_read[input] = true;
      steps.push_back(*std::move(step));
    }
    std::ranges::reverse(steps);
    return steps;
  }

  std::optional<Step> CallStep(const Task& task, const std::vector<bool>& is_read) {
    const Id id = task.call;
    const Node& node = graph_[id];
    Step step{node.op != nullptr ? node.op : ReshapeOp(), node.inputs, {}, {node.layer}};
    AddLayers(step, products_.layers[id]);
    if (node.has_effect()) return step;

    step.results = {targets_.contains(id) ? targets_[id] : id};
    for (const Id user : usage_.users[id]) {
      const Node& result = graph_[user];
      if (result.kind != Kind::kResult || !is_read[user] || ready_[user] != task.time) continue;
      step.results.resize(std::max<size_t>(step.results.size(), result.result + 1), -1);
      step.results[result.result] = user;
    }
    if (step.results.size() == 1 && !is_read[step.results[0]]) return std::nullopt;
    return step;
  }

  std::optional<Step> MapStep(const Task& task) const {
    if (task.roots.empty()) return std::nullopt;
    Expression expression = NewExpression(task.time);
    Step step;
    std::vector<MapOp::Result> results;
    std::optional<Shape> shape;
    Index channels = 1;
    for (const Root& root : task.roots) {
      results.push_back({root.role, AddRoot(expression, root)});
      step.results.push_back(root.id);
      if (root.role != Role::kChannels) shape = DomainOf(root);
      if (root.role == Role::kChannels && graph_[root.id].shape.count() != 1) {
        channels = graph_[root.id].shape.count();
      }
    }
    std::vector<Role> inputs;
    for (const auto& [id, role] : expression.leaves()) {
      step.inputs.push_back(id);
      inputs.push_back(role);
    }
    std::vector<int> layers;
    for (const Id id : expression.inlined()) {
      if (IsOwn(id)) layers.push_back(graph_[id].layer);
    }
    if (layers.empty()) layers = {graph_[task.roots.front().id].layer};
    AddLayers(step, layers);
    step.op = std::make_shared<MapOp>(shape.value_or(Shape{channels}),
                                      shape ? expression.span() : AxisSpan{0, 1},
                                      expression.formula(), std::move(inputs), std::move(results));
    return step;
  }

  static void AddLayers(Step& step, std::vector<int> layers) {
    std::ranges::sort(layers);
    for (const int layer : layers) {
      if (std::ranges::count(step.layers, layer) == 0) step.layers.push_back(layer);
    }
  }

  Graph graph_;
  const Goal& goal_;
  FusedProducts products_;
  const Usage usage_;
  const std::vector<bool> is_steady_;
  const std::vector<bool> is_stored_;

  std::vector<Task> tasks_;
  /// For each value, the time of the task that computes it, and the maps that read or compute it.
  std::vector<Time> ready_;
  std::vector<std::vector<int>> maps_of_;
  std::map<Id, Time> called_;
  std::map<int, int> last_map_of_layer_;
  /// For a weight gradient, the node that adds it to an array.
  std::map<Id, Id> targets_;
  std::map<Id, Id> masks_;
};

}  // namespace

Schedule Fuse(Graph graph, const Goal& goal) {
  std::vector<Id> order(goal.last);
  std::iota(order.begin(), order.end(), 0);
  FusedProducts products = FuseEpilogues(graph, order, goal);
  return Scheduler(std::move(graph), goal, std::move(products)).Run();
}

}  // namespace caffe::graph
