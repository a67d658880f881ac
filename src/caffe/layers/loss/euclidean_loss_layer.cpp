#include "caffe/layers/loss/loss_layer.hpp"

namespace caffe {
namespace {

/// loss = sum((a - b)^2) / 2N, for N samples.
class EuclideanLossLayer final : public LossLayer {
 public:
  explicit EuclideanLossLayer(LayerBase& owner)
      : LossLayer(owner, Arity::Exactly(2), Arity::Exactly(1), /*inputs=*/2) {}

  void Reshape(Blobs bottom, Blobs top) override {
    CheckSamplesMatch(bottom);
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::SquaredLoss(ctx, ReadPair(ctx, bottom), MeanInto(ctx, top[0], 2 * bottom[0].shape()[0]));
  }

 private:
  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags propagate_down,
                     Blobs bottom) override {
    ops::SquaredLossGradient(ctx, ReadPair(ctx, bottom), weight,
                             WritePairDiffs(ctx, propagate_down, bottom));
  }
};

CAFFE_REGISTER_LAYER(EuclideanLoss, EuclideanLossLayer);

}  // namespace
}  // namespace caffe
