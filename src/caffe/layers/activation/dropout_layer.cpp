#include "caffe/layers/activation/activation_layer.hpp"
#include "caffe/ops/elementwise/dropout.hpp"

namespace caffe {
namespace {

/// In TRAIN, y = 0 with probability dropout_ratio, else x / (1 - dropout_ratio). In TEST, y = x.
class DropoutLayer final : public BuiltinLayer {
 public:
  explicit DropoutLayer(LayerBase& owner)
      : BuiltinLayer(owner, kElementwiseTraits),
        mask_{.ratio = phase() == TRAIN ? settings().dropout_param().dropout_ratio() : 0} {
    if (mask_.ratio >= 0 && mask_.ratio < 1) return;
    throw ConfigError("dropout_ratio is {:g}, but must be at least 0 and below 1", mask_.ratio);
  }

  void Reshape(Blobs bottom, Blobs top) override { top[0].Reshape(bottom[0].shape()); }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    mask_.key = NextRandomKey();
    ApplyMask(ctx, bottom[0].data(), top[0].data());
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (propagate_down[0]) ApplyMask(ctx, top[0].diff(), bottom[0].diff());
  }

 private:
  void ApplyMask(Context& ctx, const Array& from, Array& to) const {
    if (mask_.ratio == 0) return to.CopyFrom(ctx, from);
    const Tensor values = from.Read(ctx, from.format(ctx));
    ops::Dropout(ctx, mask_, values, to.Write(ctx, values.format()));
  }

  ops::DropoutMask mask_;
};

CAFFE_REGISTER_LAYER(Dropout, DropoutLayer);

}  // namespace
}  // namespace caffe
