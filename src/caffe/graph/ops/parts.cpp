#include "caffe/graph/ops/parts.hpp"

#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include "caffe/graph/values.hpp"
#include "caffe/ops/copy/join.hpp"

namespace caffe::graph {
namespace {

class JoinOp final : public Op {
 public:
  explicit JoinOp(int axis) : axis_(axis) {}

  int axis() const { return axis_; }
  std::string name() const override { return "join"; }

  void Run(Context& ctx, Operands& operands) const override {
    std::vector<int> inputs(operands.num_inputs());
    std::iota(inputs.begin(), inputs.end(), 0);
    // The steps that could write their parts in place have made the whole.
    const std::optional<Tensor> begun = operands.result(0).cell.Get();
    const Tensor whole = begun ? *begun : operands.Allocate(0, operands.CommonFormat(inputs));
    std::vector<ops::Part> parts;
    Index start = 0;
    for (const int i : inputs) {
      if (!begun || operands.View(i, whole.format()).memory() != whole.memory()) {
        parts.push_back({operands.Read(i, whole.format()), start});
      }
      start += operands.shape(i)[axis_];
    }
    ops::CopyParts(ctx, ops::Towards::kWhole, axis_, parts, whole);
  }

  Values Gradient(const GradientCall& call) const override {
    std::vector<Index> extents;
    for (const Value& part : call.inputs) extents.push_back(part.shape()[axis_]);
    return Cut(call.gradients[0], axis_, extents);
  }

 private:
  int axis_;
};

class CutOp final : public Op {
 public:
  CutOp(int axis, std::vector<Index> extents) : axis_(axis), extents_(std::move(extents)) {}

  int axis() const { return axis_; }
  std::string name() const override { return "cut"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = operands.format(0);
    const bool gives_views = axis_ == 1 && format.layout == Layout::kChannelsLast;
    const Tensor whole = gives_views ? operands.View(0, format) : operands.Read(0, format);
    std::vector<ops::Part> parts;
    Index start = 0;
    for (int i = 0; i < std::ssize(extents_); start += extents_[i++]) {
      if (!operands.wants(i)) continue;
      if (gives_views) {
        operands.Set(i, whole.Channels(start, extents_[i]));
      } else {
        parts.push_back({operands.Allocate(i, format), start});
      }
    }
    if (!parts.empty()) ops::CopyParts(ctx, ops::Towards::kParts, axis_, parts, whole);
  }

  Values Gradient(const GradientCall& call) const override {
    Values parts = call.gradients;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i]) parts[i] = Constant(call.inputs[0].graph(), call.results[i].shape(), 0);
    }
    return {Join(parts, axis_)};
  }

 private:
  int axis_;
  std::vector<Index> extents_;
};

}  // namespace

Value Join(const Values& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Shape shape = parts[0].shape();
  for (size_t i = 1; i < parts.size(); ++i) shape[axis] += parts[i].shape()[axis];
  return parts[0].graph().Call(std::make_shared<JoinOp>(axis), parts, {shape})[0];
}

Values Cut(Value whole, int axis, const std::vector<Index>& extents) {
  if (extents.size() == 1) return {whole};
  std::vector<Shape> shapes(extents.size(), whole.shape());
  for (size_t i = 0; i < extents.size(); ++i) shapes[i][axis] = extents[i];
  return whole.graph().Call(std::make_shared<CutOp>(axis, extents), {whole}, shapes);
}

int AxisOfJoin(const Node& node) {
  const auto* const join = dynamic_cast<const JoinOp*>(node.op.get());
  return join != nullptr ? join->axis() : -1;
}

int AxisOfCut(const Node& node) {
  const auto* const cut = dynamic_cast<const CutOp*>(node.op.get());
  return cut != nullptr ? cut->axis() : -1;
}

bool JoinsChannels(const Op& op) {
  const auto* const join = dynamic_cast<const JoinOp*>(&op);
  return join != nullptr && join->axis() == 1;
}

}  // namespace caffe::graph
