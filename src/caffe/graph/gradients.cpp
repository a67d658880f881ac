#include "caffe/graph/gradients.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "caffe/graph/op.hpp"
#include "caffe/graph/values.hpp"

namespace caffe::graph {
namespace {

/// For y = x ^ power.
Value GradientOfPower(Value x, Value power, Value y, Value g, bool is_for_base) {
  if (!is_for_base) return g * Select(Equal(x, 0), 0, y * Log(x));
  const Node exponent = y.graph()[power.id()];
  if (exponent.kind != Kind::kConstant) {
    return g * Select(Equal(power, 0), 0, Pow(x, power - 1) * power);
  }
  return exponent.constant == 0 ? Value() : g * (Pow(x, exponent.constant - 1) * exponent.constant);
}

/// The gradient of argument `which` of y = primitive(x), from g, that of y.
Value GradientOfArgument(Primitive primitive, const Values& x, Value y, Value g, size_t which) {
  const bool is_first = which == 0;
  switch (primitive) {
    case Primitive::kAdd:
      return g;
    case Primitive::kSubtract:
      return is_first ? g : -g;
    case Primitive::kMultiply:
      return g * x[1 - which];
    case Primitive::kDivide:
      return is_first ? g / x[1] : -(g * y) / x[1];
    case Primitive::kMultiplyAdd:
      return which == 2 ? g : g * x[1 - which];
    case Primitive::kMax:
      return is_first ? Select(x[1] > x[0], 0, g) : Select(x[1] > x[0], g, 0);
    case Primitive::kMin:
      return is_first ? Select(x[1] < x[0], 0, g) : Select(x[1] < x[0], g, 0);
    case Primitive::kPower:
      return GradientOfPower(x[0], x[1], y, g, is_first);
    case Primitive::kRemainder:
      return is_first ? g : -g * Truncate(x[0] / x[1]);
    case Primitive::kGreater:
    case Primitive::kEqual:
    case Primitive::kFloor:
    case Primitive::kRound:
      return {};
    case Primitive::kSelect:
      if (is_first) return {};
      return which == 1 ? Select(x[0], g, 0) : Select(x[0], 0, g);
    case Primitive::kAbs:
      return g * ((x[0] > 0) - (x[0] < 0));
    case Primitive::kSqrt:
      return g * (0.5 / y);
    case Primitive::kExp:
      return g * y;
    case Primitive::kExpm1:
      return g * Exp(x[0]);
    case Primitive::kLog:
      return g / x[0];
    case Primitive::kLog1p:
      return g / (x[0] + 1);
    case Primitive::kTanh:
      return g * (1 - y * y);
    case Primitive::kErf:
      return g * (Exp(-(x[0] * x[0])) * (2 * std::numbers::inv_sqrtpi));
    case Primitive::kSin:
      return g * Cos(x[0]);
    case Primitive::kCos:
      return -g * Sin(x[0]);
    case Primitive::kAtan:
      return g / (x[0] * x[0] + 1);
  }
  return {};
}

/// The gradient of input `which` of a node that has one result and no op.
Value GradientOfInput(const Node& node, const Values& x, Value y, Value g, size_t which) {
  const Shape shape = x[which].shape();
  const double share = static_cast<double>(node.shape.count()) / static_cast<double>(shape.count());
  switch (node.kind) {
    case Kind::kPrimitive:
      return GradientOfArgument(node.primitive, x, y, g, which);
    case Kind::kBroadcast:
      return Sum(g, node.span);
    case Kind::kReshape:
      return Reshape(g, shape);
    case Kind::kIdentity:
      return g;
    case Kind::kDerivative:
      return which == 1 ? g * x[2] : Value();
    case Kind::kSum:
      return Broadcast(g, shape, node.span);
    case Kind::kMean:
      return Broadcast(g * share, shape, node.span);
    case Kind::kVariance:
      // The deviations add up to zero, so nothing goes through the mean.
      if (which == 1) return {};
      return (x[0] - Broadcast(x[1], shape, node.span)) *
             Broadcast(g * (2 * share), shape, node.span);
    default:
      return {};
  }
}

class Differentiator {
 public:
  Differentiator(Graph& graph, Id first, Id last, GradientTerms seeds,
                 const std::vector<Id>& wanted)
      : graph_(graph), first_(first), leads_to_wanted_(last - first), terms_(std::move(seeds)) {
    for (const Id id : wanted) leads_to_wanted_[id - first] = true;
    for (Id id = first; id < last; ++id) {
      const auto leads = [this](Id input) { return LeadsToWanted(input); };
      if (std::ranges::any_of(graph[id].inputs, leads)) leads_to_wanted_[id - first] = true;
    }
  }

  GradientTerms Run() {
    for (Id id = first_ + static_cast<Id>(leads_to_wanted_.size()) - 1; id >= first_; --id) {
      // A copy, since the graph grows.
      const Node node = graph_[id];
      GradientCall call;
      for (const Id input : node.inputs) {
        call.inputs.emplace_back(graph_, input);
        call.wanted.push_back(LeadsToWanted(input));
      }
      if (node.kind == Kind::kResult || std::ranges::count(call.wanted, true) == 0) continue;
      call.results = node.kind == Kind::kCall ? graph_.ResultsOf(id) : Values{{graph_, id}};
      for (const Value& result : call.results) {
        call.gradients.push_back(SumOfTerms(std::move(terms_[result.id()])));
      }
      PassBack(node, call);
    }
    return std::move(terms_);
  }

 private:
  bool LeadsToWanted(Id id) const { return id >= first_ && leads_to_wanted_[id - first_]; }

  void PassBack(const Node& node, const GradientCall& call) {
    if (std::ranges::none_of(call.gradients, &Value::operator bool)) return;
    const Values of_op = node.kind == Kind::kCall ? node.op->Gradient(call) : Values();
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (!call.wanted[i]) continue;
      const Value term =
          node.kind == Kind::kCall
              ? of_op[i]
              : GradientOfInput(node, call.inputs, call.results[0], call.gradients[0], i);
      if (term) terms_[node.inputs[i]].push_back(term);
    }
  }

  Graph& graph_;
  Id first_;
  std::vector<bool> leads_to_wanted_;
  GradientTerms terms_;
};

}  // namespace

GradientTerms Differentiate(Graph& graph, Id first, Id last, GradientTerms seeds,
                            const std::vector<Id>& wanted) {
  return Differentiator(graph, first, last, std::move(seeds), wanted).Run();
}

Value SumOfTerms(Values terms) {
  std::ranges::stable_sort(terms, {}, &Value::id);
  Value sum;
  for (const Value& term : terms) sum = sum ? sum + term : term;
  return sum;
}

}  // namespace caffe::graph
