#include "caffe/layers/vision/linear_layer.hpp"

namespace caffe {
namespace {

/// top[n, k] = bias[k] + the sum over i of weights[k, i] * bottom[n, i], where i runs over the
/// bottom's axes from `axis` on. With `transpose` the weights are stored as weights[i, k].
/// With `normalize`, those of each k are scaled to length 1 first.
class InnerProductLayer final : public LinearLayer {
 public:
  explicit InnerProductLayer(LayerBase& owner)
      : LinearLayer(owner, {}), settings_(settings().inner_product_param()) {
    if (settings_.num_output() == 0) {
      throw ConfigError("inner_product_param needs a num_output of at least 1.");
    }
  }

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    DeclareWeightsAndBias(MappingFor(bottom[0].shape()), settings_);
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    set_mapping(MappingFor(shape));
    const int axis = mapping().channel_axis;
    const Index inputs = param(0).count() / settings_.num_output();
    if (shape.count(axis) != inputs) {
      throw ConfigError(
          "the bottom ({}) has {} values from axis {} on, but the weights take {}. Only the axes "
          "before that one can change.",
          shape, shape.count(axis), axis, inputs);
    }
    top[0].Reshape(shape.Axes(0, axis).Append({settings_.num_output()}));
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    if (is_int8()) return {LowerInIntegers(bottom[0], param, {})};
    if (!settings_.normalize()) return LinearLayer::Lower(bottom, param);
    constexpr double kLeastSquaredLength = 1e-6;
    const Value weights = param[0];
    const graph::AxisSpan outputs =
        settings_.transpose() ? graph::AxisSpan{1, 2} : graph::AxisSpan{0, 1};
    const Value lengths = Sqrt(graph::Sum(weights * weights, outputs) + kLeastSquaredLength);
    Values normalized = param;
    normalized[0] = weights / Broadcast(lengths, weights.shape(), outputs);
    return LinearLayer::Lower(bottom, normalized);
  }

 private:
  Mapping MappingFor(const Shape& bottom) const {
    const int axis = bottom.CanonicalAxis(settings_.axis());
    ops::ConvProblem problem{.batch = bottom.count(0, axis),
                             .in_channels = bottom.count(axis),
                             .out_channels = settings_.num_output()};
    if (settings_.transpose()) std::swap(problem.in_channels, problem.out_channels);
    return {problem, settings_.transpose(), axis};
  }

  const InnerProductParameter& settings_;
};

CAFFE_REGISTER_LAYER(InnerProduct, InnerProductLayer);

}  // namespace
}  // namespace caffe
