#include "caffe/graph/ops/channel_sums.hpp"

#include <memory>

namespace caffe::graph {
namespace {

/// The gradient of a sum, from that of its result and, unless it sums the values themselves, those.
class ChannelRepeatOp final : public Op {
 public:
  explicit ChannelRepeatOp(ops::Summand summand) : summand_(summand) {}

  std::string name() const override { return "repeat over channels"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = RowMajor(ctx.real_type());
    const Tensor sums = operands.Read(0, format);
    const Tensor x = operands.num_inputs() > 1 ? operands.Read(1, format) : Tensor();
    const Tensor result = operands.Allocate(0, format);
    ops::SumLinesGradient(ctx, {ops::Lines::Along(result.shape(), 1), summand_}, x, sums, result);
  }

  /// Only a plain repeat is ever differentiated.
  Values Gradient(const GradientCall& call) const override {
    return {SumOverChannels(call.gradients[0])};
  }

 private:
  ops::Summand summand_;
};

class ChannelSumOp final : public Op {
 public:
  explicit ChannelSumOp(ops::Summand summand) : summand_(summand) {}

  std::string name() const override { return "sum over channels"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Tensor x = operands.Read(0, RowMajor(ctx.real_type()));
    ops::SumLines(ctx, {ops::Lines::Along(x.shape(), 1), summand_}, x,
                  {operands.Allocate(0, x.format())});
  }

  Values Gradient(const GradientCall& call) const override {
    const Value x = call.inputs[0];
    return x.graph().Call(std::make_shared<ChannelRepeatOp>(summand_), {call.gradients[0], x},
                          {x.shape()});
  }

 private:
  ops::Summand summand_;
};

Shape WithChannels(Shape shape, Index channels) {
  shape[1] = channels;
  return shape;
}

}  // namespace

Value SumOverChannels(Value x, ops::Summand summand) {
  return x.graph().Call(std::make_shared<ChannelSumOp>(summand), {x},
                        {WithChannels(x.shape(), 1)})[0];
}

Value RepeatOverChannels(Value x, Index channels) {
  return x.graph().Call(std::make_shared<ChannelRepeatOp>(ops::Summand::kValue), {x},
                        {WithChannels(x.shape(), channels)})[0];
}

}  // namespace caffe::graph
