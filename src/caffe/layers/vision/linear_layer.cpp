#include "caffe/layers/vision/linear_layer.hpp"

#include "caffe/layers/int8/int8_settings.hpp"

namespace caffe {

LinearLayer::LinearLayer(LayerBase& owner, const LayerTraits& traits)
    : LoweredLayer(owner, traits) {
  QuantizationOfBottom(settings());
}

void LinearLayer::set_mapping(Mapping mapping) {
  if (is_int8()) {
    if (mapping.transposed || num_params() == 0 || settings().inner_product_param().normalize()) {
      throw ConfigError(
          "int8_param needs weights of the layer's own, without transpose or normalize.");
    }
    CheckIntegerProduct(settings().int8_param(), mapping.problem);
  }
  mapping_ = std::move(mapping);
}

Value LinearLayer::LowerInIntegers(Value x, const Values& param, const Shape& surplus) const {
  const auto& [problem, transposed, axis] = mapping_;
  const Shape given = x.shape();
  const Shape inputs = given.Axes(given.rank() - surplus.rank(), given.rank());
  const Value images = graph::Reshape(x, Shape{problem.batch, problem.in_channels}.Append(inputs));
  const Value y =
      IntegerProduct(IntegerSettingsOf(settings().int8_param(), problem, inputs, surplus),
                     Quantize(images, *QuantizationOfBottom(settings())), param[0],
                     param.size() > 1 ? param[1] : Value());
  return graph::Reshape(y, given.Axes(0, axis).Append(y.shape().Axes(1, y.shape().rank())));
}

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
