#include "caffe/graph/ops/product.hpp"

#include <algorithm>
#include <utility>

#include "caffe/graph/ops/moments.hpp"

namespace caffe::graph {
namespace {

using ops::ConvDirection;

/// The fast host packs weights itself, from where programs and the solver have them.
Layout LayoutOfWeights(const Context& ctx) {
  return ctx.on_host() ? Layout::kRowMajor : Layout::kChannelsLast;
}

}  // namespace

ProductOp::ProductOp(Settings settings, ProductEpilogue epilogue)
    : settings_(std::move(settings)), epilogue_(std::move(epilogue)) {}

std::string ProductOp::name() const {
  constexpr std::string_view kNames[] = {"product", "transposed product", "weight gradient"};
  std::string name(kNames[static_cast<int>(settings_.direction)]);
  if (epilogue_.scales) name += " + scale";
  if (epilogue_.shifts) name += " + shift";
  if (epilogue_.adds_residual) name += " + residual";
  if (epilogue_.activation.size() > 0) name += " + activation";
  return epilogue_.measures_moments ? name + " + moments" : name;
}

Tensor ProductOp::ReadWeights(const Context& ctx, const Operands& operands, int input) const {
  Tensor weights = operands.Read(input, {LayoutOfWeights(ctx), ctx.activation_type()});
  if (settings_.keeps_packed_weights) settings_.cache->KeepWeights(operands.version(input));
  return weights;
}

ops::Epilogue ProductOp::ReadEpilogue(const Context& ctx, const Operands& operands,
                                      int& next) const {
  const Format reals = RowMajor(ctx.real_type());
  ops::Epilogue epilogue;
  if (epilogue_.scales) epilogue.scale = operands.Read(next++, reals);
  if (epilogue_.shifts) epilogue.shift = operands.Read(next++, reals);
  if (epilogue_.adds_residual) {
    epilogue.residual = operands.Read(next++, ChannelsLast(ctx.activation_type()));
  }
  const bool has_operand = std::ranges::any_of(
      epilogue_.activation.terms, [](const ops::Formula::Term& term) { return term.input > 0; });
  epilogue.activation = ops::Activation::Of(epilogue_.activation,
                                            has_operand ? operands.Read(next++, reals) : Tensor());
  return epilogue;
}

void ProductOp::Run(Context& ctx, Operands& operands) const {
  if (gives_weights()) return RunForWeights(ctx, operands);
  const Format images = ChannelsLast(ctx.activation_type());
  const Tensor x = operands.Read(0, images);
  const Tensor weights = ReadWeights(ctx, operands, 1);
  int next = 2;
  ops::Epilogue epilogue = ReadEpilogue(ctx, operands, next);
  const bool only_adds = next == 3 && epilogue_.adds_residual && epilogue_.activation.size() == 0;
  Tensor moments;
  if (epilogue_.measures_moments) epilogue.moments = &moments;

  const bool accumulates = only_adds && operands.result(0).whole == nullptr &&
                           operands.CanOverwrite(2, epilogue.residual);
  const Tensor y = accumulates ? epilogue.residual : operands.Allocate(0, images);
  if (accumulates) operands.Set(0, y);
  ops::RunConvolution(
      ctx,
      {settings_.problem, settings_.direction, x, weights, y, epilogue, {}, settings_.cache.get()});
  if (!epilogue_.measures_moments) return;
  SetMoments(operands, 1,
             moments ? ops::MomentsOfEpilogue(ctx, moments) : ops::MeasureMoments(ctx, y, {1, 2}));
}

void ProductOp::RunForWeights(Context& ctx, Operands& operands) const {
  const Tensor x = operands.Read(0, ChannelsLast(ctx.activation_type()));
  const Tensor dy = operands.Read(1, ChannelsLast(ctx.activation_type()));
  const Target dw = operands.Accumulate(0, {LayoutOfWeights(ctx), ctx.real_type()});
  const ops::Epilogue epilogue{.residual = dw.keep != 0 ? dw.tensor : Tensor()};
  ops::RunConvolution(ctx, {settings_.problem,
                            settings_.direction,
                            x,
                            dy,
                            dw.tensor,
                            epilogue,
                            {},
                            settings_.cache.get()});
}

Values ProductOp::Gradient(const GradientCall& call) const {
  const auto along = [this](ConvDirection direction, Value first, Value second) {
    Settings settings = settings_;
    settings.direction = direction;
    return Product(settings, first, second);
  };
  const bool is_forward = settings_.direction == ConvDirection::kForward;
  const Value x = call.inputs[0];
  const Value dy = call.gradients[0];
  Values gradients(2);
  // The weights come first, so that the gradient of x can have the memory of x.
  if (call.wanted[1]) {
    gradients[1] = along(ConvDirection::kWeightGradient, is_forward ? x : dy, is_forward ? dy : x);
  }
  if (call.wanted[0]) {
    gradients[0] = along(is_forward ? ConvDirection::kDataGradient : ConvDirection::kForward, dy,
                         call.inputs[1]);
  }
  return gradients;
}

Value Product(const ProductOp::Settings& settings, Value first, Value second) {
  const ops::ConvProblem& problem = settings.problem;
  const Shape shapes[] = {problem.output_shape(), problem.input_shape(), problem.weight_shape()};
  return first.graph().Call(std::make_shared<ProductOp>(settings), {first, second},
                            {shapes[static_cast<int>(settings.direction)]})[0];
}

const ProductOp* ProductOf(const Node& node) {
  return dynamic_cast<const ProductOp*>(node.op.get());
}

}  // namespace caffe::graph
