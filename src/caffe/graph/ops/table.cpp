#include "caffe/graph/ops/table.hpp"

#include <algorithm>
#include <memory>

namespace caffe::graph {
namespace {

class TableOp final : public Op {
 public:
  explicit TableOp(std::span<const double> values) {
    floats_.Reshape({std::ssize(values)});
    doubles_.Reshape({std::ssize(values)});
    std::ranges::copy(values, floats_.WriteHost().host<float>().begin());
    std::ranges::copy(values, doubles_.WriteHost().host<double>().begin());
  }

  std::string name() const override { return {}; }

  void Run(Context& ctx, Operands& operands) const override {
    operands.Set(0, (ctx.real_type() == DataType::kDouble ? doubles_ : floats_).Read(ctx));
  }

 private:
  /// A graph does not know the type that it will run in.
  Array floats_{DataType::kFloat};
  Array doubles_{DataType::kDouble};
};

}  // namespace

Value Table(Graph& graph, std::span<const double> values) {
  return graph.Call(std::make_shared<TableOp>(values), {}, {Shape{std::ssize(values)}})[0];
}

}  // namespace caffe::graph
