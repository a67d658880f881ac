#pragma once

#include "caffe/layer.hpp"

namespace caffe {

/// The least probability that a loss takes the logarithm of.
constexpr float kLOG_THRESHOLD = 1e-20F;

/// A base for users' losses: predictions and targets in, and one number out, which weighs 1 in the
/// net's loss unless the prototxt says otherwise. Backward finds that weight in the top's diff.
template <typename Dtype>
class LossLayer : public Layer<Dtype> {
 public:
  explicit LossLayer(const LayerParameter& param) : Layer<Dtype>(param) {}

  void LayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                  const vector<Blob<Dtype>*>& /*top*/) override {
    if (this->layer_param_.loss_weight().empty()) this->layer_param_.add_loss_weight(1);
  }

  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    if (bottom[0]->shape(0) != bottom[1]->shape(0)) {
      throw Error("the predictions (" + bottom[0]->shape_string() + ") and the targets (" +
                  bottom[1]->shape_string() + ") differ on axis 0");
    }
    top[0]->Reshape(vector<int>());
  }

  /// The SSD fork's: what `mode` divides a loss by, and at least 1. A `valid_count` of -1 is all.
  Dtype GetNormalizer(LossParameter::NormalizationMode mode, int outer_num, int inner_num,
                      int valid_count) const {
    int divisor = 1;
    if (mode == LossParameter::BATCH_SIZE) {
      divisor = outer_num;
    } else if (mode == LossParameter::FULL || mode == LossParameter::VALID) {
      divisor =
          mode == LossParameter::FULL || valid_count == -1 ? outer_num * inner_num : valid_count;
    } else {
      CHECK_EQ(mode, LossParameter::NONE) << "this layer has no such normalization";
    }
    return static_cast<Dtype>(std::max(divisor, 1));
  }

  int ExactNumBottomBlobs() const override { return 2; }
  int ExactNumTopBlobs() const override { return 1; }
  bool AutoTopBlobs() const override { return true; }
  bool AllowForceBackward(int bottom_index) const override { return bottom_index != 1; }
};

}  // namespace caffe
