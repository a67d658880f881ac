#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// top = a * x + y, for the bottoms a, x and y, where a has one value for each channel of each
/// sample: the end of a squeeze-and-excitation block.
class AxpyLayer final : public LoweredLayer {
 public:
  explicit AxpyLayer(LayerBase& owner) : LoweredLayer(owner, {.bottoms = Arity::Exactly(3)}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& a = bottom[0].shape();
    const Shape& x = bottom[1].shape();
    if (x.rank() < 2 || x != bottom[2].shape()) {
      throw ConfigError(
          "the second bottom is {} and the third {}, but they must have one shape, with channels",
          x, bottom[2].shape());
    }
    if (a.rank() < 2 || a.Axes(0, 2) != x.Axes(0, 2) || a.count(2) != 1) {
      throw ConfigError(
          "the first bottom is {}, but must be {}: a factor for each channel of each sample", a,
          x.Axes(0, 2));
    }
    top[0].Reshape(x);
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    return {Broadcast(bottom[0], bottom[1].shape(), {0, 2}) * bottom[1] + bottom[2]};
  }
};

CAFFE_REGISTER_LAYER(Axpy, AxpyLayer);

}  // namespace
}  // namespace caffe
