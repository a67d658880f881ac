#include "caffe/ops/softmax/softmax.hpp"

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {
namespace {

/// y = exp(x) / sum(exp(x)), along `axis`.
class SoftmaxLayer final : public BuiltinLayer {
 public:
  explicit SoftmaxLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.allows_in_place = true,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    fibers_ = ops::Fibers::Along(bottom[0].shape(), settings().softmax_param().axis());
    top[0].Reshape(bottom[0].shape());
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor x = bottom[0].data().Read(ctx);
    ops::Softmax(ctx, fibers_, x, top[0].data().Write(ctx));
    // A later layer may overwrite the top in place.
    if (ctx.backward_follows) Save(0, top[0].data().Snapshot(ctx));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    const Tensor dy = top[0].diff().Read(ctx);
    ops::SoftmaxGradient(ctx, fibers_, saved(0), dy, bottom[0].diff().Write(ctx));
  }

 private:
  ops::Fibers fibers_;
};

CAFFE_REGISTER_LAYER(Softmax, SoftmaxLayer);

}  // namespace
}  // namespace caffe
