#include "caffe/layers/loss/loss_layer.hpp"

namespace caffe {
namespace {

/// loss = sum(max(0, 1 - s * x)^p) / N, for N samples, where s is 1 for the label's score and -1
/// for the others, and p is 1 or 2 as `norm` says.
class HingeLossLayer final : public SampleLossBase {
 public:
  explicit HingeLossLayer(LayerBase& owner)
      : SampleLossBase(owner),
        squared_(settings().hinge_loss_param().norm() == HingeLossParameter::L2) {}

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::HingeLoss(ctx, Samples(ctx, bottom), squared_, MeanInto(ctx, top[0], bottom[1].count()));
  }

 private:
  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    ops::HingeLossGradient(ctx, Samples(ctx, bottom), squared_, weight,
                           bottom[0].diff().Write(ctx));
  }

  bool squared_;
};

CAFFE_REGISTER_LAYER(HingeLoss, HingeLossLayer);

}  // namespace
}  // namespace caffe
