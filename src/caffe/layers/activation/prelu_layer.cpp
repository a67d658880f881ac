#include "caffe/layers/fill.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// y = x > 0 ? x : slope * x, with a learned slope for each entry of axis 1 or, with
/// `channel_shared`, one for all.
class PReLULayer final : public LoweredLayer {
 public:
  explicit PReLULayer(LayerBase& owner)
      : LoweredLayer(owner, {.allows_in_place = true}), given_(settings().prelu_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    DeclareParam(SlopesShape(bottom[0].shape()),
                 given_.has_filler() ? given_.filler() : FillerOfConstant(0.25F));
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    if (SlopesShape(shape).count() != param(0).count()) {
      throw ConfigError("the bottom ({}) has {} channels, but the layer has slopes for {}", shape,
                        shape[1], param(0).count());
    }
    top[0].Reshape(shape);
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const Value x = bottom[0];
    const Value slopes = Broadcast(param[0], x.shape(), {1, given_.channel_shared() ? 1 : 2});
    return {Select(x > 0, x, x * slopes)};
  }

 private:
  Shape SlopesShape(const Shape& bottom) const {
    if (bottom.rank() < 2) {
      throw ConfigError("the bottom ({}) must have at least 2 axes: batch and channels", bottom);
    }
    return given_.channel_shared() ? Shape() : bottom.Axes(1, 2);
  }

  const PReLUParameter& given_;
};

CAFFE_REGISTER_LAYER(PReLU, PReLULayer);

}  // namespace
}  // namespace caffe
