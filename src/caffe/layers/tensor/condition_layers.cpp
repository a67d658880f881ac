// The layers in which values decide what is there at all.
#include <algorithm>

#include "caffe/layers/gradientless_layer.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

/// The first bottom if the third is true, and else the second, whatever their shapes.
class IfLayer final : public TracedLayer {
 public:
  explicit IfLayer(LayerBase& owner)
      : TracedLayer(
            owner,
            {.bottoms = Arity::Exactly(3), .keeps_element_type = true, .first_setting_bottom = 2}) {
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    return {bottom[OnlyValue(setting_bottoms()[0], "the condition") != 0 ? 0 : 1]};
  }
};

/// Works on the host with the values of its one bottom: in Reshape, if that is folded.
class InspectingLayer : public GradientlessLayer {
 public:
  void Forward(Context& /*ctx*/, Blobs bottom, Blobs top) final {
    if (!is_folded()) Inspect(bottom[0], top);
  }

 protected:
  InspectingLayer(LayerBase& owner, int tops)
      : GradientlessLayer(owner, {.tops = Arity::Exactly(tops)}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    if (is_folded()) Inspect(bottom[0], top);
  }

 private:
  virtual void Inspect(const Variable& bottom, Blobs top) const = 0;

  bool ChooseHowToRun(Blobs bottom, Blobs top) final {
    mutable_traits().shapes_depend_on_data = top.size() > 0 && !bottom[0].is_folded();
    return bottom[0].is_folded();
  }
};

class AssertLayer final : public InspectingLayer {
 public:
  explicit AssertLayer(LayerBase& owner) : InspectingLayer(owner, 0) {}

 private:
  void Inspect(const Variable& bottom, Blobs /*top*/) const override {
    if (std::ranges::count(bottom.data().ReadExact(), 0.0) == 0) return;
    const AssertParameter& given = settings().assert_param();
    throw ConfigError("{}", given.has_message() ? given.message() : "the bottom is not all true");
  }
};

/// The coordinates of the elements that are not 0: a row for each axis, and a column for each.
class NonZeroLayer final : public InspectingLayer {
 public:
  explicit NonZeroLayer(LayerBase& owner) : InspectingLayer(owner, 1) {}

 private:
  ElementType TypeOfTop(int /*index*/, Blobs /*bottom*/) const override {
    return ElementType::kInt64;
  }

  void Reshape(Blobs bottom, Blobs top) override {
    if (top[0].shape().rank() == 0) top[0].Reshape({bottom[0].shape().rank(), 1});
    InspectingLayer::Reshape(bottom, top);
  }

  void Inspect(const Variable& bottom, Blobs top) const override {
    const std::vector<double> values = bottom.data().ReadExact();
    const Shape& shape = bottom.shape();
    std::vector<double> coordinates;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Index stride = shape.count(axis + 1);
      for (Index i = 0; i < std::ssize(values); ++i) {
        if (values[i] != 0) coordinates.push_back(static_cast<double>(i / stride % shape[axis]));
      }
    }
    top[0].Reshape({shape.rank(), std::ssize(values) - std::ranges::count(values, 0.0)});
    top[0].data().WriteExact(coordinates);
  }
};

CAFFE_REGISTER_LAYER(Assert, AssertLayer);
CAFFE_REGISTER_LAYER(If, IfLayer);
CAFFE_REGISTER_LAYER(NonZero, NonZeroLayer);

}  // namespace
}  // namespace caffe
