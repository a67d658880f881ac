#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/norm/lrn.hpp"

namespace caffe {
namespace {

/// y = x * (k + alpha / n * the sum of x^2 over n neighbours)^-beta. The neighbours are
/// `local_size` channels, or within a channel a square of that side, in which case k is 1.
class LRNLayer final : public BuiltinLayer {
 public:
  explicit LRNLayer(LayerBase& owner) : BuiltinLayer(owner, {.backward_reads_tops = false}) {
    const LRNParameter& given = settings().lrn_param();
    if (given.local_size() % 2 == 0) {
      throw ConfigError("lrn_param.local_size is {}, but a window needs a centre: make it odd",
                        given.local_size());
    }
    const bool across = given.norm_region() == LRNParameter::ACROSS_CHANNELS;
    const double side = given.local_size();
    response_ = {.across_channels = across,
                 .radius = given.local_size() / 2,
                 .bias = across ? given.k() : 1,
                 .factor = given.alpha() / (across ? side : side * side),
                 .power = given.beta()};
  }

  void Reshape(Blobs bottom, Blobs top) override {
    if (bottom[0].shape().rank() != 4) {
      throw ConfigError("the bottom ({}) must have 4 axes: batch, channels, rows and columns",
                        bottom[0].shape());
    }
    top[0].Reshape(bottom[0].shape());
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    format_ = ChannelsLast(bottom[0].data().format(ctx).type);
    const Tensor x = bottom[0].data().Read(ctx, format_);
    ops::NormalizeLocally(ctx, response_, x, top[0].data().Write(ctx, format_));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    const Tensor x = bottom[0].data().Read(ctx, format_);
    const Tensor dy = top[0].diff().Read(ctx, format_);
    ops::NormalizeLocallyGradient(ctx, response_, x, dy, bottom[0].diff().Write(ctx, format_));
  }

 private:
  ops::LocalResponse response_;
  Format format_{};
};

CAFFE_REGISTER_LAYER(LRN, LRNLayer);

}  // namespace
}  // namespace caffe
