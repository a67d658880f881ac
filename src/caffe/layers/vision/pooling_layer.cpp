#include <algorithm>

#include "caffe/graph/ops/pooling.hpp"
#include "caffe/graph/ops/resample.hpp"
#include "caffe/layers/int8/int8_settings.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"
#include "caffe/layers/vision/pooling_windows.hpp"

namespace caffe {
namespace {

/// The maximum or the average of each window of each channel, or one of its inputs at random. The
/// windows span the axes after `axis`. MAX takes a second top, which gets each maximum's position
/// within its channel.
class PoolingLayer final : public LoweredLayer {
 public:
  explicit PoolingLayer(LayerBase& owner)
      : LoweredLayer(owner, {}), quantization_(QuantizationOfBottom(settings())) {
    const PoolingParameter::PoolMethod method = settings().pooling_param().pool();
    mutable_traits().tops.max = method == PoolingParameter::MAX ? 2 : 1;
    mutable_traits().is_random = method == PoolingParameter::STOCHASTIC;
  }

  void Reshape(Blobs bottom, Blobs top) override {
    problem_ = PoolProblemFor(settings().pooling_param(), phase(), bottom[0].shape());
    channel_axis_ = bottom[0].shape().CanonicalAxis(settings().pooling_param().axis());
    const Shape shape = PooledShape(problem_, bottom[0].shape());
    shows_choices_ = top.size() == 2;
    for (int i = 0; i < top.size(); ++i) top[i].Reshape(shape);
  }

  void BeginPass() override {
    if (problem_.method == ops::PoolMethod::kStochastic) key_ = NextRandomKey();
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    Value x = AsImages(bottom[0]);
    const Shape pooled = PooledShape(problem_, bottom[0].shape());
    const auto taps = UnevenAverageFor(settings().pooling_param(), problem_);
    if (quantization_) {
      const Value bytes = Quantize(x, *quantization_);
      if (taps.empty() && AveragesInIntegers()) {
        return {graph::Reshape(IntegerPool(problem_, bytes, *quantization_), pooled)};
      }
      x = Dequantize(bytes, *quantization_);
    }
    if (!taps.empty()) return {graph::Reshape(Resample(x, taps), pooled)};
    // A plain sum, unlike a pooling, fuses with what comes before it.
    Values tops = AveragesWholeImages()
                      ? Values{Sum(x, {0, 2}) * (1.0 / static_cast<double>(x.shape().count(2)))}
                      : Pool(problem_, x, key_, shows_choices_);
    for (Value& top : tops) top = graph::Reshape(top, pooled);
    return tops;
  }

 private:
  /// With the channels on another axis than 1, each becomes an image of its own.
  Value AsImages(Value blob) const {
    if (channel_axis_ == 1) return blob;
    const Shape shape = blob.shape();
    const int first = channel_axis_ + 1;
    return graph::Reshape(blob,
                          Shape{shape.count(0, first), 1}.Append(shape.Axes(first, shape.rank())));
  }

  bool AveragesWholeImages() const {
    return problem_.method == ops::PoolMethod::kAverage &&
           std::ranges::all_of(problem_.axes, [](const ops::PoolAxis& axis) {
             return axis.window == axis.input && axis.output == 1 && axis.pad == 0 &&
                    axis.dilation == 1 && axis.input > 0;
           });
  }

  bool AveragesInIntegers() const {
    Shape window;
    for (const ops::PoolAxis& axis : problem_.axes) window.push_back(axis.window);
    return problem_.method == ops::PoolMethod::kAverage && window.rank() <= 2 &&
           window.count() <= ops::int8::kLargestAverage;
  }

  std::optional<graph::Quantization> quantization_;
  ops::PoolProblem problem_;
  int channel_axis_ = 1;
  bool shows_choices_ = false;
  RandomKey key_;
};

CAFFE_REGISTER_LAYER(Pooling, PoolingLayer);

}  // namespace
}  // namespace caffe
