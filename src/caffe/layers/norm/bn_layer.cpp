#include "caffe/layers/norm/bn_layer.hpp"

#include "caffe/layers/fill.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"
#include "caffe/layers/norm/normalization.hpp"

namespace caffe {

bool KeepsMovingAverages(const LayerParameter& layer) {
  const BNParameter& given = layer.bn_param();
  const bool is_pspnet = given.has_slope_filler() || given.has_bias_filler() ||
                         given.has_momentum() || given.has_eps() || given.has_frozen() ||
                         given.has_engine() || layer.blobs_size() == 4 || layer.param_size() > 2;
  const bool is_segnet = given.has_scale_filler() || given.has_shift_filler() ||
                         given.has_bn_mode() || layer.blobs_size() == 2 || layer.top_size() > 1;
  if (is_pspnet == is_segnet) {
    throw ConfigError(
        "is ambiguous: two forks have a layer BN, and this one has the marks of {}. PSPNet's has "
        "four parameters and slope_filler, bias_filler, momentum, eps or frozen. SegNet's has two "
        "and scale_filler, shift_filler or bn_mode. Give bn_param the fields of one",
        is_pspnet ? "both" : "neither");
  }
  return is_pspnet;
}

namespace {

LayerTraits BNTraits(const LayerParameter& layer) {
  const bool shows_statistics =
      !KeepsMovingAverages(layer) && layer.bn_param().bn_mode() == BNParameter::LEARN;
  return {.tops = {1, shows_statistics ? 3 : 1},
          .allows_in_place = true,
          .first_param_without_gradient = layer.bn_param().frozen() ? 0 : 2};
}

/// y = factor * (x - mean) / sqrt(variance + eps) + offset for each channel, as two forks have it.
///
/// PSPNet's keeps moving averages of the statistics as parameters 2 and 3, and uses them in TEST or
/// if `frozen`. SegNet's keeps none: it uses the batch's, which further tops can show, or with
/// `bn_mode: INFERENCE` does not normalise at all.
class BNLayer final : public LoweredLayer {
 public:
  explicit BNLayer(LayerBase& owner)
      : LoweredLayer(owner, BNTraits(owner.layer_param())),
        given_(settings().bn_param()),
        keeps_averages_(KeepsMovingAverages(settings())) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    const Shape shape = ParamShape(bottom[0].shape());
    const FillerParameter zeros;
    const FillerParameter ones = FillerOfConstant(1);
    if (!keeps_averages_) {
      DeclareParam(shape, given_.has_scale_filler() ? given_.scale_filler() : ones);
      DeclareParam(shape, given_.shift_filler());
      return;
    }
    DeclareParam(shape, given_.has_slope_filler() ? given_.slope_filler() : ones);
    DeclareParam(shape, given_.bias_filler());
    DeclareParam(shape, zeros);
    DeclareParam(shape, given_.frozen() ? ones : zeros);
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    if (ParamShape(shape) != param(0).shape()) {
      throw ConfigError("the bottom ({}) has {} channels, but the layer's parameters are for {}",
                        shape, shape[1], param(0).count());
    }
    num_tops_ = top.size();
    for (int i = 0; i < top.size(); ++i) top[i].Reshape(i == 0 ? shape : param(0).shape());
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const Shape shape = bottom[0].shape();
    Values tops =
        keeps_averages_ ? NormalizeAsPspNet(bottom[0], param) : NormalizeAsSegNet(bottom[0]);
    tops[0] =
        tops[0] * Broadcast(param[0], shape, kChannels) + Broadcast(param[1], shape, kChannels);
    return tops;
  }

 private:
  static constexpr graph::AxisSpan kChannels{1, 2};

  static Shape ParamShape(const Shape& bottom) {
    if (bottom.rank() < 2) throw ConfigError("the bottom ({}) has no axis of channels", bottom);
    return {1, bottom[1], 1, 1};
  }

  Values NormalizeAsPspNet(Value x, const Values& param) const {
    if (given_.frozen() || phase() == TEST) {
      const Shape flat{x.shape()[1]};
      return {Standardize(x, graph::Reshape(param[2], flat), graph::Reshape(param[3], flat),
                          given_.eps(), kChannels)};
    }
    if (x.shape().count() == 0) return {x};
    const Value mean = Mean(x, kChannels);
    const Value variance = Variance(x, mean, kChannels);
    const double momentum = given_.momentum();
    Accumulate(this->param(2).data(), momentum, mean * (1 - momentum));
    Accumulate(this->param(3).data(), momentum, variance * (1 - momentum));
    return {Standardize(x, mean, variance, given_.eps(), kChannels)};
  }

  Values NormalizeAsSegNet(Value x) const {
    constexpr double kEpsilon = 1e-9;
    if (given_.bn_mode() == BNParameter::INFERENCE) return {x};
    const Value mean = Mean(x, kChannels);
    const Value variance = Variance(x, mean, kChannels);
    Values tops = {Standardize(x, mean, variance, kEpsilon, kChannels)};
    for (const Value& statistic : {mean, variance}) {
      if (std::ssize(tops) >= num_tops_) break;
      tops.push_back(graph::Reshape(WithoutGradient(statistic), ParamShape(x.shape())));
    }
    return tops;
  }

  const BNParameter& given_;
  bool keeps_averages_;
  int num_tops_ = 1;
};

CAFFE_REGISTER_LAYER(BN, BNLayer);

}  // namespace
}  // namespace caffe
