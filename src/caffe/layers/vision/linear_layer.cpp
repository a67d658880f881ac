#include "caffe/layers/vision/linear_layer.hpp"

namespace caffe {

Values LinearLayer::Lower(const Values& bottom, const Values& param) const {
  const auto& [problem, transposed, axis] = mapping_;
  const graph::ProductOp::Settings product{
      problem, transposed ? ops::ConvDirection::kDataGradient : ops::ConvDirection::kForward,
      cache_, phase() == TEST && num_params() > 0};
  Values tops;
  for (const Value& x : bottom) {
    const Value images =
        graph::Reshape(x, transposed ? problem.output_shape() : problem.input_shape());
    Value y = Product(product, images, graph::Reshape(param[0], problem.weight_shape()));
    const Shape shape = y.shape();
    if (param.size() > 1) y = y + Broadcast(param[1], shape, {1, 2});
    tops.push_back(graph::Reshape(y, x.shape().Axes(0, axis).Append(shape.Axes(1, shape.rank()))));
  }
  return tops;
}

}  // namespace caffe
