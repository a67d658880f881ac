#include "caffe/graph/ops/integers.hpp"

#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/graph/ops/integer_weights.hpp"
#include "caffe/graph/values.hpp"

namespace caffe::graph {
namespace {

constexpr Format kByteImages = ChannelsLast(DataType::kUint8);

class MissingGradientOp final : public Op {
 public:
  std::string name() const override { return "int8 gradient"; }

  void Run(Context& /*ctx*/, Operands& /*operands*/) const override {
    throw ConfigError(
        "an int8 layer has no backward pass. Train the model in floating point, and then quantize "
        "it again.");
  }
};

class IntegerPoolOp final : public FinishingOp {
 public:
  IntegerPoolOp(ops::PoolProblem problem, const Quantization& from,
                const ops::int8::Epilogue& epilogue)
      : FinishingOp(epilogue), problem_(std::move(problem)), from_(from) {}

  std::shared_ptr<const Op> With(const ops::int8::Epilogue& epilogue) const override {
    return std::make_shared<IntegerPoolOp>(problem_, from_, epilogue);
  }
  std::string name() const override { return NameWithEpilogue("int8 pooling"); }

  void Run(Context& ctx, Operands& operands) const override {
    const Tensor x = operands.Read(0, kByteImages);
    RunInto(ctx, operands, [&](const ops::int8::Output& output) {
      ops::int8::Pool(ctx, problem_, x, from_, output);
    });
  }

 private:
  ops::PoolProblem problem_;
  Quantization from_;
};

class JoinBytesOp final : public IntegerOp {
 public:
  std::string name() const override { return "int8 join"; }

  void Run(Context& ctx, Operands& operands) const override {
    std::vector<Tensor> parts(operands.num_inputs());
    for (int i = 0; i < operands.num_inputs(); ++i) parts[i] = operands.Read(i, kByteImages);
    ops::int8::JoinChannels(ctx, parts, operands.Allocate(0, kByteImages));
  }
};

/// Null unless the node only converts between reals and bytes.
const ConvertOp* PlainConversionOf(const Node& node) {
  const auto* const op = dynamic_cast<const ConvertOp*>(node.op.get());
  if (op == nullptr) return nullptr;
  const auto& [early, residual, result] = op->epilogue();
  const ops::int8::Rounding plain;
  const bool clamps = result && (result->low != plain.low || result->high != plain.high);
  return early || residual || clamps || op->from().has_value() == result.has_value() ? nullptr : op;
}

}  // namespace

Values IntegerOp::Gradient(const GradientCall& call) const {
  Values gradients(call.inputs.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!call.wanted[i]) continue;
    const Value input = call.inputs[i];
    gradients[i] =
        input.graph().Call(std::make_shared<MissingGradientOp>(), {}, {input.shape()})[0];
  }
  return gradients;
}

std::string FinishingOp::NameWithEpilogue(std::string name) const {
  if (epilogue_.residual) name += " + residual";
  return epilogue_.result ? name : name + " + dequantize";
}

void FinishingOp::RunInto(Context& ctx, Operands& operands,
                          const std::function<void(const ops::int8::Output&)>& run) const {
  const Tensor y = ctx.Allocate(operands.result(0).shape,
                                epilogue_.result ? kByteImages : ChannelsLast(DataType::kFloat));
  run({epilogue_, y,
       epilogue_.residual ? operands.Read(operands.num_inputs() - 1, kByteImages) : Tensor()});
  operands.Set(0, epilogue_.result ? y : InFormat(ctx, y, ChannelsLast(ctx.real_type())));
}

std::shared_ptr<const Op> ConvertOp::With(const ops::int8::Epilogue& epilogue) const {
  return std::make_shared<ConvertOp>(from_, epilogue);
}

std::string ConvertOp::name() const {
  if (!epilogue().result) return "dequantize";
  return NameWithEpilogue(from_ ? "requantize" : "quantize");
}

void ConvertOp::Run(Context& ctx, Operands& operands) const {
  const bool reads_planes = operands.format(0).layout == Layout::kRowMajor &&
                            ops::int8::ConvertsPlanes(ctx, operands.shape(0));
  const Layout layout = reads_planes ? Layout::kRowMajor : Layout::kChannelsLast;
  const Tensor x = from_ ? operands.Read(0, kByteImages)
                         : InFormat(ctx, operands.Read(0, {layout, ctx.real_type()}),
                                    {layout, DataType::kFloat});
  RunInto(ctx, operands, [&](const ops::int8::Output& output) {
    ops::int8::Convert(ctx, x, from_.value_or(Quantization()), output);
  });
}

Value Quantize(Value reals, const Quantization& to) {
  const ops::int8::Epilogue epilogue{.result = ops::int8::Rounding{to}};
  return reals.graph().Call(std::make_shared<ConvertOp>(std::nullopt, epilogue), {reals},
                            {reals.shape()})[0];
}

Value Dequantize(Value bytes, const Quantization& from) {
  return bytes.graph().Call(std::make_shared<ConvertOp>(from, ops::int8::Epilogue()), {bytes},
                            {bytes.shape()})[0];
}

std::optional<Quantization> QuantizesTo(const Node& node) {
  const ConvertOp* const op = PlainConversionOf(node);
  if (op == nullptr || op->from()) return std::nullopt;
  return op->epilogue().result->to;
}

std::optional<Quantization> DequantizesFrom(const Node& node) {
  const ConvertOp* const op = PlainConversionOf(node);
  return op != nullptr ? op->from() : std::nullopt;
}

std::shared_ptr<const Op> IntegerProductOp::With(const ops::int8::Epilogue& epilogue) const {
  return std::make_shared<IntegerProductOp>(problem_, epilogue);
}

void IntegerProductOp::Run(Context& ctx, Operands& operands) const {
  if (ctx.real_type() != DataType::kFloat) {
    throw ConfigError("int8_param needs a net of floats, and this one has doubles.");
  }
  const Format floats = RowMajor(DataType::kFloat);
  ops::int8::ProductCall call{problem_, operands.Read(kBytes, kByteImages), operands.Take(kPacked),
                              operands.Read(kFactors, floats), operands.Read(kOffsets, floats)};
  RunInto(ctx, operands, [&](const ops::int8::Output& output) {
    call.output = output;
    ops::int8::Convolve(ctx, call);
  });
}

Value IntegerProduct(const IntegerProductSettings& settings, Value bytes, Value weights,
                     Value bias) {
  Graph& graph = bytes.graph();
  const Values packed = PackIntegerWeights(settings, weights);
  if (!bias) bias = Constant(graph, {settings.problem.out_channels}, 0);
  return graph.Call(std::make_shared<IntegerProductOp>(settings.problem, ops::int8::Epilogue()),
                    {bytes, packed[0], packed[1], bias}, {settings.result})[0];
}

Value IntegerPool(const ops::PoolProblem& problem, Value bytes, const Quantization& from) {
  Shape shape = bytes.shape().Axes(0, 2);
  for (const ops::PoolAxis& axis : problem.axes) shape.push_back(axis.output);
  ops::int8::Epilogue epilogue;
  if (problem.method == ops::PoolMethod::kMax) epilogue.result = {from};
  return bytes.graph().Call(std::make_shared<IntegerPoolOp>(problem, from, epilogue), {bytes},
                            {shape})[0];
}

Value JoinBytes(const Values& parts) {
  Shape shape = parts[0].shape();
  for (size_t i = 1; i < parts.size(); ++i) shape[1] += parts[i].shape()[1];
  return parts[0].graph().Call(std::make_shared<JoinBytesOp>(), parts, {shape})[0];
}

}  // namespace caffe::graph
