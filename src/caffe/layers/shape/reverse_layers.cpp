#include <vector>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe {
namespace {

/// The top is the bottom, with some axes in the opposite order.
class ReversingLayer : public BuiltinLayer {
 public:
  explicit ReversingLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .honours_layouts = true}) {}

  void Reshape(Blobs bottom, Blobs top) final {
    axes_ = AxesOf(bottom[0].shape());
    top[0].Reshape(bottom[0].shape());
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) final {
    Reverse(ctx, bottom[0].data(), top[0].data());
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final {
    if (propagate_down[0]) Reverse(ctx, top[0].diff(), bottom[0].diff());
  }

 private:
  virtual std::vector<int> AxesOf(const Shape& bottom) const = 0;

  void Reverse(Context& ctx, const Array& from, Array& to) const {
    const Tensor values = from.Read(ctx, from.format(ctx));
    ops::CopyReversed(ctx, axes_, values, to.Write(ctx, values.format()));
  }

  std::vector<int> axes_;
};

class ReverseLayer final : public ReversingLayer {
 public:
  using ReversingLayer::ReversingLayer;

 private:
  std::vector<int> AxesOf(const Shape& bottom) const override {
    return {bottom.CanonicalAxis(settings().reverse_param().axis())};
  }
};

class FlipLayer final : public ReversingLayer {
 public:
  using ReversingLayer::ReversingLayer;

 private:
  std::vector<int> AxesOf(const Shape& bottom) const override {
    RequirePlanes(bottom);
    std::vector<int> axes;
    if (settings().flip_param().flip_height()) axes.push_back(2);
    if (settings().flip_param().flip_width()) axes.push_back(3);
    return axes;
  }
};

CAFFE_REGISTER_LAYER(Reverse, ReverseLayer);
CAFFE_REGISTER_LAYER(Flip, FlipLayer);

}  // namespace
}  // namespace caffe
