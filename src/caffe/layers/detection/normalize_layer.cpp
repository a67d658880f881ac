#include "caffe/graph/ops/unit_length.hpp"
#include "caffe/layers/fill.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// y = scale * x / sqrt(sum(x^2) + eps), where the sum is over a sample, or else over the channels
/// of a pixel. The scale is learned: one for all channels, or one for each.
class NormalizeLayer final : public LoweredLayer {
 public:
  explicit NormalizeLayer(LayerBase& owner)
      : LoweredLayer(owner, {.allows_in_place = true}), given_(settings().norm_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    DeclareParam(ScaleShapeFor(bottom[0].shape()),
                 given_.has_scale_filler() ? given_.scale_filler() : FillerOfConstant(1));
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    if (ScaleShapeFor(shape) != param(0).shape()) {
      throw ConfigError("the bottom ({}) has {} channels, but there are scales for {}", shape,
                        shape[1], param(0).count());
    }
    top[0].Reshape(shape);
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const Value unit = UnitLength(bottom[0], given_.across_spatial(), given_.eps());
    return {unit * Broadcast(param[0], unit.shape(), {1, given_.channel_shared() ? 1 : 2})};
  }

 private:
  Shape ScaleShapeFor(const Shape& bottom) const {
    if (bottom.rank() < 2) {
      throw ConfigError("the bottom is {}, but needs axes of samples and channels", bottom);
    }
    return given_.channel_shared() ? Shape() : Shape{bottom[1]};
  }

  const NormalizeParameter& given_;
};

CAFFE_REGISTER_LAYER(Normalize, NormalizeLayer);

}  // namespace
}  // namespace caffe
