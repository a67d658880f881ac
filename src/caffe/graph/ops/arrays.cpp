#include "caffe/graph/ops/arrays.hpp"

#include <memory>
#include <utility>

#include "caffe/core/arrangement.hpp"

namespace caffe::graph {
namespace {

class LoadOp final : public Op {
 public:
  LoadOp(const Array& array, bool is_overwritten)
      : array_(array), is_overwritten_(is_overwritten) {}

  std::string name() const override { return {}; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = array_.format(ctx);
    operands.Set(0, is_overwritten_ ? array_.Snapshot(ctx, format) : array_.Read(ctx, format));
  }

 private:
  const Array& array_;
  bool is_overwritten_;
};

/// With an input, stores it. Without, calls `change`.
class StoreOp final : public Op {
 public:
  explicit StoreOp(Array& array, void (Array::*change)() = nullptr)
      : array_(array), change_(change) {}

  std::string name() const override { return {}; }

  void Run(Context& ctx, Operands& operands) const override {
    if (change_ != nullptr) return (array_.*change_)();
    array_.Adopt(ctx, operands.Read(0, operands.format(0)));
  }

 private:
  Array& array_;
  void (Array::*change_)();
};

class ViewOp final : public Op {
 public:
  std::string name() const override { return {}; }

  void Run(Context& /*ctx*/, Operands& operands) const override {
    const Shape& shape = operands.result(0).shape;
    Format format = operands.format(0);
    if (Arrangement(operands.shape(0), format.layout) != Arrangement(shape, format.layout)) {
      format.layout = Layout::kRowMajor;
    }
    const Tensor values = operands.Read(0, format);
    operands.Set(0, values.Reshaped(shape, values.layout()));
  }
};

void AddChange(Graph& graph, Array& array, std::shared_ptr<const Op> op, const Values& inputs) {
  graph.Effect(std::move(op), inputs);
  graph[graph.size() - 1].array = &array;
}

}  // namespace

Value LoadInPlace(Graph& graph, Array& array) {
  return graph.Add({.kind = Kind::kLoad, .shape = array.shape(), .array = &array});
}

Value LoadParameter(Graph& graph, Array& array, bool is_steady) {
  const Value value = LoadInPlace(graph, array);
  graph[value.id()].is_parameter = true;
  graph[value.id()].is_steady = is_steady;
  return value;
}

Value LoadNow(Graph& graph, Array& array, bool is_overwritten) {
  const Value value = LoadInPlace(graph, array);
  graph[value.id()].op = std::make_shared<LoadOp>(array, is_overwritten);
  return value;
}

void Store(Array& array, Value value) {
  AddChange(value.graph(), array, std::make_shared<StoreOp>(array), {value});
}

void StoreZeros(Graph& graph, Array& array) {
  AddChange(graph, array, std::make_shared<StoreOp>(array, &Array::SetZero), {});
}

void Discard(Graph& graph, Array& array) {
  AddChange(graph, array, std::make_shared<StoreOp>(array, &Array::Discard), {});
}

Value Materialize(Value value) {
  return value.graph().Call(ReshapeOp(), {value}, {value.shape()})[0];
}

std::shared_ptr<const Op> ReshapeOp() {
  static const auto kView = std::make_shared<ViewOp>();
  return kView;
}

}  // namespace caffe::graph
