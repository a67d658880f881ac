#include <algorithm>

#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// y = the sum of coeff[i] * x[i], the product or the maximum of two or more bottoms of one shape.
/// Of equal maxima, the second bottom gets the gradient, or else the earliest.
class EltwiseLayer final : public LoweredLayer {
 public:
  explicit EltwiseLayer(LayerBase& owner)
      : LoweredLayer(owner, {.bottoms = Arity::AtLeast(2), .allows_in_place = true}),
        operation_(settings().eltwise_param().operation()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    const auto& coeff = settings().eltwise_param().coeff();
    if (!coeff.empty() && coeff.size() != bottom.size()) {
      throw ConfigError("there are {} values of coeff for {} bottoms; give one for each, or none",
                        coeff.size(), bottom.size());
    }
    if (!coeff.empty() && operation_ == EltwiseParameter::PROD) {
      throw ConfigError("coeff applies to operation: SUM, not to PROD; remove it");
    }
    weights_.assign(bottom.size(), 1);
    if (operation_ == EltwiseParameter::SUM)
      std::copy(coeff.begin(), coeff.end(), weights_.begin());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    for (int i = 1; i < bottom.size(); ++i) {
      if (bottom[i].shape() == bottom[0].shape()) continue;
      throw ConfigError("bottom {} is {}, but bottom 0 is {}; all must have one shape", i,
                        bottom[i].shape(), bottom[0].shape());
    }
    top[0].Reshape(bottom[0].shape());
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    if (operation_ == EltwiseParameter::MAX) {
      Value y = Max(bottom[1], bottom[0]);
      for (size_t i = 2; i < bottom.size(); ++i) y = Max(y, bottom[i]);
      return {y};
    }
    Value y = bottom[0] * weights_[0];
    for (size_t i = 1; i < bottom.size(); ++i) {
      y = operation_ == EltwiseParameter::SUM ? y + bottom[i] * weights_[i] : y * bottom[i];
    }
    return {y};
  }

 private:
  EltwiseParameter::EltwiseOp operation_;
  std::vector<double> weights_;
};

CAFFE_REGISTER_LAYER(Eltwise, EltwiseLayer);

}  // namespace
}  // namespace caffe
