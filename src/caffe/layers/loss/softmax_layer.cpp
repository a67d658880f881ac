#include "caffe/ops/softmax/softmax.hpp"

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {
namespace {

/// y = exp(x) / sum(exp(x)), along `axis`. y is `real` in any precision, and has the layout of x.
class SoftmaxLayer final : public BuiltinLayer {
 public:
  explicit SoftmaxLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.allows_in_place = true,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .honours_layouts = true}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    axis_ = bottom[0].shape().CanonicalAxis(settings().softmax_param().axis());
    top[0].Reshape(bottom[0].shape());
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    format_ = ops::SoftmaxFormat(bottom[0].shape(), axis_, bottom[0].data().format(ctx));
    const Format result{format_.layout, ctx.real_type()};
    const Tensor x = bottom[0].data().Read(ctx, format_);
    ops::Softmax(ctx, ops::SoftmaxLines(x, axis_), x, top[0].data().Write(ctx, result));
    // A later layer may overwrite the top in place.
    if (ctx.backward_follows) Save(0, top[0].data().Snapshot(ctx, result));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    const Tensor& y = saved(0);
    const Tensor dy = top[0].diff().Read(ctx, y.format());
    ops::SoftmaxGradient(ctx, ops::SoftmaxLines(y, axis_), y, dy,
                         bottom[0].diff().Write(ctx, format_));
  }

 private:
  int axis_ = 1;
  Format format_{};  ///< Of x, in the last forward pass.
};

CAFFE_REGISTER_LAYER(Softmax, SoftmaxLayer);

}  // namespace
}  // namespace caffe
