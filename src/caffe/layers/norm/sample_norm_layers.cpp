// The normalisations that treat each sample by itself, and so keep no statistics.
#include "caffe/graph/ops/row_norm.hpp"
#include "caffe/layers/fill.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

/// y = (x - mean) / sqrt(variance + eps) * factors + offsets, over the axes from `axis` on. RMSNorm
/// takes the mean as 0.
class LayerNormLayer final : public TracedLayer {
 public:
  explicit LayerNormLayer(LayerBase& owner)
      : TracedLayer(owner, {.allows_in_place = true}),
        given_(settings().layer_norm_param()),
        centres_(settings().type() != "RMSNorm") {
    if (given_.bias_term() && !given_.scale_term()) {
      throw ConfigError("bias_term needs scale_term. For an offset alone, add a Bias layer");
    }
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const Shape shape = bottom[0].shape();
    const Shape row = RowShape(shape);
    if (!param.empty() && param[0].shape() != row) {
      throw ConfigError("the bottom ({}) is normalised over {}, but the factors are {}", shape, row,
                        param[0].shape());
    }
    if (shape.count() == 0) return bottom;
    const Value rows = graph::Reshape(bottom[0], {shape.count() / row.count(), row.count()});
    return {graph::Reshape(NormalizeRows(rows, param, given_.eps(), centres_), shape)};
  }

 private:
  Shape RowShape(const Shape& bottom) const {
    return bottom.Axes(bottom.CanonicalAxis(given_.axis()), bottom.rank());
  }

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (!given_.scale_term()) return;
    const Shape row = RowShape(bottom[0].shape());
    DeclareParam(row, FillerOfConstant(1));
    if (given_.has_bias_term() ? given_.bias_term() : centres_)
      DeclareParam(row, FillerOfConstant(0));
  }

  const LayerNormParameter& given_;
  bool centres_;
};

/// The same over the pixels of each group of channels, with a factor and an offset for each
/// channel.
class GroupNormLayer final : public TracedLayer {
 public:
  explicit GroupNormLayer(LayerBase& owner)
      : TracedLayer(owner, {.allows_in_place = true}), given_(settings().group_norm_param()) {}

  Values Lower(const Values& bottom, const Values& param) const override {
    const Value x = bottom[0];
    const Shape shape = x.shape();
    const Index groups = GroupsOf(shape);
    if (!param.empty() && param[0].shape().count() != shape[1]) {
      throw ConfigError("the bottom ({}) has {} channels, but the factors are for {}", shape,
                        shape[1], param[0].shape().count());
    }
    if (shape.count() == 0) return bottom;
    // Moments are taken for each channel, which suits either layout, and then pooled.
    const Shape members{shape[0] * groups, shape[1] / groups};
    const auto pooled = [&](Value by_channel) {
      if (members[1] == 1) return by_channel;
      const Value sums = Sum(graph::Reshape(by_channel, members), {0, 1});
      return graph::Reshape(Broadcast(sums / static_cast<double>(members[1]), members, {0, 1}),
                            by_channel.shape());
    };
    const auto everywhere = [&](Value by_channel) { return Broadcast(by_channel, shape, {0, 2}); };
    const Value own_mean = Mean(x, {0, 2});
    const Value mean = pooled(own_mean);
    const Value spread = Variance(x, own_mean, {0, 2}) + (own_mean - mean) * (own_mean - mean);
    const Value y = (x - everywhere(mean)) * everywhere(1 / Sqrt(pooled(spread) + given_.eps()));
    if (param.empty()) return {y};
    return {y * Broadcast(param[0], shape, {1, 2}) + Broadcast(param[1], shape, {1, 2})};
  }

 private:
  Index GroupsOf(const Shape& bottom) const {
    const Index channels = bottom[bottom.CanonicalAxis(1)];
    if (settings().type() == "InstanceNorm") return channels;
    if (given_.group() == 0 || channels % given_.group() != 0) {
      throw ConfigError("group: {} does not divide the bottom's {} channels", given_.group(),
                        channels);
    }
    return given_.group();
  }

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (!given_.affine()) return;
    const Shape& shape = bottom[0].shape();
    for (const float start : {1.0F, 0.0F}) {
      DeclareParam({shape[shape.CanonicalAxis(1)]}, FillerOfConstant(start));
    }
  }

  const GroupNormParameter& given_;
};

CAFFE_REGISTER_LAYER(GroupNorm, GroupNormLayer);
CAFFE_REGISTER_LAYER(InstanceNorm, GroupNormLayer);
CAFFE_REGISTER_LAYER(LayerNorm, LayerNormLayer);
CAFFE_REGISTER_LAYER(RMSNorm, LayerNormLayer);

}  // namespace
}  // namespace caffe
