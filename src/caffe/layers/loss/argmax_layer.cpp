#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/reduce/reduce.hpp"

namespace caffe {
namespace {

/// The positions of the `top_k` largest values along `axis`, or with `out_max_val`, those values.
/// Without an axis, it looks at each sample as a whole, and `out_max_val` gives both.
class ArgMaxLayer final : public BuiltinLayer {
 public:
  explicit ArgMaxLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.first_bottom_without_gradient = 0,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const ArgMaxParameter& argmax = settings().argmax_param();
    const Shape& shape = bottom[0].shape();
    selection_ = {
        .lines = argmax.has_axis() ? ops::Lines::Along(shape, argmax.axis()) : SamplesOf(shape),
        .k = argmax.top_k(),
        .indices = !argmax.has_axis() || !argmax.out_max_val(),
        .values = argmax.out_max_val()};
    if (selection_.k < 1 || selection_.k > selection_.lines.length) {
      throw ConfigError(
          "argmax_param.top_k is {}, but must be from 1 to the {} values that the bottom ({}) has "
          "to choose from",
          selection_.k, selection_.lines.length, shape);
    }
    top[0].Reshape(ResultShape(shape));
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::SelectLargest(ctx, selection_, bottom[0].data().Read(ctx), top[0].data().Write(ctx));
  }

 private:
  Shape ResultShape(const Shape& shape) const {
    if (settings().argmax_param().has_axis()) {
      Shape result = shape;
      result[shape.CanonicalAxis(settings().argmax_param().axis())] = selection_.k;
      return result;
    }
    Shape result{shape[0], selection_.values ? 2 : 1, selection_.k};
    while (result.rank() < shape.rank()) result.push_back(1);
    return result;
  }

  ops::Selection selection_;
};

CAFFE_REGISTER_LAYER(ArgMax, ArgMaxLayer);

}  // namespace
}  // namespace caffe
