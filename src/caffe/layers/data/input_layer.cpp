#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/tensor/element_types.hpp"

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
    for (int i = 0; i < top.size() && !shapes.empty(); ++i) top[i].Reshape(StatedShape(i));
  }

  void Reshape(Blobs /*bottom*/, Blobs top) override {
    for (int i = 0; i < top.size(); ++i) CheckFixedAxes(i, top[i].shape());
  }

  void Forward(Context& /*ctx*/, Blobs /*bottom*/, Blobs /*top*/) override {}

 private:
  ElementType TypeOfTop(int /*index*/, Blobs /*bottom*/) const override {
    return FromSchema(settings().input_param().type());
  }

  Shape StatedShape(int top) const {
    const auto& shapes = settings().input_param().shape();
    if (shapes.empty()) return {};
    const auto& extents = shapes[shapes.size() == 1 ? 0 : top].dim();
    return {extents.begin(), extents.end()};
  }

  void CheckFixedAxes(int top, const Shape& shape) const {
    const Shape stated = StatedShape(top);
    for (const auto fixed : settings().input_param().fixed_axis()) {
      const int axis = stated.CanonicalAxis(static_cast<int>(fixed));
      if (shape.rank() == stated.rank() && shape[axis] == stated[axis]) continue;
      throw ConfigError("the input is {}, but must have {} axes, with an extent of {} on axis {}",
                        shape, stated.rank(), stated[axis], axis);
    }
  }
};

CAFFE_REGISTER_LAYER(Input, InputLayer);

}  // namespace
}  // namespace caffe
