#include "caffe/graph/passes/integer_fusion.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "caffe/graph/ops/integers.hpp"
#include "caffe/graph/ops/parts.hpp"
#include "caffe/graph/ops/pooling.hpp"
#include "caffe/graph/passes/usage.hpp"
#include "caffe/graph/values.hpp"

namespace caffe::graph {
namespace {

using ops::int8::Rounding;

/// Copies a graph, with other values in place of some that the forward pass needs. The nodes that
/// those replace stay, and are dead unless something else reads them.
class ForwardRewrite {
 public:
  explicit ForwardRewrite(const JointGraph& joint)
      : source_(joint.graph),
        first_backward_(joint.first_backward),
        usage_(source_, IdsBefore(first_backward_), {0, first_backward_, {}, {}}) {}
  virtual ~ForwardRewrite() = default;

  JointGraph Run() {
    std::vector<Id> copies;
    Id first_backward = 0;
    for (Id id = 0; id < source_.size(); ++id) {
      Node node = source_[id];
      for (Id& input : node.inputs) input = (node.kind == Kind::kResult ? copies : renamed_)[input];
      graph_.set_layer(node.layer);
      // A call's results follow it at once.
      const Value other = id < first_backward_ && usage_.is_live[id] ? Replacement(id) : Value();
      graph_.set_layer(node.layer);
      copies.push_back(graph_.Add(std::move(node)).id());
      renamed_.push_back(other ? other.id() : copies.back());
      if (id < first_backward_) first_backward = graph_.size();
    }
    return {std::move(graph_), first_backward};
  }

 protected:
  /// No value, for a node that stays. Ids are the source's, and Values are the copy's.
  virtual Value Replacement(Id id) = 0;

  const Node& source(Id id) const { return source_[id]; }
  const std::vector<Id>& users(Id id) const { return usage_.users[id]; }
  Value Renamed(Id id) { return {graph_, renamed_[id]}; }
  Graph& graph() { return graph_; }

 private:
  static std::vector<Id> IdsBefore(Id last) {
    std::vector<Id> ids(last);
    std::iota(ids.begin(), ids.end(), 0);
    return ids;
  }

  const Graph& source_;
  const Id first_backward_;
  const Usage usage_;
  Graph graph_;
  std::vector<Id> renamed_;
};

class ConversionMover final : public ForwardRewrite {
 public:
  using ForwardRewrite::ForwardRewrite;

 private:
  Value Replacement(Id id) override {
    const Node& node = source(id);
    if (const std::optional<Quantization> to = QuantizesTo(node)) return Bytes(node.inputs[0], *to);
    if (!IsPlainMaximum(id)) return {};
    const Node input = graph()[Renamed(node.inputs[0]).id()];
    const std::optional<Quantization> from = DequantizesFrom(input);
    if (!from) return {};
    return Dequantize(IntegerPool(*PoolProblemOf(node), {graph(), input.inputs[0]}, *from), *from);
  }

  bool IsPlainMaximum(Id id) const {
    const ops::PoolProblem* const problem = PoolProblemOf(source(id));
    const auto is_choice = [this](Id user) { return source(user).kind == Kind::kResult; };
    return problem != nullptr && problem->method == ops::PoolMethod::kMax &&
           problem->axes.size() <= 2 && std::ranges::none_of(users(id), is_choice);
  }

  /// Between shapes that have the same order in either layout.
  bool IsFreeReshape(const Node& node) const {
    const auto is_flat = [](const Shape& shape) { return shape.rank() < 3 || shape.count(2) == 1; };
    return node.kind == Kind::kReshape && is_flat(node.shape) &&
           is_flat(source(node.inputs[0]).shape);
  }

  bool IsNeededAsReals(Id id, const Quantization& to) const {
    const auto takes_bytes = [&](Id user) { return QuantizesTo(source(user)) == to; };
    return users(id).size() > 1 && !std::ranges::all_of(users(id), takes_bytes);
  }

  Value Bytes(Id reals, const Quantization& to) {
    const std::pair key(Renamed(reals).id(), to);
    if (const auto known = bytes_.find(key); known != bytes_.end()) return known->second;
    return bytes_[key] = NewBytes(reals, to);
  }

  Value NewBytes(Id reals, const Quantization& to) {
    const Node made = graph()[Renamed(reals).id()];
    const std::optional<Quantization> from = DequantizesFrom(made);
    if (from == to) return {graph(), made.inputs[0]};
    const Node& node = source(reals);
    if (IsFreeReshape(node)) return Reshape(Bytes(node.inputs[0], to), node.shape);
    const bool is_join = node.op != nullptr && JoinsChannels(*node.op);
    if (from || IsNeededAsReals(reals, to) || !(is_join || IsPlainMaximum(reals))) {
      return Quantize(Renamed(reals), to);
    }
    Values inputs;
    for (const Id input : node.inputs) inputs.push_back(Bytes(input, to));
    graph().set_layer(node.layer);
    return is_join ? JoinBytes(inputs) : IntegerPool(*PoolProblemOf(node), inputs[0], to);
  }

  std::map<std::pair<Id, Quantization>, Value> bytes_;
};

class IntegerEpilogueFuser final : public ForwardRewrite {
 public:
  using ForwardRewrite::ForwardRewrite;

 private:
  /// The way from an integer op to some value, all of which can join that op.
  struct Lead {
    Id op;
    /// The last first: each node, and the operand that goes by channel.
    std::vector<std::pair<Id, Id>> affine_steps;
    std::optional<Rounding> early;
  };

  Value Replacement(Id id) override {
    if (!QuantizesTo(source(id))) return {};
    auto [rounding, x] = BeforeClamps(id);
    ops::int8::Epilogue epilogue{.result = rounding};
    Value residual;
    if (const auto [term, other] = AsSumWithBytes(x); term >= 0) {
      epilogue.residual = DequantizesFrom(source(other));
      residual = Renamed(source(other).inputs[0]);
      x = term;
    }
    Values inputs;
    std::shared_ptr<const Op> op;
    if (const std::optional<Lead> lead = LeadTo(x)) {
      graph().set_layer(source(lead->op).layer);
      epilogue.early = lead->early;
      inputs = InputsAfter(*lead);
      op = static_cast<const FinishingOp&>(*source(lead->op).op).With(epilogue);
    } else {
      const std::optional<Quantization> from = DequantizesFrom(source(x));
      inputs = {Renamed(from ? source(x).inputs[0] : x)};
      op = std::make_shared<ConvertOp>(from, epilogue);
    }
    if (residual) inputs.push_back(residual);
    return graph().Call(op, inputs, {source(id).shape})[0];
  }

  bool IsPrivate(Id id) const { return users(id).size() == 1; }

  /// What a node that quantizes does together with the clamps before it, and what they all read.
  std::pair<Rounding, Id> BeforeClamps(Id quantizer) const {
    Rounding rounding{*QuantizesTo(source(quantizer))};
    Id x = source(quantizer).inputs[0];
    while (IsPrivate(x) && (source(x).Is(Primitive::kMax) || source(x).Is(Primitive::kMin))) {
      const Node& bound = source(source(x).inputs[1]);
      if (bound.kind != Kind::kConstant || std::isnan(bound.constant)) break;
      const float limit =
          std::clamp(static_cast<float>(bound.constant), rounding.low, rounding.high);
      (source(x).Is(Primitive::kMax) ? rounding.low : rounding.high) = limit;
      x = source(x).inputs[0];
    }
    return {rounding, x};
  }

  /// The two terms, of which the second is dequantized; or -1. The first is the later if it can be.
  std::pair<Id, Id> AsSumWithBytes(Id id) const {
    if (!IsPrivate(id) || !source(id).Is(Primitive::kAdd)) return {-1, -1};
    const auto [earlier, later] = std::ranges::minmax(source(id).inputs);
    const bool takes_earlier = DequantizesFrom(source(earlier)).has_value();
    const bool takes_later = DequantizesFrom(source(later)).has_value();
    if (takes_later && (!takes_earlier || !LeadTo(later))) return {earlier, later};
    return takes_earlier ? std::pair(later, earlier) : std::pair(-1, -1);
  }

  /// For a sum, difference or product with a value for each channel, the position of the other
  /// input.
  std::optional<int> MainInputOfAffineStep(const Node& node) const {
    const auto goes_by_channel = [&](int input) {
      const Node& operand = source(node.inputs[input]);
      return operand.kind == Kind::kBroadcast && operand.span == AxisSpan{1, 2};
    };
    const bool commutes = node.Is(Primitive::kAdd) || node.Is(Primitive::kMultiply);
    if ((commutes || node.Is(Primitive::kSubtract)) && goes_by_channel(1)) return 0;
    return commutes && goes_by_channel(0) ? std::optional(1) : std::nullopt;
  }

  std::optional<Lead> LeadTo(Id x) const {
    Lead lead{};
    if (IsPrivate(x) && DequantizesFrom(source(x))) {
      const Id bytes = source(x).inputs[0];
      if (!IsPrivate(bytes) || !QuantizesTo(source(bytes))) return std::nullopt;
      std::tie(lead.early, x) = BeforeClamps(bytes);
    }
    while (const std::optional<int> main = MainInputOfAffineStep(source(x))) {
      if (!IsPrivate(x)) return std::nullopt;
      lead.affine_steps.emplace_back(x, source(source(x).inputs[1 - *main]).inputs[0]);
      x = source(x).inputs[*main];
    }
    const Op* const op = source(x).op.get();
    const bool takes_all =
        dynamic_cast<const IntegerProductOp*>(op) != nullptr ||
        (lead.affine_steps.empty() && dynamic_cast<const FinishingOp*>(op) != nullptr &&
         dynamic_cast<const ConvertOp*>(op) == nullptr);
    lead.op = x;
    return takes_all && IsPrivate(x) ? std::optional(lead) : std::nullopt;
  }

  Values InputsAfter(const Lead& lead) {
    Values inputs;
    for (const Id input : source(lead.op).inputs) inputs.push_back(Renamed(input));
    for (auto step = lead.affine_steps.rbegin(); step != lead.affine_steps.rend(); ++step) {
      const Primitive primitive = source(step->first).primitive;
      const Value operand = Renamed(step->second);
      Value& factors = inputs[IntegerProductOp::kFactors];
      Value& offsets = inputs[IntegerProductOp::kOffsets];
      if (primitive == Primitive::kMultiply) factors = factors * operand;
      offsets = Apply(primitive, {offsets, operand});
    }
    return inputs;
  }
};

}  // namespace

JointGraph FuseIntegerOps(JointGraph joint) {
  for (Id id = 0; id < joint.first_backward; ++id) {
    if (QuantizesTo(joint.graph[id])) {
      return IntegerEpilogueFuser(ConversionMover(joint).Run()).Run();
    }
  }
  return joint;
}

}  // namespace caffe::graph
