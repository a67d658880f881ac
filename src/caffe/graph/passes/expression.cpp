#include "caffe/graph/passes/expression.hpp"

#include <algorithm>

namespace caffe::graph {

using ops::Role;

bool IsInlinable(const Node& node) {
  return node.kind == Kind::kPrimitive || node.kind == Kind::kConstant ||
         node.kind == Kind::kBroadcast || node.kind == Kind::kTotal;
}

void Expression::Span(AxisSpan span) {
  if (span.empty() || span == span_) return;
  // Images can have operands for each channel beside those for each channel of each sample.
  has_conflict_ = has_conflict_ || (!span_.empty() && (span.last != 2 || span_.last != 2));
  span_ = span_.empty() ? span : AxisSpan{0, 2};
}

int Expression::CountLeaves(Role role) const {
  return static_cast<int>(std::ranges::count(leaves_, role, &Leaf::role));
}

bool Expression::is_feasible() const {
  constexpr int kMostElementInputs = 5;
  constexpr int kMostPartialInputs = 4;
  constexpr int kMostInputs = 20;
  constexpr int kMostTerms = 96;
  const bool spans_too_much = totals_by_element_ && !span_.empty();
  return !has_conflict_ && !spans_too_much &&
         (totals_by_element_ || CountLeaves(Role::kElements) <= kMostElementInputs) &&
         CountLeaves(Role::kPartialSums) <= kMostPartialInputs &&
         std::ssize(leaves_) <= kMostInputs && formula_.size() <= kMostTerms;
}

int Expression::Use(Id id, bool by_channel) {
  const Node& node = graph_[id];
  const Source source = node.kind == Kind::kConstant ? Source::kInlined : source_of_(id);
  // By channel everything is row-major, so a new shape changes nothing.
  const bool is_transparent = by_channel && node.kind == Kind::kReshape;
  if (source == Source::kInlined && (IsInlinable(node) || is_transparent)) {
    return Inline(id, by_channel);
  }
  if (source != Source::kMask) return Read(id, by_channel ? Role::kChannels : Role::kElements);
  has_conflict_ = has_conflict_ || by_channel;
  Span({1, 2});
  return Read(id, Role::kMask);
}

int Expression::Read(Id id, Role role) {
  for (int term = 0; term < formula_.size(); ++term) {
    const int input = formula_.terms[term].input;
    if (input >= 0 && leaves_[input].id == id && leaves_[input].role == role) return term;
  }
  leaves_.push_back({id, role});
  return formula_.Input(static_cast<int>(leaves_.size()) - 1);
}

int Expression::InlineBroadcast(const Node& node, bool by_channel) {
  has_conflict_ = has_conflict_ || (by_channel && !node.span.empty());
  const Id operand = node.inputs[0];
  const int term = Use(operand, true);
  if (by_channel) return term;
  Span(node.span);
  if (formula_.terms[term].kind == ops::Formula::Kind::kPrimitive &&
      std::ranges::count(broadcast_values_, operand) == 0) {
    broadcast_values_.push_back(operand);
  }
  return term;
}

int Expression::Inline(Id id, bool by_channel) {
  for (const Known& known : known_) {
    if (known.id == id && known.by_channel == by_channel) return known.term;
  }
  const Node& node = graph_[id];
  int term = -1;
  if (node.kind == Kind::kConstant) {
    term = formula_.Constant(node.constant);
  } else if (node.kind == Kind::kBroadcast) {
    term = InlineBroadcast(node, by_channel);
  } else if (node.kind == Kind::kReshape) {
    term = Use(node.inputs[0], true);
  } else if (node.kind == Kind::kTotal) {
    totals_by_element_ = totals_by_element_ || !by_channel;
    term = Read(node.inputs[0], Role::kPartialSums);
  } else {
    std::array arguments = {-1, -1, -1};
    for (size_t i = 0; i < node.inputs.size(); ++i) arguments[i] = Use(node.inputs[i], by_channel);
    term = formula_.Apply(node.primitive, arguments[0], arguments[1], arguments[2]);
    if (!by_channel) inlined_.push_back(id);
  }
  known_.push_back({id, by_channel, term});
  return term;
}

}  // namespace caffe::graph
