#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// Every top shares the bottom's data; the bottom's gradient is the sum of theirs.
class SplitLayer final : public LoweredLayer {
 public:
  explicit SplitLayer(LayerBase& owner)
      : LoweredLayer(owner, {.tops = Arity::AtLeast(1), .shares_bottom = true}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    tops_ = top.size();
    for (int i = 0; i < top.size(); ++i) {
      top[i].Reshape(bottom[0].shape());
      top[i].data().Share(bottom[0].data());
    }
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    Values tops(tops_, bottom[0]);
    return tops;
  }

 private:
  size_t tops_ = 0;
};

CAFFE_REGISTER_LAYER(Split, SplitLayer);

}  // namespace
}  // namespace caffe
