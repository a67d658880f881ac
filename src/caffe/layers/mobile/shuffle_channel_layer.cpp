#include "caffe/graph/ops/shuffle.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// Deals the channels of `group` equal groups out in turn: channel j of group i becomes channel
/// j * group + i.
class ShuffleChannelLayer final : public LoweredLayer {
 public:
  explicit ShuffleChannelLayer(LayerBase& owner)
      : LoweredLayer(owner, {}), groups_(settings().shuffle_channel_param().group()) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    const Index channels = shape[shape.CanonicalAxis(1)];
    if (groups_ == 0 || channels % groups_ != 0) {
      throw ConfigError("the bottom ({}) has {} channels, which group: {} does not divide", shape,
                        channels, groups_);
    }
    top[0].Reshape(shape);
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    return {ShuffleChannels(bottom[0], groups_)};
  }

 private:
  Index groups_;
};

CAFFE_REGISTER_LAYER(ShuffleChannel, ShuffleChannelLayer);

}  // namespace
}  // namespace caffe
