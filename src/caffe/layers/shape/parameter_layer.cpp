#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// The top is a learned parameter of the given `shape`, which starts at zero.
class ParameterLayer final : public LoweredLayer {
 public:
  explicit ParameterLayer(LayerBase& owner) : LoweredLayer(owner, {.bottoms = Arity::Exactly(0)}) {}

  void SetUp(Blobs /*bottom*/, Blobs /*top*/) override {
    const auto& dims = settings().parameter_param().shape().dim();
    DeclareParam({dims.begin(), dims.end()}, FillerParameter());
  }

  void Reshape(Blobs /*bottom*/, Blobs top) override { top[0].Reshape(param(0).shape()); }

  Values Lower(const Values& /*bottom*/, const Values& param) const override { return {param[0]}; }
};

CAFFE_REGISTER_LAYER(Parameter, ParameterLayer);

}  // namespace
}  // namespace caffe
