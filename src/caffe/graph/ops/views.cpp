#include "caffe/graph/ops/views.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "caffe/core/arrangement.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/graph/values.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe::graph {
namespace {

class PermuteOp final : public Op {
 public:
  explicit PermuteOp(std::vector<int> order) : order_(std::move(order)) {}

  const std::vector<int>& order() const { return order_; }
  std::string name() const override { return "permute"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Tensor x = operands.Read(0, operands.format(0));
    const Shape& shape = operands.result(0).shape;
    if (ops::LiesInOrder(x, order_)) return operands.Set(0, x.Reshaped(shape));
    if (order_.size() > 2 && !ctx.on_plain_host()) {
      std::vector<int> channels_last = order_;
      std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
      if (ops::LiesInOrder(x, channels_last)) {
        return operands.Set(0, x.Reshaped(shape, Layout::kChannelsLast));
      }
    }
    ops::CopyPermuted(ctx, order_, x, operands.Allocate(0, RowMajor(x.type())));
  }

  Values Gradient(const GradientCall& call) const override {
    std::vector<int> inverse(order_.size());
    for (int axis = 0; axis < std::ssize(order_); ++axis) inverse[order_[axis]] = axis;
    return {Permute(call.gradients[0], inverse)};
  }

 private:
  std::vector<int> order_;
};

class ViewedOp final : public Op {
 public:
  explicit ViewedOp(ops::View view) : view_(std::move(view)) {}

  std::string name() const override { return "view"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Tensor x = operands.Read(0, operands.format(0));
    const std::optional<ops::View> places = Composed(ops::LayoutView(x.shape(), x.layout()), view_);
    if (places && TryWithoutGathering(ctx, operands, x, *places)) return;
    const Tensor rows = operands.Read(0, RowMajor(x.type()));
    if (TryWithoutGathering(ctx, operands, rows, view_)) return;
    ops::CopyView(ctx, ops::Towards::kParts, view_, operands.Allocate(0, rows.format()), rows);
  }

 private:
  /// Gives the result the memory of x, or copies runs of it.
  static bool TryWithoutGathering(Context& ctx, Operands& operands, const Tensor& x,
                                  const ops::View& places) {
    const Shape& shape = operands.result(0).shape;
    for (const Layout layout : {Layout::kRowMajor, Layout::kChannelsLast}) {
      if (shape.count() != x.count() || places != ops::LayoutView(shape, layout)) continue;
      if (layout == Layout::kChannelsLast && ctx.on_plain_host()) continue;
      operands.Set(0, x.Reshaped(shape, layout));
      return true;
    }
    if (places.axes[0].stride != 1) return false;
    ops::CopyView(ctx, ops::Towards::kParts, places, operands.Allocate(0, RowMajor(x.type())), x);
    return true;
  }

  ops::View view_;
};

/// Towards the parts it slices, and towards the whole it does the reverse.
class SliceOp final : public Op {
 public:
  SliceOp(ops::Towards towards, AxisRanges ranges, double fill)
      : towards_(towards), ranges_(std::move(ranges)), fill_(fill) {
    for (const AxisRange& range : ranges_) {
      corner_.push_back(range.start);
      steps_.push_back(range.step);
    }
  }

  bool slices() const { return towards_ == ops::Towards::kParts; }
  const AxisRanges& ranges() const { return ranges_; }
  double fill() const { return fill_; }
  std::string name() const override { return slices() ? "slice" : "pad"; }

  void Run(Context& ctx, Operands& operands) const override {
    Tensor x = operands.Read(0, operands.format(0));
    // One token of each sequence is in both layouts, and all of them are wanted row-major.
    if (x.shape().rank() == 3 && Arrangement(x).is_row_major()) x = x.Reshaped(x.shape());
    const Tensor y = operands.Allocate(0, x.format());
    if (!slices() && y.count() > x.count()) Fill(ctx, y, fill_);
    ops::CopyWindow(ctx, towards_, corner_, slices() ? y : x, slices() ? x : y, steps_);
  }

  Values Gradient(const GradientCall& call) const override {
    const Value dy = call.gradients[0];
    return {slices() ? Unslice(dy, call.inputs[0].shape(), ranges_, 0) : Slice(dy, ranges_)};
  }

 private:
  ops::Towards towards_;
  AxisRanges ranges_;
  double fill_;
  Shape corner_;
  Shape steps_;
};

class TileOp final : public Op {
 public:
  TileOp(int axis, bool is_gradient) : axis_(axis), is_gradient_(is_gradient) {}

  std::string name() const override { return is_gradient_ ? "tile gradient" : "tile"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Tensor x = operands.Read(0, operands.format(0));
    (is_gradient_ ? ops::SumTiles : ops::Tile)(ctx, axis_, x, operands.Allocate(0, x.format()));
  }

  Values Gradient(const GradientCall& call) const override {
    const Value dy = call.gradients[0];
    return dy.graph().Call(std::make_shared<TileOp>(axis_, true), {dy}, {call.inputs[0].shape()});
  }

 private:
  int axis_;
  bool is_gradient_;
};

bool TakesAllInOrder(const AxisRanges& ranges, const Shape& whole) {
  return std::ranges::equal(ranges, whole, [](const AxisRange& range, Index extent) {
    return range.count == extent && (range.step == 1 || extent < 2);
  });
}

}  // namespace

Value Permute(Value x, const std::vector<int>& order) {
  if (std::ranges::is_sorted(order)) return x;
  const Shape shape = x.shape();
  Shape permuted;
  for (const int axis : order) permuted.push_back(shape[axis]);
  return x.graph().Call(std::make_shared<PermuteOp>(order), {x}, {permuted})[0];
}

const std::vector<int>* OrderOf(const Node& node) {
  const auto* const permute = dynamic_cast<const PermuteOp*>(node.op.get());
  return permute != nullptr ? &permute->order() : nullptr;
}

AxisRanges AllOf(const Shape& shape) {
  AxisRanges ranges;
  for (const Index extent : shape) ranges.push_back({0, extent});
  return ranges;
}

Value Slice(Value x, const AxisRanges& ranges) {
  if (TakesAllInOrder(ranges, x.shape())) return x;
  Shape shape;
  for (const AxisRange& range : ranges) shape.push_back(range.count);
  return x.graph().Call(std::make_shared<SliceOp>(ops::Towards::kParts, ranges, 0), {x},
                        {shape})[0];
}

Value Unslice(Value x, const Shape& shape, const AxisRanges& ranges, double fill) {
  if (TakesAllInOrder(ranges, shape)) return x;
  return x.graph().Call(std::make_shared<SliceOp>(ops::Towards::kWhole, ranges, fill), {x},
                        {shape})[0];
}

const AxisRanges* RangesOfSlice(const Node& node) {
  const auto* const op = dynamic_cast<const SliceOp*>(node.op.get());
  return op != nullptr && op->slices() ? &op->ranges() : nullptr;
}

const AxisRanges* RangesAmongZeros(const Node& node) {
  const auto* const op = dynamic_cast<const SliceOp*>(node.op.get());
  return op != nullptr && !op->slices() && op->fill() == 0 ? &op->ranges() : nullptr;
}

Value Viewed(const Viewing& viewing, const Shape& shape) {
  const Value whole = viewing.whole;
  return whole.graph().Call(std::make_shared<ViewedOp>(viewing.view), {whole}, {shape})[0];
}

Value Tile(Value x, int axis, Index times) {
  if (times == 1) return x;
  Shape shape = x.shape();
  shape[axis] = Shape{shape[axis], times}.count();
  return x.graph().Call(std::make_shared<TileOp>(axis, false), {x}, {shape})[0];
}

}  // namespace caffe::graph
