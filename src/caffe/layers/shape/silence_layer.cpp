#include "caffe/layers/builtin_layer.hpp"

namespace caffe {
namespace {

/// Takes blobs that are not wanted as outputs, and gives them a gradient of zero.
class SilenceLayer final : public BuiltinLayer {
 public:
  explicit SilenceLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::AtLeast(1),
                             .tops = Arity::Exactly(0),
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false}) {}

  void Reshape(Blobs /*bottom*/, Blobs /*top*/) override {}
  void Forward(Context& /*ctx*/, Blobs /*bottom*/, Blobs /*top*/) override {}

  void Backward(Context& /*ctx*/, Blobs /*top*/, Flags propagate_down, Blobs bottom) override {
    for (int i = 0; i < bottom.size(); ++i) {
      if (propagate_down[i]) bottom[i].diff().SetZero();
    }
  }
};

CAFFE_REGISTER_LAYER(Silence, SilenceLayer);

}  // namespace
}  // namespace caffe
