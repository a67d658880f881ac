#include "caffe/layers/lowering/lowered_layer.hpp"
#include "caffe/layers/norm/normalization.hpp"

namespace caffe {
namespace {

/// y = (x - mean) / sqrt(variance + eps), for each entry of axis 1. The statistics are the batch's,
/// or with `use_global_stats` (the default in TEST) those gathered from earlier batches.
///
/// The parameters are decayed sums of the batches' means and unbiased variances, and their weight.
class BatchNormLayer final : public LoweredLayer {
 public:
  explicit BatchNormLayer(LayerBase& owner)
      : LoweredLayer(owner, {.allows_in_place = true, .first_param_without_gradient = 0}),
        given_(settings().batch_norm_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    const FillerParameter zeros;
    DeclareParam({ChannelsOf(bottom[0].shape())}, zeros);
    DeclareParam({ChannelsOf(bottom[0].shape())}, zeros);
    DeclareParam({1}, zeros);
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    if (ChannelsOf(shape) != param(0).count()) {
      throw ConfigError("the bottom ({}) has {} channels, but the layer's statistics are for {}",
                        shape, ChannelsOf(shape), param(0).count());
    }
    top[0].Reshape(shape);
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const Value x = bottom[0];
    if (x.shape().count() == 0) return {x};
    const auto channels = x.shape().rank() < 2 ? graph::AxisSpan{} : graph::AxisSpan{1, 2};
    const bool is_global =
        given_.has_use_global_stats() ? given_.use_global_stats() : phase() == TEST;
    if (is_global) {
      const Value weight = Broadcast(param[2], param[0].shape(), {});
      const Value share = Select(Abs(weight) > 0, 1 / weight, 0);
      return {Standardize(x, param[0] * share, param[1] * share, given_.eps(), channels)};
    }
    const Value mean = Mean(x, channels);
    const Value variance = Variance(x, mean, channels);
    Gather(mean, variance, x.shape().count() / ChannelsOf(x.shape()));
    return {Standardize(x, mean, variance, given_.eps(), channels)};
  }

 private:
  static Index ChannelsOf(const Shape& shape) { return shape.rank() < 2 ? 1 : shape[1]; }

  void Gather(Value mean, Value variance, Index samples) const {
    const auto size = static_cast<double>(samples);
    const double decay = given_.moving_average_fraction();
    Accumulate(param(0).data(), decay, mean);
    Accumulate(param(1).data(), decay, variance * (samples > 1 ? size / (size - 1) : 1));
    Accumulate(param(2).data(), decay, Constant(mean.graph(), {1}, 1));
  }

  const BatchNormParameter& given_;
};

CAFFE_REGISTER_LAYER(BatchNorm, BatchNormLayer);

}  // namespace
}  // namespace caffe
