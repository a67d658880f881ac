#include "caffe/graph/ops/channel_sums.hpp"
#include "caffe/graph/ops/unit_length.hpp"
#include "caffe/layers/fill.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"
#include "caffe/layers/vision/planes.hpp"

namespace caffe {
namespace {

void RequireChannelAxis(const Shape& bottom) {
  if (bottom.rank() < 2) {
    throw ConfigError("the bottom is {}, but needs axes of samples and channels", bottom);
  }
}

/// y = scale * x / sqrt(sum(x^2) + eps), where the sum is over a sample, or else over the channels
/// of a pixel. The scale is learned: one for all channels, or one for each.
class NormalizeLayer final : public LoweredLayer {
 public:
  explicit NormalizeLayer(LayerBase& owner)
      : LoweredLayer(owner, {.allows_in_place = true}), given_(settings().norm_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    DeclareParam(ScaleShapeFor(bottom[0].shape()),
                 given_.has_scale_filler() ? given_.scale_filler() : FillerOfConstant(1));
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    if (ScaleShapeFor(shape) != param(0).shape()) {
      throw ConfigError("the bottom ({}) has {} channels, but there are scales for {}", shape,
                        shape[1], param(0).count());
    }
    top[0].Reshape(shape);
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const Value unit = UnitLength(bottom[0], given_.across_spatial(), given_.eps());
    return {unit * Broadcast(param[0], unit.shape(), {1, given_.channel_shared() ? 1 : 2})};
  }

 private:
  Shape ScaleShapeFor(const Shape& bottom) const {
    RequireChannelAxis(bottom);
    return given_.channel_shared() ? Shape() : Shape{bottom[1]};
  }

  const NormalizeParameter& given_;
};

/// NormFace's: y = x / norm, with the L2 or L1 norm of a pixel's channels and no scale. A second
/// top gets the norm. The tops have four axes at least.
class UnitNormLayer final : public LoweredLayer {
 public:
  explicit UnitNormLayer(LayerBase& owner)
      : LoweredLayer(owner, {.tops = {1, 2}}), given_(settings().normalize_param()) {
    if (settings().has_norm_param()) {
      throw ConfigError(
          "norm_param and normalize_param are for the layers of two forks. Keep one.");
    }
    if (given_.normalize_type() != "L2" && given_.normalize_type() != "L1") {
      throw ConfigError(R"(normalize_type is "{}", but must be "L2" or "L1")",
                        given_.normalize_type());
    }
  }

  void Reshape(Blobs bottom, Blobs top) override {
    RequireChannelAxis(bottom[0].shape());
    Shape shape = WithFourAxes(bottom[0].shape());
    top[0].Reshape(shape);
    shape[1] = 1;
    gives_norm_ = top.size() > 1;
    if (gives_norm_) top[1].Reshape(shape);
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    constexpr double kLeastSum = 1e-6;
    const Value x = graph::Reshape(bottom[0], WithFourAxes(bottom[0].shape()));
    const bool is_euclidean = given_.normalize_type() == "L2";
    if (is_euclidean && !gives_norm_) return {UnitLength(x, /*over_samples=*/false, kLeastSum)};
    const Value sum =
        SumOverChannels(x, is_euclidean ? ops::Summand::kSquare : ops::Summand::kMagnitude) +
        kLeastSum;
    const Value norm = is_euclidean ? Sqrt(sum) : sum;
    Values tops{x / RepeatOverChannels(norm, x.shape()[1])};
    if (gives_norm_) tops.push_back(given_.bp_norm() ? norm : WithoutGradient(norm));
    return tops;
  }

 private:
  const UnitNormParameter& given_;
  bool gives_norm_ = false;
};

std::unique_ptr<BuiltinLayer> MakeNormalize(LayerBase& owner) {
  if (owner.layer_param().has_normalize_param()) return std::make_unique<UnitNormLayer>(owner);
  return std::make_unique<NormalizeLayer>(owner);
}

[[maybe_unused]] const bool kNormalizeRegistered = RegisterBuiltinLayer("Normalize", MakeNormalize);

}  // namespace
}  // namespace caffe
