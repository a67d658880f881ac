#include "caffe/graph/ops/parts.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// Lays the bottoms side by side along `axis`; they agree on every other axis.
class ConcatLayer final : public LoweredLayer {
 public:
  explicit ConcatLayer(LayerBase& owner)
      : LoweredLayer(owner, {.bottoms = Arity::AtLeast(1), .keeps_element_type = true}) {
    const ConcatParameter& concat = settings().concat_param();
    if (concat.has_axis() && concat.has_concat_dim()) {
      throw ConfigError("concat_dim is an older name for axis; give only one of them");
    }
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const ConcatParameter& concat = settings().concat_param();
    Shape joined = bottom[0].shape();
    axis_ = joined.CanonicalAxis(concat.has_concat_dim() ? static_cast<int>(concat.concat_dim())
                                                         : concat.axis());
    for (int i = 1; i < bottom.size(); ++i) {
      if (!FitsBeside(bottom[i].shape(), joined)) {
        throw ConfigError("bottom {} is {}, but bottom 0 is {}; they may differ only on axis {}", i,
                          bottom[i].shape(), bottom[0].shape(), axis_);
      }
      joined[axis_] += bottom[i].shape()[axis_];
    }
    top[0].Reshape(joined);
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    return {Join(bottom, axis_)};
  }

 private:
  bool FitsBeside(Shape shape, const Shape& others) const {
    if (shape.rank() != others.rank()) return false;
    shape[axis_] = others[axis_];
    return shape == others;
  }

  int axis_ = 0;
};

CAFFE_REGISTER_LAYER(Concat, ConcatLayer);

}  // namespace
}  // namespace caffe
