#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/elementwise/combine.hpp"

namespace caffe {
namespace {

/// The top is a learned parameter of the given `shape`, which starts at zero.
class ParameterLayer final : public BuiltinLayer {
 public:
  explicit ParameterLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(0),
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false}) {}

  void SetUp(Blobs /*bottom*/, Blobs /*top*/) override {
    const auto& dims = settings().parameter_param().shape().dim();
    DeclareParam({dims.begin(), dims.end()}, FillerParameter());
  }

  void Reshape(Blobs /*bottom*/, Blobs top) override { top[0].Reshape(param(0).shape()); }

  void Forward(Context& ctx, Blobs /*bottom*/, Blobs top) override {
    top[0].data().CopyFrom(ctx, param(0).data());
  }

  void Backward(Context& ctx, Blobs top, Flags /*propagate_down*/, Blobs /*bottom*/) override {
    if (!learns(0)) return;
    const Tensor dy = top[0].diff().Read(ctx);
    const Tensor sum = param(0).diff().Modify(ctx);
    const ops::Term terms[] = {{sum}, {dy}};
    ops::Combine(ctx, ops::Combination::kSum, terms, sum);
  }
};

CAFFE_REGISTER_LAYER(Parameter, ParameterLayer);

}  // namespace
}  // namespace caffe
