// The layers that add, drop and repeat axes of extent 1.
#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/shape/alias_layer.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

LayerTraits TraitsForAxes(const LayerBase& owner) {
  return WithSettingBottoms(1, owner.layer_param().squeeze_param().axis());
}

class SqueezeLayer final : public AliasLayer {
 public:
  explicit SqueezeLayer(LayerBase& owner) : AliasLayer(owner, TraitsForAxes(owner)) {}

 private:
  Shape ShapeFor(const Shape& bottom) const override {
    const std::vector<int> axes = CanonicalAxes(
        SettingLists(*this).Integers(settings().squeeze_param().axis()), bottom.rank());
    Shape top;
    for (int axis = 0; axis < bottom.rank(); ++axis) {
      const bool goes = axes.empty() ? bottom[axis] == 1 : std::ranges::count(axes, axis) > 0;
      if (goes && bottom[axis] != 1) {
        throw ConfigError("axis {} of the bottom ({}) cannot go: its extent is not 1", axis,
                          bottom);
      }
      if (!goes) top.push_back(bottom[axis]);
    }
    return top;
  }

  int ProvisionalRank(Blobs bottom) const override {
    return std::max(bottom[0].shape().rank() - static_cast<int>(bottom[1].count()), 0);
  }
};

class UnsqueezeLayer final : public AliasLayer {
 public:
  explicit UnsqueezeLayer(LayerBase& owner) : AliasLayer(owner, TraitsForAxes(owner)) {}

 private:
  Shape ShapeFor(const Shape& bottom) const override {
    const std::vector<Index> given =
        SettingLists(*this).Integers(settings().squeeze_param().axis());
    const int rank = bottom.rank() + static_cast<int>(given.size());
    const std::vector<int> axes = CanonicalAxes(given, rank);
    Shape top;
    for (int next = 0; top.rank() < rank;) {
      top.push_back(std::ranges::count(axes, top.rank()) > 0 ? 1 : bottom[next++]);
    }
    return top;
  }

  int ProvisionalRank(Blobs bottom) const override {
    return bottom[0].shape().rank() + static_cast<int>(bottom[1].count());
  }
};

class ExpandLayer final : public TracedLayer {
 public:
  explicit ExpandLayer(LayerBase& owner)
      : TracedLayer(owner, WithSettingBottoms(1, owner.layer_param().expand_param().dim())) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const std::vector<Index> dims = SettingLists(*this).Integers(settings().expand_param().dim());
    return {Expand(bottom[0], graph::CommonShape(bottom[0].shape(), {dims.begin(), dims.end()}))};
  }

 private:
  int ProvisionalRank(Blobs bottom) const override {
    return std::max(bottom[0].shape().rank(), static_cast<int>(bottom[1].count()));
  }
};

CAFFE_REGISTER_LAYER(Expand, ExpandLayer);
CAFFE_REGISTER_LAYER(Squeeze, SqueezeLayer);
CAFFE_REGISTER_LAYER(Unsqueeze, UnsqueezeLayer);

}  // namespace
}  // namespace caffe
