#include "caffe/graph/ops/dropout.hpp"

#include <memory>

namespace caffe::graph {
namespace {

class DropoutOp final : public Op {
 public:
  explicit DropoutOp(const ops::DropoutMask& mask) : mask_(mask) {}

  std::string name() const override { return "dropout"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Tensor x = operands.Read(0, operands.format(0));
    const Tensor y = operands.CanOverwrite(0, x) ? x : ctx.AllocateLike(x);
    ops::Dropout(ctx, mask_, x, y);
    operands.Set(0, y);
  }

  Values Gradient(const GradientCall& call) const override {
    return {Dropout(mask_, call.gradients[0])};
  }

 private:
  const ops::DropoutMask& mask_;
};

}  // namespace

Value Dropout(const ops::DropoutMask& mask, Value x) {
  return x.graph().Call(std::make_shared<DropoutOp>(mask), {x}, {x.shape()})[0];
}

}  // namespace caffe::graph
