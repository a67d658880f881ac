#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/loss/overlap.hpp"
#include "caffe/ops/softmax/softmax.hpp"

namespace caffe {
namespace {

/// loss = 1 - the mean over classes of the Dice coefficient of softmax(x) and the labels, each over
/// the whole batch.
class DiceLossLayer final : public SoftmaxLossBase {
 public:
  explicit DiceLossLayer(LayerBase& owner)
      : SoftmaxLossBase(owner, Arity::Exactly(2), owner.layer_param().softmax_param().axis()) {}

  void Reshape(Blobs bottom, Blobs top) override {
    SoftmaxLossBase::Reshape(bottom, top);
    if (lines().length < 2) {
      throw ConfigError("the scores ({}) need at least two classes. Count the background as one",
                        bottom[0].shape());
    }
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor x = bottom[0].data().Read(ctx);
    const Tensor p = ctx.AllocateLike(x);
    ops::Softmax(ctx, lines(), x, p);
    const Tensor slopes =
        ops::DiceLoss(ctx, WithLabels(ctx, lines(), p, bottom),
                      settings().dice_loss_param().smooth(), MeanInto(ctx, top[0], std::nullopt));
    if (top.size() > 1) ops::Softmax(ctx, lines(), x, top[1].data().Write(ctx));
    if (!ctx.backward_follows) return;
    Save(kScores, p);
    Save(kIntermediate, slopes);
  }

 private:
  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    const Tensor p = saved(kScores);
    const Tensor dx = bottom[0].diff().Write(ctx);
    ops::DiceLossGradient(ctx, WithLabels(ctx, lines(), p, bottom), saved(kIntermediate), weight,
                          dx);
    ops::SoftmaxGradient(ctx, lines(), p, dx, dx);
  }
};

CAFFE_REGISTER_LAYER(DiceLoss, DiceLossLayer);

}  // namespace
}  // namespace caffe
