#include "caffe/layers/fill.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"
#include "caffe/layers/norm/broadcast.hpp"

namespace caffe {
namespace {

/// y = x * factors + offsets, both broadcast from `axis` on. The factors are the second bottom if
/// there is one, and otherwise the first parameter; with `bias_term`, the offsets are the last.
class ScaleLayer final : public LoweredLayer {
 public:
  explicit ScaleLayer(LayerBase& owner)
      : LoweredLayer(owner, {.bottoms = {1, 2}, .allows_in_place = true}),
        given_(settings().scale_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (bottom.size() == 1) {
      DeclareParam(BroadcastOperandShape(bottom[0].shape(), given_.axis(), given_.num_axes()),
                   given_.has_filler() ? given_.filler() : FillerOfConstant(1));
    }
    if (given_.bias_term()) DeclareParam(factors(bottom).shape(), given_.bias_filler());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = factors(bottom).shape();
    axes_ = BroadcastAxes(bottom[0].shape(), given_.axis(), shape);
    if (bottom.size() == 2) CheckAxesOfSecondBottom(bottom[0].shape(), axes_, given_.num_axes());
    if (given_.bias_term() && offsets().count() != shape.count()) {
      throw ConfigError("the second bottom is now {}, but the bias was made for {}", shape,
                        offsets().shape());
    }
    top[0].Reshape(bottom[0].shape());
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const Shape shape = bottom[0].shape();
    const Value y = bottom[0] * Broadcast(bottom.size() == 2 ? bottom[1] : param[0], shape, axes_);
    return {given_.bias_term() ? y + Broadcast(param.back(), shape, axes_) : y};
  }

 private:
  Variable& factors(Blobs bottom) const { return bottom.size() == 2 ? bottom[1] : param(0); }
  Variable& offsets() const { return param(num_params() - 1); }

  const ScaleParameter& given_;
  graph::AxisSpan axes_;
};

CAFFE_REGISTER_LAYER(Scale, ScaleLayer);

}  // namespace
}  // namespace caffe
