#include "caffe/layers/lowering/lowered_layer.hpp"
#include "caffe/layers/norm/broadcast.hpp"

namespace caffe {
namespace {

/// y = x + offsets, broadcast from `axis` on. The offsets are the second bottom if there is one,
/// and otherwise the parameter.
class BiasLayer final : public LoweredLayer {
 public:
  explicit BiasLayer(LayerBase& owner)
      : LoweredLayer(owner, {.bottoms = {1, 2}, .allows_in_place = true}),
        given_(settings().bias_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (bottom.size() == 2) return;
    DeclareParam(BroadcastOperandShape(bottom[0].shape(), given_.axis(), given_.num_axes()),
                 given_.filler());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    axes_ = BroadcastAxes(bottom[0].shape(), given_.axis(), offsets(bottom).shape());
    if (bottom.size() == 2) CheckAxesOfSecondBottom(bottom[0].shape(), axes_, given_.num_axes());
    top[0].Reshape(bottom[0].shape());
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const Value offsets = bottom.size() == 2 ? bottom[1] : param[0];
    return {bottom[0] + Broadcast(offsets, bottom[0].shape(), axes_)};
  }

 private:
  Variable& offsets(Blobs bottom) const { return bottom.size() == 2 ? bottom[1] : param(0); }

  const BiasParameter& given_;
  graph::AxisSpan axes_;
};

CAFFE_REGISTER_LAYER(Bias, BiasLayer);

}  // namespace
}  // namespace caffe
