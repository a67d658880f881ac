#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

/// Moves between channels and square blocks of pixels.
class BlockLayer : public TracedLayer {
 public:
  explicit BlockLayer(LayerBase& owner)
      : TracedLayer(owner, {.keeps_element_type = true}),
        side_(settings().depth_to_space_param().block_size()),
        is_dcr_(settings().depth_to_space_param().mode() == DepthToSpaceParameter::DCR) {
    if (side_ < 1 || side_ > INT16_MAX) {
      throw ConfigError("block_size is {}, but must be from 1 to {}", side_, INT16_MAX);
    }
  }

 protected:
  Index side_;
  bool is_dcr_;
};

class DepthToSpaceLayer final : public BlockLayer {
 public:
  using BlockLayer::BlockLayer;

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Shape x = bottom[0].shape();
    if (x.rank() != 4 || x[1] % (side_ * side_) != 0) {
      throw ConfigError("the bottom ({}) needs 4 axes, and a multiple of {} channels", x,
                        side_ * side_);
    }
    const Index channels = x[1] / (side_ * side_);
    const Shape depth = is_dcr_ ? Shape{side_, side_, channels} : Shape{channels, side_, side_};
    const Value parts = graph::Reshape(bottom[0], Shape{x[0]}.Append(depth).Append({x[2], x[3]}));
    const Value blocks =
        Permute(parts, is_dcr_ ? std::vector{0, 3, 4, 1, 5, 2} : std::vector{0, 1, 4, 2, 5, 3});
    return {graph::Reshape(blocks, {x[0], channels, x[2] * side_, x[3] * side_})};
  }
};

class SpaceToDepthLayer final : public BlockLayer {
 public:
  using BlockLayer::BlockLayer;

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Shape x = bottom[0].shape();
    if (x.rank() != 4 || x[2] % side_ != 0 || x[3] % side_ != 0) {
      throw ConfigError("the bottom ({}) needs 4 axes, and sides that are multiples of {}", x,
                        side_);
    }
    const Index rows = x[2] / side_;
    const Index columns = x[3] / side_;
    const Value blocks = graph::Reshape(bottom[0], {x[0], x[1], rows, side_, columns, side_});
    const Value parts =
        Permute(blocks, is_dcr_ ? std::vector{0, 3, 5, 1, 2, 4} : std::vector{0, 1, 3, 5, 2, 4});
    return {graph::Reshape(parts, {x[0], x[1] * side_ * side_, rows, columns})};
  }
};

CAFFE_REGISTER_LAYER(DepthToSpace, DepthToSpaceLayer);
CAFFE_REGISTER_LAYER(SpaceToDepth, SpaceToDepthLayer);

}  // namespace
}  // namespace caffe
