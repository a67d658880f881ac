#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

/// Repeats the bottom `tiles` times along `axis`, or along each axis as often as a second says.
class TileLayer final : public TracedLayer {
 public:
  explicit TileLayer(LayerBase& owner)
      : TracedLayer(owner, {.bottoms = {1, owner.layer_param().has_tile_param() ? 1 : 2},
                            .keeps_element_type = true,
                            .first_setting_bottom = 1}) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    Value x = bottom[0];
    const TileParameter& given = settings().tile_param();
    if (bottom.size() == 1) {
      if (given.tiles() < 1) {
        throw ConfigError("tile_param.tiles is {}, but must be at least 1", given.tiles());
      }
      return {Tile(x, x.shape().CanonicalAxis(given.axis()), given.tiles())};
    }
    const std::vector<double>& times = setting_bottoms()[0];
    if (std::ssize(times) != x.shape().rank()) {
      throw ConfigError("there are {} counts for the axes of {}", times.size(), x.shape());
    }
    for (int axis = x.shape().rank() - 1; axis >= 0; --axis)
      x = Tile(x, axis, ToInt64(times[axis]));
    return {x};
  }
};

CAFFE_REGISTER_LAYER(Tile, TileLayer);

}  // namespace
}  // namespace caffe
