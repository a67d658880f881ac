#include "caffe/graph/passes/simplify.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "caffe/graph/ops/arrays.hpp"
#include "caffe/graph/ops/moments.hpp"
#include "caffe/graph/ops/pooling.hpp"
#include "caffe/graph/ops/product.hpp"
#include "caffe/graph/ops/views.hpp"

namespace caffe::graph {
namespace {

class Simplifier {
 public:
  JointGraph Run(const JointGraph& source) {
    std::vector<Id> renamed;
    Id first_backward = -1;
    for (Id id = 0; id < source.graph.size(); ++id) {
      is_backward_ = id >= source.first_backward;
      if (id == source.first_backward) first_backward = graph_.size();
      Node node = source.graph[id];
      for (Id& input : node.inputs) input = renamed[input];
      graph_.set_layer(node.layer);
      renamed.push_back(Rewrite(std::move(node)));
    }
    if (first_backward < 0) first_backward = graph_.size();
    return {std::move(graph_), first_backward};
  }

 private:
  /// value = core * factor, where the factor is a constant or goes by channel. Either may be -1.
  struct Factored {
    Id core;
    Id factor;
  };

  Id Rewrite(Node node) {
    const std::vector<Id> x = node.inputs;
    switch (node.kind) {
      case Kind::kIdentity:
      case Kind::kDerivative:
        return x[0];
      case Kind::kConstant:
        return Constant(node.shape, node.constant);
      case Kind::kPrimitive:
        return Apply(node.primitive, x);
      case Kind::kBroadcast:
        return Broadcast(x[0], node.shape, node.span);
      case Kind::kReshape:
        return Reshape(x[0], node.shape);
      case Kind::kSum:
        return Sum(x[0], node.span);
      case Kind::kMean:
        return Mean(x[0], node.span);
      case Kind::kVariance:
        return Variance(x[0], node.span);
      default:
        break;
    }
    if (OrderOf(node) != nullptr) return Permute(x[0], *OrderOf(node));
    if (node.kind == Kind::kEffect && node.array != nullptr && !x.empty() &&
        graph_[x[0]].IsConstant(0)) {
      StoreZeros(graph_, *node.array);
      return graph_.size() - 1;
    }
    return graph_.Add(std::move(node)).id();
  }

  /// Adds a node that depends on nothing but its fields, unless there is one like it.
  Id Intern(Node node) {
    const auto [entry, is_new] = known_.try_emplace({node.inputs,
                                                     node.kind,
                                                     node.primitive,
                                                     std::bit_cast<std::uint64_t>(node.constant),
                                                     node.span.first,
                                                     node.span.last,
                                                     {node.shape.begin(), node.shape.end()}},
                                                    graph_.size());
    if (is_new) graph_.Add(std::move(node));
    return entry->second;
  }

  Shape ShapeOf(Id id) const { return graph_[id].shape; }
  bool IsConstant(Id id) const { return graph_[id].kind == Kind::kConstant; }

  Id Constant(const Shape& shape, double value) {
    return Intern({.kind = Kind::kConstant, .shape = shape, .constant = value});
  }

  Id Plain(Primitive primitive, std::vector<Id> x) {
    if (primitive == Primitive::kAdd || primitive == Primitive::kMultiply) std::ranges::sort(x);
    const Shape shape = ShapeOf(x[0]);
    return Intern(
        {.kind = Kind::kPrimitive, .shape = shape, .inputs = std::move(x), .primitive = primitive});
  }

  Id Apply(Primitive primitive, const std::vector<Id>& x) {
    if (std::ranges::all_of(x, [this](Id id) { return IsConstant(id); })) return Fold(primitive, x);
    if (const std::optional<std::vector<Id>> rows = AsMatrices(x)) {
      return Reshape(Apply(primitive, *rows), ShapeOf(x[0]));
    }
    switch (primitive) {
      case Primitive::kAdd:
        if (graph_[x[0]].IsConstant(0)) return x[1];
        return graph_[x[1]].IsConstant(0) ? x[0] : Plain(primitive, x);
      case Primitive::kSubtract:
        return Subtract(x[0], x[1]);
      case Primitive::kMultiply:
        return Multiply(x[0], x[1]);
      case Primitive::kPower:
        if (graph_[x[1]].IsConstant(2)) return Plain(Primitive::kMultiply, {x[0], x[0]});
        return graph_[x[1]].IsConstant(1) ? x[0] : Plain(primitive, x);
      case Primitive::kSelect:
        return Select(x[0], x[1], x[2]);
      default:
        return Plain(primitive, x);
    }
  }

  /// Products and row norms give matrices, which layers hand on with more axes. What follows by
  /// element fuses with them only if it is done on the matrices too.
  std::optional<std::vector<Id>> AsMatrices(std::vector<Id> x) {
    const Shape shape = ShapeOf(x[0]);
    const int last = shape.rank() - 1;
    if (last < 2) return std::nullopt;
    const Shape matrix{shape.count(0, last), shape[last]};
    const auto is_matrix = [&](Id id) {
      return graph_[id].kind == Kind::kReshape && ShapeOf(graph_[id].inputs[0]) == matrix;
    };
    const auto goes_by_other_axes = [&](Id id) {
      const Node& node = graph_[id];
      return node.kind == Kind::kBroadcast && !node.span.empty() && node.span.first != last;
    };
    if (std::ranges::none_of(x, is_matrix) || std::ranges::any_of(x, goes_by_other_axes)) {
      return std::nullopt;
    }
    for (Id& id : x) {
      const Node node = graph_[id];
      id = node.kind == Kind::kBroadcast
               ? Broadcast(node.inputs[0], matrix, node.span.empty() ? AxisSpan() : AxisSpan{1, 2})
               : Reshape(id, matrix);
    }
    return x;
  }

  Id Permute(Id x, std::vector<int> order) {
    if (const std::vector<int>* earlier = OrderOf(graph_[x])) {
      for (int& axis : order) axis = (*earlier)[axis];
      x = graph_[x].inputs[0];
    }
    return graph::Permute({graph_, x}, order).id();
  }

  Id Fold(Primitive primitive, const std::vector<Id>& x) {
    double result = 0;
    ops::PrimitiveCall<double> call{primitive, 1, {}, &result};
    for (size_t i = 0; i < x.size(); ++i) call.arguments[i] = &graph_[x[i]].constant;
    ops::Evaluate(call);
    return Constant(ShapeOf(x[0]), result);
  }

  /// For a sum of two, the one that is not `term`; else -1.
  Id OtherTerm(Id sum, Id term) const {
    const Node& node = graph_[sum];
    if (!node.Is(Primitive::kAdd)) return -1;
    if (node.inputs[0] == term) return node.inputs[1];
    return node.inputs[1] == term ? node.inputs[0] : -1;
  }

  /// For x + an offset for each entry of `span`, the two; else nothing.
  std::optional<std::pair<Id, Id>> SplitOffset(Id id, AxisSpan span) const {
    for (const Id input : graph_[id].inputs) {
      const Node& term = graph_[input];
      if (graph_[id].Is(Primitive::kAdd) && term.kind == Kind::kBroadcast && term.span == span) {
        return std::pair(OtherTerm(id, input), term.inputs[0]);
      }
    }
    return std::nullopt;
  }

  /// A bias cancels against the mean of the biased values.
  Id Subtract(Id a, Id b) {
    if (graph_[b].IsConstant(0)) return a;
    const Node subtrahend = graph_[b];
    if (subtrahend.kind == Kind::kBroadcast) {
      const auto biased = SplitOffset(a, subtrahend.span);
      const Id mean = biased ? OtherTerm(subtrahend.inputs[0], biased->second) : -1;
      if (mean >= 0) return Subtract(biased->first, Broadcast(mean, ShapeOf(a), subtrahend.span));
    }
    return Plain(Primitive::kSubtract, {a, b});
  }

  bool IsFactor(Id id) const { return IsConstant(id) || graph_[id].kind == Kind::kBroadcast; }

  Factored Factor(Id id) const {
    if (IsFactor(id)) return {-1, id};
    const Node& node = graph_[id];
    if (!node.Is(Primitive::kMultiply)) return {id, -1};
    if (IsFactor(node.inputs[1])) return {node.inputs[0], node.inputs[1]};
    return IsFactor(node.inputs[0]) ? Factored{node.inputs[1], node.inputs[0]} : Factored{id, -1};
  }

  /// Whether a factor is the same for all elements of each entry of `span`, and no coarser.
  bool GoesBy(Id factor, AxisSpan span) const {
    return IsConstant(factor) || graph_[factor].span == span;
  }

  /// The value of such a factor for each entry.
  Id PerEntry(Id factor, const Shape& flat) {
    return IsConstant(factor) ? Constant(flat, graph_[factor].constant) : graph_[factor].inputs[0];
  }

  /// The product of two factors as one, or -1 if they go by different axes.
  Id Combine(Id a, Id b) {
    if (a < 0 || b < 0) return std::max(a, b);
    if (IsConstant(a) && IsConstant(b)) return Fold(Primitive::kMultiply, {a, b});
    const Node model = graph_[IsConstant(a) ? b : a];
    if (!GoesBy(a, model.span) || !GoesBy(b, model.span)) return -1;
    const Shape flat = ShapeOf(model.inputs[0]);
    const Id first = PerEntry(a, flat);
    return Broadcast(Apply(Primitive::kMultiply, {first, PerEntry(b, flat)}), model.shape,
                     model.span);
  }

  Id Multiply(Id a, Id b) {
    for (const auto& [x, y] : {std::pair(a, b), std::pair(b, a)}) {
      if (graph_[y].IsConstant(1)) return x;
      const Node gate = graph_[y];
      if (is_backward_ && gate.Is(Primitive::kSelect) && graph_[gate.inputs[1]].IsConstant(1) &&
          graph_[gate.inputs[2]].IsConstant(0)) {
        return Select(gate.inputs[0], x, gate.inputs[2]);
      }
    }
    const auto [core_a, factor_a] = Factor(a);
    const auto [core_b, factor_b] = Factor(b);
    // In a forward pass, a and b are likelier to be in memory than their cores.
    const bool has_two_cores = core_a >= 0 && core_b >= 0;
    const Id factor = has_two_cores && !is_backward_ ? -1 : Combine(factor_a, factor_b);
    if (factor < 0) return Plain(Primitive::kMultiply, {a, b});
    const Id core = has_two_cores ? Multiply(core_a, core_b) : std::max(core_a, core_b);
    if (core < 0) return factor;
    return graph_[factor].IsConstant(1) ? core : Plain(Primitive::kMultiply, {core, factor});
  }

  /// Whether `id` is a ReLU of a product and its bias, whose gradient is needed nowhere else.
  bool IsRectifiedProduct(Id id) const {
    const Node& node = graph_[id];
    if (!node.Is(Primitive::kMax) || !graph_[node.inputs[1]].IsConstant(0)) return false;
    const auto biased = SplitOffset(node.inputs[0], {1, 2});
    return ProductOf(graph_[biased ? biased->first : node.inputs[0]]) != nullptr;
  }

  /// A maximum is one of its inputs, so a ReLU before it can be undone on the pooled values, which
  /// are fewer.
  Id Select(Id condition, Id a, Id b) {
    const Node test = graph_[condition];
    Node unpool = graph_[a];
    const auto* const op = dynamic_cast<const PoolGradientOp*>(unpool.op.get());
    if (op == nullptr || op->problem().method != ops::PoolMethod::kMax ||
        !graph_[b].IsConstant(0) || !test.Is(Primitive::kGreater) ||
        !graph_[test.inputs[1]].IsConstant(0)) {
      return Plain(Primitive::kSelect, {condition, a, b});
    }
    const Id pooled = graph_[unpool.inputs[1]].inputs[0];
    if (graph_[pooled].inputs[0] != test.inputs[0] || !IsRectifiedProduct(test.inputs[0])) {
      return Plain(Primitive::kSelect, {condition, a, b});
    }
    const Id zero = Constant(ShapeOf(pooled), 0);
    unpool.inputs[0] = Select(Plain(Primitive::kGreater, {pooled, zero}), unpool.inputs[0], zero);
    const Id id = graph_.Add(std::move(unpool)).id();
    conserving_unpools_.insert(id);
    return id;
  }

  Id Broadcast(Id flat, const Shape& shape, AxisSpan span) {
    if (IsConstant(flat)) return Constant(shape, graph_[flat].constant);
    return Intern({.kind = Kind::kBroadcast, .shape = shape, .inputs = {flat}, .span = span});
  }

  Id Reshape(Id x, const Shape& shape) {
    if (graph_[x].kind == Kind::kReshape) x = graph_[x].inputs[0];
    if (IsConstant(x)) return Constant(shape, graph_[x].constant);
    if (graph_[x].shape == shape) return x;
    return Intern({.kind = Kind::kReshape, .shape = shape, .inputs = {x}});
  }

  Id Total(Id parts) {
    return Intern({.kind = Kind::kTotal, .shape = ShapeOf(parts), .inputs = {parts}});
  }

  Id Sum(Id x, AxisSpan span) {
    const Shape flat{ShapeOf(x).count(span.first, span.last)};
    const auto [core, factor] = Factor(x);
    if (core >= 0 && factor >= 0 && GoesBy(factor, span)) {
      const Id sum = Sum(core, span);
      return Multiply(sum, PerEntry(factor, flat));
    }
    if (conserving_unpools_.contains(x) && span.last <= 2) return Sum(graph_[x].inputs[0], span);
    return Total(Intern({.kind = Kind::kPartialSums, .shape = flat, .inputs = {x}, .span = span}));
  }

  /// The call whose results are the pivots, the sums and the sums of squares.
  Id MomentsOf(Id x, AxisSpan span) {
    const auto [entry, is_new] = moments_.try_emplace({x, span.first, span.last}, graph_.size());
    if (is_new) {
      const Shape flat{ShapeOf(x).count(span.first, span.last)};
      graph_.Call(std::make_shared<MomentsOp>(span), {{graph_, x}}, {flat, flat, flat});
    }
    return entry->second;
  }

  /// The mean of the deviations from the pivot, or of their squares.
  Id Moment(Id x, AxisSpan span, int order) {
    const Id total = Total(MomentsOf(x, span) + order);
    const Shape flat = ShapeOf(total);
    const double share =
        static_cast<double>(flat.count()) / static_cast<double>(ShapeOf(x).count());
    return Multiply(total, Constant(flat, share));
  }

  Id Mean(Id x, AxisSpan span) {
    if (const auto biased = SplitOffset(x, span)) {
      return Plain(Primitive::kAdd, {Mean(biased->first, span), biased->second});
    }
    return Plain(Primitive::kAdd, {MomentsOf(x, span), Moment(x, span, 1)});
  }

  Id Variance(Id x, AxisSpan span) {
    if (const auto biased = SplitOffset(x, span)) return Variance(biased->first, span);
    const Id mean = Moment(x, span, 1);
    const Id square = Plain(Primitive::kMultiply, {mean, mean});
    const Id difference = Plain(Primitive::kSubtract, {Moment(x, span, 2), square});
    return Plain(Primitive::kMax, {difference, Constant(ShapeOf(mean), 0)});
  }

  Graph graph_;
  bool is_backward_ = false;
  std::map<
      std::tuple<std::vector<Id>, Kind, Primitive, std::uint64_t, int, int, std::vector<Index>>, Id>
      known_;
  std::map<std::tuple<Id, int, int>, Id> moments_;
  /// Gradients of poolings that hand on every non-zero value, and so have the same sums.
  std::set<Id> conserving_unpools_;
};

}  // namespace

JointGraph Simplify(const JointGraph& source) { return Simplifier().Run(source); }

}  // namespace caffe::graph
