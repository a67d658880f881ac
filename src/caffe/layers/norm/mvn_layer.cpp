#include <algorithm>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/norm/normalizing_layer.hpp"

namespace caffe {
namespace {

/// y = (x - mean) / (standard deviation + eps), over each channel of each sample or, with
/// `across_channels`, over each sample. Without `normalize_variance`, y = x - mean.
/// The top has at least four axes.
class MVNLayer final : public NormalizingLayer {
 public:
  using NormalizingLayer::NormalizingLayer;

  void Reshape(Blobs bottom, Blobs top) override {
    NormalizingLayer::Reshape(bottom, top);
    Shape padded = bottom[0].shape();
    while (padded.rank() < 4) padded.push_back(1);
    top[0].Reshape(padded);
  }

 private:
  ChannelView ViewOf(const Shape& shape) const override {
    const int axes = settings().mvn_param().across_channels() ? 1 : 2;
    return ChannelView::Flattened(shape, 0, std::min(axes, shape.rank()));
  }

  bool uses_batch() const override { return true; }

  ops::ChannelTransform Normalize(Context& ctx, const Tensor& x, const Tensor& y) override {
    const MVNParameter& given = settings().mvn_param();
    const ops::BatchRule rule{.divides = given.normalize_variance(),
                              .deviation_epsilon = given.eps()};
    return ops::NormalizeBatch(ctx, x, {}, rule, {}, {}, y);
  }
};

CAFFE_REGISTER_LAYER(MVN, MVNLayer);

}  // namespace
}  // namespace caffe
