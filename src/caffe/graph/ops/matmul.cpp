#include "caffe/graph/ops/matmul.hpp"

#include <memory>

#include "caffe/base/error.hpp"
#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/ops/product.hpp"
#include "caffe/graph/values.hpp"
#include "caffe/ops/gemm/batched_gemm.hpp"

namespace caffe::graph {
namespace {

/// Both operands have the result's leading axes.
class BatchedProductOp final : public Op {
 public:
  explicit BatchedProductOp(const ops::GemmProblem& problem) : problem_(problem) {}

  std::string name() const override { return "batched product"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = RowMajor(operands.CommonFormat({0, 1}).type);
    const Tensor a = operands.Read(0, format);
    const Tensor b = operands.Read(1, format);
    ops::BatchedGemm(ctx, problem_, a, b, operands.Allocate(0, format));
  }

  Values Gradient(const GradientCall& call) const override {
    const Value a = call.inputs[0];
    const Value b = call.inputs[1];
    const Value dy = call.gradients[0];
    const bool turns_a = problem_.transpose_a;
    const bool turns_b = problem_.transpose_b;
    return {turns_a ? MatMul(b, dy, turns_b, true) : MatMul(dy, b, false, !turns_b),
            turns_b ? MatMul(dy, a, true, turns_a) : MatMul(a, dy, !turns_a, false)};
  }

 private:
  ops::GemmProblem problem_;
};

/// With one matrix b, all the rows of a make one product, which a convolution's algorithms take.
Value ProductOfRows(const ops::GemmProblem& problem, Value a, Value b) {
  const Index rows = a.shape().count() / problem.k;
  const auto cache = std::make_shared<ops::ConvCache>();
  const ProductOp::Settings settings =
      problem.transpose_b
          ? ProductOp::Settings{{rows, problem.k, problem.n}, ops::ConvDirection::kForward, cache}
          : ProductOp::Settings{
                {rows, problem.n, problem.k}, ops::ConvDirection::kDataGradient, cache};
  return Product(settings, Reshape(a, {rows, problem.k}), b);
}

Shape LeadingAxes(const Shape& shape) { return shape.Axes(0, shape.rank() - 2); }
Shape MatrixAxes(const Shape& shape) { return shape.Axes(shape.rank() - 2, shape.rank()); }

}  // namespace

Value MatMul(Value a, Value b, bool transposes_a, bool transposes_b) {
  const Shape left = MatrixAxes(a.shape());
  const Shape right = MatrixAxes(b.shape());
  const ops::GemmProblem problem{left[transposes_a ? 1 : 0], right[transposes_b ? 0 : 1],
                                 left[transposes_a ? 0 : 1], transposes_a, transposes_b};
  if (right[transposes_b ? 1 : 0] != problem.k) {
    throw ConfigError("the matrices of {} and {} cannot be multiplied", a.shape(), b.shape());
  }
  const Shape batch = CommonShape(LeadingAxes(a.shape()), LeadingAxes(b.shape()));
  const Shape result = batch.Append({problem.m, problem.n});
  if (b.shape().rank() == 2 && !transposes_a && result.count() > 0 && problem.k > 0) {
    return Reshape(ProductOfRows(problem, a, b), result);
  }
  return a.graph().Call(std::make_shared<BatchedProductOp>(problem),
                        {Expand(a, batch.Append(left)), Expand(b, batch.Append(right))},
                        {result})[0];
}

}  // namespace caffe::graph
