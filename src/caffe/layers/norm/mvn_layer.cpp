#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// y = (x - mean) / (standard deviation + eps), over each channel of each sample or, with
/// `across_channels`, over each sample. Without `normalize_variance`, y = x - mean.
/// The top has at least four axes.
class MVNLayer final : public LoweredLayer {
 public:
  explicit MVNLayer(LayerBase& owner) : LoweredLayer(owner, {.allows_in_place = true}) {}

  void Reshape(Blobs bottom, Blobs top) override { top[0].Reshape(Padded(bottom[0].shape())); }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const MVNParameter& given = settings().mvn_param();
    const Shape shape = Padded(bottom[0].shape());
    const Value x = graph::Reshape(bottom[0], shape);
    if (shape.count() == 0) return {x};
    const graph::AxisSpan apart{0, given.across_channels() ? 1 : 2};
    const Value mean = Mean(x, apart);
    const Value centred = x - Broadcast(mean, shape, apart);
    if (!given.normalize_variance()) return {centred};
    const Value variance = Variance(x, mean, apart);
    const Value root = Sqrt(variance);
    const Value factor = 1 / (root + given.eps());
    // As in Caffe, the gradient is that of 1 / sqrt(variance) at this value, finite even at 0.
    const Value smooth = WithDerivative(factor, variance, factor * factor * factor * -0.5);
    return {centred * Broadcast(smooth, shape, apart)};
  }

 private:
  static Shape Padded(Shape shape) {
    while (shape.rank() < 4) shape.push_back(1);
    return shape;
  }
};

CAFFE_REGISTER_LAYER(MVN, MVNLayer);

}  // namespace
}  // namespace caffe
