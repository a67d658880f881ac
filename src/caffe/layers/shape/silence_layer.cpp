#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// Takes blobs that are not wanted as outputs, and gives them a gradient of zero.
class SilenceLayer final : public LoweredLayer {
 public:
  explicit SilenceLayer(LayerBase& owner)
      : LoweredLayer(owner, {.bottoms = Arity::AtLeast(1), .tops = Arity::Exactly(0)}) {}

  void Reshape(Blobs /*bottom*/, Blobs /*top*/) override {}

  Values Lower(const Values& /*bottom*/, const Values& /*param*/) const override { return {}; }
};

CAFFE_REGISTER_LAYER(Silence, SilenceLayer);

}  // namespace
}  // namespace caffe
