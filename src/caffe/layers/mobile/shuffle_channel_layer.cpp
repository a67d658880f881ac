#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe {
namespace {

/// Deals the channels of `group` equal groups out in turn: channel j of group i becomes channel
/// j * group + i.
class ShuffleChannelLayer final : public BuiltinLayer {
 public:
  explicit ShuffleChannelLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .honours_layouts = true}),
        groups_(settings().shuffle_channel_param().group()) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    const Index channels = shape[shape.CanonicalAxis(1)];
    if (groups_ == 0 || channels % groups_ != 0) {
      throw ConfigError("the bottom ({}) has {} channels, which group: {} does not divide", shape,
                        channels, groups_);
    }
    top[0].Reshape(shape);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    Shuffle(ctx, groups_, bottom[0].data(), top[0].data());
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    Shuffle(ctx, top[0].shape()[1] / groups_, top[0].diff(), bottom[0].diff());
  }

 private:
  static void Shuffle(Context& ctx, Index groups, const Array& from, Array& to) {
    const Tensor values = from.Read(ctx, from.format(ctx));
    ops::InterleaveChannels(ctx, groups, values, to.Write(ctx, values.format()));
  }

  Index groups_;
};

CAFFE_REGISTER_LAYER(ShuffleChannel, ShuffleChannelLayer);

}  // namespace
}  // namespace caffe
