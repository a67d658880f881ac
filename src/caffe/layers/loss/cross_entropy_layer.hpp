#pragma once

#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/loss/cross_entropy.hpp"

namespace caffe {

/// FocalLoss, and SoftmaxWithLoss with class weights, smoothing or soft labels: ops::CrossEntropy.
class CrossEntropyLayer final : public SoftmaxLossBase {
 public:
  explicit CrossEntropyLayer(LayerBase& owner);

  /// Whether `loss_param` asks for more than the log loss of each label.
  static bool IsNeededFor(const LossParameter& loss);

  void Reshape(Blobs bottom, Blobs top) override;
  void Forward(Context& ctx, Blobs bottom, Blobs top) override;

 private:
  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags propagate_down,
                     Blobs bottom) override;
  void SetWeights(DataType type);
  ops::CrossEntropyTerms TermsOf(const Context& ctx, const Tensor& scores,
                                 const Tensor& normalizers, Blobs bottom) const;

  const LossParameter& given_;
  std::optional<Array> weights_;
};

}  // namespace caffe
