#include "caffe/layers/builtin_layer.hpp"

namespace caffe {
namespace {

/// Tops that the caller fills, and may reshape. They start with one shape each, one shape for all,
/// or none.
class InputLayer final : public BuiltinLayer {
 public:
  explicit InputLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(0),
                             .tops = Arity::AtLeast(1),
                             .backward_reads_tops = false}) {}

  void SetUp(Blobs /*bottom*/, Blobs top) override {
    const auto& shapes = settings().input_param().shape();
    if (shapes.size() > 1 && shapes.size() != top.size()) {
      throw ConfigError("input_param has {} shapes for {} tops. Give one for each, or one for all.",
                        shapes.size(), top.size());
    }
    for (int i = 0; i < top.size() && !shapes.empty(); ++i) {
      const auto& extents = shapes[shapes.size() == 1 ? 0 : i].dim();
      top[i].Reshape({extents.begin(), extents.end()});
    }
  }

  void Reshape(Blobs /*bottom*/, Blobs /*top*/) override {}
  void Forward(Context& /*ctx*/, Blobs /*bottom*/, Blobs /*top*/) override {}
};

CAFFE_REGISTER_LAYER(Input, InputLayer);

}  // namespace
}  // namespace caffe
