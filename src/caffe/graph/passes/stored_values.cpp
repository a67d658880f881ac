#include "caffe/graph/passes/stored_values.hpp"

#include <utility>

namespace caffe::graph {
namespace {

class StoreChooser {
 public:
  StoreChooser(const Graph& graph, const Goal& goal, const Usage& usage,
               const std::vector<bool>& is_steady)
      : graph_(graph),
        goal_(goal),
        usage_(usage),
        is_steady_(is_steady),
        stored_(usage.is_tensor) {}

  std::vector<bool> Run(const std::vector<Id>& order) {
    for (const Id id : order) {
      if (!usage_.is_live[id]) continue;
      const Kind kind = graph_[id].kind;
      if (kind == Kind::kBroadcast || kind == Kind::kAccumulate) {
        JudgeChannelOperand(id);
      } else if (kind == Kind::kPartialSums) {
        JudgeSummand(graph_[id]);
      } else if (kind == Kind::kPrimitive) {
        JudgePrimitive(id);
      }
    }
    return std::move(stored_);
  }

 private:
  Expression NewExpression() const {
    return {graph_, [this](Id id) {
              return stored_[id] ? Expression::Source::kTensor : SourceOfGiven(goal_, id);
            }};
  }

  void Store(Id id) {
    if (graph_[id].kind != Kind::kConstant && goal_.GivenAs(id) == Supply::kNone)
      stored_[id] = true;
  }

  void JudgeChannelOperand(Id reader) {
    const Id operand = graph_[reader].inputs[0];
    Expression expression = NewExpression();
    const int term = expression.UseByChannel(operand);
    const bool computes = expression.formula().terms[term].kind == ops::Formula::Kind::kPrimitive;
    const bool is_worth_hoisting = computes && is_steady_[operand] && !is_steady_[reader] &&
                                   graph_[reader].kind == Kind::kBroadcast;
    if (expression.is_feasible() && !is_worth_hoisting) return;
    Id value = operand;
    while (graph_[value].kind == Kind::kReshape) value = graph_[value].inputs[0];
    Store(value);
  }

  void JudgeSummand(const Node& sum) {
    Expression expression = NewExpression();
    expression.UseByElement(sum.inputs[0]);
    expression.Span(sum.span);
    if (!expression.is_feasible() || expression.totals_by_element()) Store(sum.inputs[0]);
  }

  Expression ExpressionOf(Id id) const {
    Expression expression = NewExpression();
    expression.AddByElement(id);
    if (goal_.SavedAs(id) == Supply::kMask) expression.Span({1, 2});
    return expression;
  }

  void JudgePrimitive(Id id) {
    const std::vector<Id>& inputs = graph_[id].inputs;
    // Broadcasts are the last to be stored, since they make a large tensor of a small one.
    for (const bool broadcasts : {false, true}) {
      for (const Id input : inputs) {
        const bool is_due = (graph_[input].kind == Kind::kBroadcast) == broadcasts;
        if (is_due && IsInlinable(graph_[input]) && !Fits(id)) Store(input);
      }
    }
    if (!usage_.is_by_element[id] || usage_.users[id].size() < 2) return;
    if (ExpressionOf(id).CountLeaves(ops::Role::kElements) > 2) Store(id);
  }

  bool Fits(Id id) const {
    if (usage_.is_by_element[id]) return ExpressionOf(id).is_feasible();
    Expression by_channel = NewExpression();
    by_channel.AddByChannel(id);
    return by_channel.is_feasible() || ExpressionOf(id).is_feasible();
  }

  const Graph& graph_;
  const Goal& goal_;
  const Usage& usage_;
  const std::vector<bool>& is_steady_;
  std::vector<bool> stored_;
};

}  // namespace

Expression::Source SourceOfGiven(const Goal& goal, Id id) {
  switch (goal.GivenAs(id)) {
    case Supply::kTensor:
    case Supply::kByChannel:
      return Expression::Source::kTensor;
    case Supply::kMask:
      return Expression::Source::kMask;
    default:
      return Expression::Source::kInlined;
  }
}

std::vector<bool> ChooseStoredValues(const Graph& graph, const std::vector<Id>& order,
                                     const Goal& goal, const Usage& usage,
                                     const std::vector<bool>& is_steady) {
  return StoreChooser(graph, goal, usage, is_steady).Run(order);
}

}  // namespace caffe::graph
