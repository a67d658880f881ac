#include "caffe/graph/ops/attention.hpp"

#include <memory>
#include <utility>

#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/values.hpp"
#include "caffe/ops/attention/attention.hpp"

namespace caffe::graph {
namespace {

/// Where q, k or v lies within a row-major value.
struct HeadsPlace {
  static HeadsPlace Dense(const Shape& shape) { return {shape, 0, ops::HeadSteps::Dense(shape)}; }

  Tensor In(const Tensor& whole) const {
    return {whole.memory(), whole.offset() + start, shape, whole.format()};
  }

  Shape shape;
  Index start;
  ops::HeadSteps steps;
};

/// The inputs of both directions start with the wholes of q, k and v and, if there is one, the
/// mask.
struct AttentionSettings {
  double scale;
  bool is_causal;
  bool has_mask;
  std::array<HeadsPlace, 3> operands;
  std::array<HeadsPlace, 3> gradients = operands;
  /// If so, q, k and v fill one whole between them, and so do their gradients: the first result.
  bool is_packed = false;

  int num_inputs() const { return has_mask ? 4 : 3; }

  static ops::OperandSteps StepsOf(const std::array<HeadsPlace, 3>& places) {
    return {places[0].steps, places[1].steps, places[2].steps};
  }

  ops::AttentionCall Read(const Context& ctx, const Operands& given) const {
    const Format format = RowMajor(ctx.activation_type());
    const Tensor first = given.Read(0, format);
    const auto read = [&](int i) {
      return operands[i].In(is_packed ? first : given.Read(i, format));
    };
    return {.scale = scale,
            .is_causal = is_causal,
            .q = operands[0].In(first),
            .k = read(1),
            .v = read(2),
            .mask = has_mask ? given.Read(3, RowMajor(ctx.real_type())) : Tensor(),
            .steps = StepsOf(operands)};
  }
};

class AnyAttentionOp : public Op {
 public:
  explicit AnyAttentionOp(AttentionSettings settings) : settings_(std::move(settings)) {}
  const AttentionSettings& settings() const { return settings_; }

 private:
  AttentionSettings settings_;
};

/// Its further inputs are y, the normalizers and dy. Its fourth result is the scores' gradient.
class AttentionGradientOp final : public AnyAttentionOp {
 public:
  using AnyAttentionOp::AnyAttentionOp;

  /// `wholes` are the shapes of the first three results.
  static Values Add(const AttentionSettings& settings, const Values& inputs,
                    std::vector<Shape> wholes) {
    const Shape& q = settings.operands[0].shape;
    wholes.push_back({q[0], q[2], q[1], settings.operands[1].shape[1]});
    return inputs[0].graph().Call(std::make_shared<AttentionGradientOp>(settings), inputs, wholes);
  }

  std::string name() const override { return "attention gradient"; }

  void Run(Context& ctx, Operands& operands) const override {
    const int next = settings().num_inputs();
    ops::AttentionCall call = settings().Read(ctx, operands);
    call.normalizers = operands.Take(next + 1);
    const Format format = call.q.format();
    const Tensor first = operands.Allocate(0, format);
    const auto allocate = [&](int i) {
      const HeadsPlace& place = settings().gradients[i];
      if (i == 0 || settings().is_packed) return place.In(first);
      return place.In(operands.wants(i) ? operands.Allocate(i, format)
                                        : ctx.Allocate(place.shape, format));
    };
    ops::AttendGradient(
        ctx, call,
        {.y = operands.Read(next, format),
         .dy = operands.Read(next + 2, format),
         .dq = allocate(0),
         .dk = allocate(1),
         .dv = allocate(2),
         .steps = AttentionSettings::StepsOf(settings().gradients),
         .dscores =
             operands.wants(3) ? operands.Allocate(3, RowMajor(ctx.real_type())) : Tensor()});
  }
};

/// Its second result is the normalizers.
class AttentionOp final : public AnyAttentionOp {
 public:
  using AnyAttentionOp::AnyAttentionOp;

  static Values Add(const AttentionSettings& settings, const Values& inputs) {
    const Shape rows = settings.operands[0].shape.Axes(0, 3);
    return inputs[0].graph().Call(std::make_shared<AttentionOp>(settings), inputs,
                                  {rows.Append({settings.operands[2].shape[3]}), rows.Append({2})});
  }

  std::string name() const override { return "attention"; }

  void Run(Context& ctx, Operands& operands) const override {
    ops::AttentionCall call = settings().Read(ctx, operands);
    call.normalizers = ctx.Allocate(call.q.shape().Axes(0, 3).Append({2}), ctx.real_type());
    ops::Attend(ctx, call, operands.Allocate(0, call.q.format()));
    operands.Set(1, call.normalizers);
  }

  Values Gradient(const GradientCall& call) const override {
    Values inputs = call.inputs;
    inputs.insert(inputs.end(), {call.results[0], call.results[1], call.gradients[0]});
    Values gradients = AttentionGradientOp::Add(
        settings(), inputs, {inputs[0].shape(), inputs[1].shape(), inputs[2].shape()});
    if (settings().has_mask) gradients[3] = SumTo(gradients[3], call.inputs[3].shape());
    return gradients;
  }
};

bool FillOneWhole(const std::array<Viewing, 3>& operands) {
  std::vector<ops::MovedElements> pieces;
  for (const auto& [whole, view] : operands) {
    if (whole.id() != operands[0].whole.id()) return false;
    pieces.push_back({view, view});
  }
  return ops::Assembled(pieces) == ops::DenseView(operands[0].whole.shape().count());
}

}  // namespace

Value Attend(Value q, Value k, Value v, Value mask, double scale, bool is_causal) {
  const Shape result = q.shape().Axes(0, 3).Append({v.shape()[3]});
  if (result.count() == 0 || k.shape().count() == 0) return Constant(q.graph(), result, 0);
  const AttentionSettings settings{
      scale,
      is_causal,
      static_cast<bool>(mask),
      {HeadsPlace::Dense(q.shape()), HeadsPlace::Dense(k.shape()), HeadsPlace::Dense(v.shape())}};
  return AttentionOp::Add(settings, mask ? Values{q, k, v, mask} : Values{q, k, v})[0];
}

bool IsAttention(const Node& node) {
  return dynamic_cast<const AnyAttentionOp*>(node.op.get()) != nullptr;
}

std::vector<Viewing> AttendInPlace(const Node& node, std::array<Viewing, 3> operands) {
  Graph& graph = operands[0].whole.graph();
  AttentionSettings settings = static_cast<const AnyAttentionOp&>(*node.op).settings();
  Values inputs;
  inputs.reserve(node.inputs.size());
  for (const Id input : node.inputs) inputs.emplace_back(graph, input);
  for (size_t i = 0; i < operands.size(); ++i) {
    HeadsPlace& place = settings.operands[i];
    const std::optional<Shape> strides = StridesIn(operands[i].view, place.shape);
    if (!strides || (*strides)[3] != 1) {
      operands[i] = Viewing::Of(inputs[i]);
      continue;
    }
    place = {place.shape, operands[i].view.start, {(*strides)[0], (*strides)[1], (*strides)[2]}};
    inputs[i] = operands[i].whole;
  }
  settings.is_packed = FillOneWhole(operands);

  std::vector<Viewing> results;
  if (dynamic_cast<const AttentionOp*>(node.op.get()) != nullptr) {
    for (const Value& result : AttentionOp::Add(settings, inputs)) {
      results.push_back(Viewing::Of(result));
    }
    return results;
  }
  std::vector<Shape> wholes;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool mirrors = settings.is_packed || operands[i].takes_all();
    if (mirrors) settings.gradients[i] = settings.operands[i];
    if (!mirrors) operands[i].view = ops::DenseView(settings.gradients[i].shape.count());
    wholes.push_back(mirrors ? inputs[i].shape() : settings.gradients[i].shape);
  }
  const Values gradients = AttentionGradientOp::Add(settings, inputs, wholes);
  for (size_t i = 0; i < operands.size(); ++i) {
    results.push_back({gradients[settings.is_packed ? 0 : i], operands[i].view});
  }
  results.push_back(Viewing::Of(gradients[3]));
  return results;
}

}  // namespace caffe::graph
