#include "caffe/layers/loss/cross_entropy_layer.hpp"
#include "caffe/ops/loss/softmax_loss.hpp"
#include "caffe/ops/softmax/softmax.hpp"

namespace caffe {
namespace {

/// loss = -sum(log(softmax(x)[label])), normalised as `loss_param` says. As
/// SoftmaxWithLossOHEM it takes a third top, for the term of each label.
class SoftmaxWithLossLayer final : public SoftmaxLossBase {
 public:
  explicit SoftmaxWithLossLayer(LayerBase& owner)
      : SoftmaxLossBase(owner, Arity::Exactly(2), owner.layer_param().softmax_param().axis(),
                        /*most_tops=*/owner.layer_param().type() == "SoftmaxWithLossOHEM" ? 3 : 2) {
  }

  void Reshape(Blobs bottom, Blobs top) override {
    SoftmaxLossBase::Reshape(bottom, top);
    if (top.size() > 2) top[2].Reshape(bottom[1].shape());
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Array& data = bottom[0].data();
    const Format format = ops::SoftmaxFormat(data.shape(), axis(), data.format(ctx));
    // A later layer may overwrite the scores in place.
    const Tensor x = ctx.backward_follows ? data.Snapshot(ctx, format) : data.Read(ctx, format);
    const ops::Classified scores = WithLabels(ctx, ops::SoftmaxLines(x, axis()), x, bottom);
    const Tensor normalizers = ops::SoftmaxNormalizers(ctx, scores.lines, x);
    ops::SoftmaxLoss(ctx, scores, normalizers, NormalizedInto(ctx, top[0]),
                     top.size() > 2 ? top[2].data().Write(ctx) : Tensor());
    if (top.size() > 1) {
      ops::Softmax(ctx, scores.lines, x,
                   top[1].data().Write(ctx, {format.layout, ctx.real_type()}));
    }
    if (!ctx.backward_follows) return;
    Save(kScores, x);
    Save(kIntermediate, normalizers);
  }

 private:
  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    const Tensor& x = saved(kScores);
    ops::SoftmaxLossGradient(ctx, WithLabels(ctx, ops::SoftmaxLines(x, axis()), x, bottom),
                             saved(kIntermediate), weight, bottom[0].diff().Write(ctx, x.format()));
  }
};

std::unique_ptr<BuiltinLayer> MakeSoftmaxWithLoss(LayerBase& owner) {
  if (CrossEntropyLayer::IsNeededFor(owner.layer_param().loss_param())) {
    return std::make_unique<CrossEntropyLayer>(owner);
  }
  return std::make_unique<SoftmaxWithLossLayer>(owner);
}

[[maybe_unused]] const bool kSoftmaxWithLossRegistered =
    RegisterBuiltinLayer("SoftmaxWithLoss", MakeSoftmaxWithLoss);
CAFFE_REGISTER_LAYER(SoftmaxWithLossOHEM, SoftmaxWithLossLayer);

}  // namespace
}  // namespace caffe
