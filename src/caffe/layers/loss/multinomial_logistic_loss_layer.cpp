#include "caffe/layers/loss/loss_layer.hpp"

namespace caffe {
namespace {

/// loss = -sum(log(p[label])) / N, for N samples of probabilities p.
class MultinomialLogisticLossLayer final : public SampleLossBase {
 public:
  explicit MultinomialLogisticLossLayer(LayerBase& owner) : SampleLossBase(owner) {}

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::LogLoss(ctx, Samples(ctx, bottom), kLeastProbability,
                 MeanInto(ctx, top[0], bottom[1].count()));
  }

 private:
  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    ops::LogLossGradient(ctx, Samples(ctx, bottom), kLeastProbability, weight,
                         bottom[0].diff().Write(ctx));
  }
};

CAFFE_REGISTER_LAYER(MultinomialLogisticLoss, MultinomialLogisticLossLayer);

}  // namespace
}  // namespace caffe
