#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/reduce/reduce.hpp"

namespace caffe {
namespace {

/// y = coeff * sum(f(x)) over the axes from `axis` on, where `operation` chooses f: x, |x|, x^2, or
/// x over the number of terms.
class ReductionLayer final : public BuiltinLayer {
 public:
  explicit ReductionLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_bottoms =
                                 SummandFor(owner.layer_param()) != ops::Summand::kValue,
                             .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const ReductionParameter& reduction = settings().reduction_param();
    const Shape& shape = bottom[0].shape();
    const int axis = shape.CanonicalAxis(reduction.axis());
    sum_ = {ops::Lines::Rows(shape, axis), SummandFor(settings()), reduction.coeff()};
    if (reduction.operation() == ReductionParameter::MEAN && sum_.lines.length > 0) {
      sum_.scale /= static_cast<double>(sum_.lines.length);
    }
    top[0].Reshape(shape.Axes(0, axis));
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::SumLines(ctx, sum_, bottom[0].data().Read(ctx), {top[0].data().Write(ctx)});
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    const Tensor x = traits().backward_reads_bottoms ? bottom[0].data().Read(ctx) : Tensor();
    ops::SumLinesGradient(ctx, sum_, x, top[0].diff().Read(ctx), bottom[0].diff().Write(ctx));
  }

 private:
  static ops::Summand SummandFor(const LayerParameter& settings) {
    switch (settings.reduction_param().operation()) {
      case ReductionParameter::ASUM:
        return ops::Summand::kMagnitude;
      case ReductionParameter::SUMSQ:
        return ops::Summand::kSquare;
      default:
        return ops::Summand::kValue;
    }
  }

  ops::LineSum sum_;
};

CAFFE_REGISTER_LAYER(Reduction, ReductionLayer);

}  // namespace
}  // namespace caffe
