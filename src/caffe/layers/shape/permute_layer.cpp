#include <algorithm>
#include <vector>

#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

/// Axis i of the top is axis order[i] of the bottom.
class PermuteLayer final : public TracedLayer {
 public:
  explicit PermuteLayer(LayerBase& owner) : TracedLayer(owner, {.keeps_element_type = true}) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    return {Permute(bottom[0], OrderFor(bottom[0].shape()))};
  }

 private:
  std::vector<int> OrderFor(const Shape& shape) const {
    std::vector<int> order;
    for (const Index axis : settings().permute_param().order()) {
      if (axis >= shape.rank()) {
        throw ConfigError("order has axis {}, but the bottom ({}) has {} axes", axis, shape,
                          shape.rank());
      }
      if (std::ranges::count(order, axis) > 0) throw ConfigError("order has axis {} twice", axis);
      order.push_back(static_cast<int>(axis));
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (std::ranges::count(order, axis) == 0) order.push_back(axis);
    }
    return order;
  }
};

CAFFE_REGISTER_LAYER(Permute, PermuteLayer);

}  // namespace
}  // namespace caffe
