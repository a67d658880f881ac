#include <algorithm>

#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/vision/convolution_axes.hpp"
#include "caffe/layers/vision/linear_layer.hpp"

namespace caffe {
namespace {

/// OpenCL Caffe's `fuse_type` can make a second bottom something to add.
bool TakesWeightsFromBottom(const LayerParameter& layer) {
  const ConvolutionParameter& given = layer.convolution_param();
  return layer.bottom_size() == 2 && layer.top_size() == 1 && !given.bias_term() &&
         given.fuse_type() == ConvolutionParameter::UNFUSED;
}

LayerTraits ConvolutionTraits(const LayerParameter& layer) {
  const ConvolutionParameter& given = layer.convolution_param();
  if (TakesWeightsFromBottom(layer)) return {.bottoms = Arity::Exactly(2)};
  constexpr LayerTraits kPlain = {
      .bottoms = Arity::AtLeast(1), .tops = Arity::AtLeast(1), .one_top_per_bottom = true};
  if (given.fuse_type() == ConvolutionParameter::UNFUSED) return kPlain;
  if (given.fuse_type() == ConvolutionParameter::FUSED_CONV_MAX_POOLING_RELU) {
    throw ConfigError(
        "fuse_type: FUSED_CONV_MAX_POOLING_RELU has no settings for its pooling, and OpenCL Caffe "
        "never ran it. Use FUSED_CONV_RELU, and a Pooling layer after it.");
  }
  const EltwiseParameter& sum = given.eltwise_param();
  if (sum.operation() != EltwiseParameter::SUM ||
      std::ranges::any_of(sum.coeff(), [](float coeff) { return coeff != 1; })) {
    throw ConfigError("fuse_type takes only a plain SUM. Use an Eltwise layer for anything else.");
  }
  const double slope = given.relu_param().negative_slope();
  if (slope < 0) {
    throw ConfigError("negative_slope is {}, but fuse_type needs 0 or more. Use a ReLU layer.",
                      slope);
  }
  if (given.fuse_type() != ConvolutionParameter::FUSED_CONV_ELTWISE_RELU) return kPlain;
  return {.bottoms = Arity::Exactly(2)};
}

/// top[n, k, p] = bias[k] + the sum over the channels c of k's group and the taps t of
/// weights[k, c, t] * bottom[n, c, p * stride - pad + t * dilation].
///
/// A Deconvolution is the transpose of that map, with weights[c, k, t]. `fuse_type` appends a ReLU,
/// or the sum with a second bottom and then a ReLU. With one top and no bias, a second bottom is
/// the weights.
class ConvolutionLayer : public LinearLayer {
 public:
  explicit ConvolutionLayer(LayerBase& owner, bool transposed = false)
      : LinearLayer(owner, ConvolutionTraits(owner.layer_param())),
        settings_(settings().convolution_param()),
        transposed_(transposed) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (settings_.num_output() == 0) {
      throw ConfigError("convolution_param needs a num_output of at least 1.");
    }
    if (settings_.group() == 0 || settings_.num_output() % settings_.group() != 0) {
      throw ConfigError("group: {} does not divide num_output ({}). Choose a group that does.",
                        settings_.group(), settings_.num_output());
    }
    if (TakesWeightsFromBottom(settings())) return;
    DeclareWeightsAndBias(MappingFor(bottom[0].shape()), settings_);
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    set_mapping(MappingFor(shape));
    const ops::ConvProblem& problem = mapping().problem;
    const Shape& weights = (TakesWeightsFromBottom(settings()) ? bottom[1] : param(0)).shape();
    if (problem.weight_shape() != weights) {
      throw ConfigError(
          "a bottom of shape {} needs weights of shape {}, but they are {}. Its channels and its "
          "number of axes cannot change.",
          shape, problem.weight_shape(), weights);
    }
    const Shape images = transposed_ ? problem.input_shape() : problem.output_shape();
    for (int i = 0; i < top.size(); ++i) {
      if (bottom[i].shape() != shape) {
        throw ConfigError("bottom {} is {} and bottom 0 is {}, but all must have one shape.", i,
                          bottom[i].shape(), shape);
      }
      top[i].Reshape(shape.Axes(0, mapping().channel_axis).Append(images.Axes(1, images.rank())));
    }
    if (adds_second_bottom() && bottom[1].shape() != top[0].shape()) {
      throw ConfigError("the second bottom is {}, but fuse_type adds it to a result of {}.",
                        bottom[1].shape(), top[0].shape());
    }
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    const bool is_given_weights = TakesWeightsFromBottom(settings());
    const Values images = adds_second_bottom() || is_given_weights ? Values{bottom[0]} : bottom;
    Values tops = Convolve(images, is_given_weights ? Values{bottom[1]} : param);
    if (settings_.fuse_type() == ConvolutionParameter::UNFUSED) return tops;
    if (adds_second_bottom()) tops[0] = tops[0] + bottom[1];
    for (Value& top : tops) top = Relu(top, settings_.relu_param().negative_slope());
    return tops;
  }

 protected:
  /// This layer's copy of its settings, which a subclass may complete before SetUp.
  ConvolutionParameter& mutable_settings() { return settings_; }

 private:
  bool adds_second_bottom() const {
    return settings_.fuse_type() == ConvolutionParameter::FUSED_CONV_ELTWISE_RELU;
  }

  Values Convolve(Values images, const Values& param) const {
    if (is_int8()) {
      for (Value& x : images) x = LowerInIntegers(x, param, SurplusBefore(x.shape()));
      return images;
    }
    for (Value& x : images) x = transposed_ ? x : WithSurplusPadding(x);
    return LinearLayer::Lower(images, param);
  }

  Shape SurplusBefore(const Shape& bottom) const {
    return LeadingSurplus(settings_, bottom.Axes(mapping().channel_axis + 1, bottom.rank()));
  }

  /// A product pads both ends of an axis alike, so x must bring along the rest.
  Value WithSurplusPadding(Value x) const {
    Shape shape = x.shape();
    const int first = mapping().channel_axis + 1;
    const Shape surplus = SurplusBefore(shape);
    graph::AxisRanges place = graph::AllOf(shape);
    for (int i = 0; i < surplus.rank(); ++i) {
      place[first + i].start = surplus[i];
      shape[first + i] = mapping().problem.axes[i].input;
    }
    return Unslice(x, shape, place, 0);
  }

  Mapping MappingFor(const Shape& bottom) const {
    const int axis = bottom.CanonicalAxis(settings_.axis());
    const Index channels = bottom[axis];
    const Index outputs = settings_.num_output();
    if (channels % settings_.group() != 0) {
      throw ConfigError(
          "the bottom ({}) has {} channels, which group: {} does not divide. Choose a group that "
          "divides both {} and num_output ({}).",
          bottom, channels, settings_.group(), channels, outputs);
    }
    const Shape pixels = bottom.Axes(axis + 1, bottom.rank());
    return {{.batch = bottom.count(0, axis),
             .in_channels = transposed_ ? outputs : channels,
             .out_channels = transposed_ ? channels : outputs,
             .groups = settings_.group(),
             .axes = (transposed_ ? AxesFromOutputs : AxesFromInputs)(settings_, pixels),
             .engine = ParseEngine(ConvolutionParameter::Engine_Name(settings_.engine()))},
            transposed_,
            axis};
  }

  ConvolutionParameter settings_;
  bool transposed_;
};

class DeconvolutionLayer final : public ConvolutionLayer {
 public:
  explicit DeconvolutionLayer(LayerBase& owner) : ConvolutionLayer(owner, true) {}
};

/// A Convolution with a group for each channel, and by default one output for each.
class DepthwiseConvolutionLayer final : public ConvolutionLayer {
 public:
  explicit DepthwiseConvolutionLayer(LayerBase& owner) : ConvolutionLayer(owner) {}

  void SetUp(Blobs bottom, Blobs top) override {
    ConvolutionParameter& given = mutable_settings();
    const Shape& shape = bottom[0].shape();
    const auto channels = static_cast<std::uint32_t>(shape[shape.CanonicalAxis(given.axis())]);
    if (given.has_group() && given.group() != channels) {
      throw ConfigError(
          "group: {} is ambiguous for a bottom of {} channels: some forks obey it, and some do "
          "not. Remove it, or use the type Convolution.",
          given.group(), channels);
    }
    given.set_group(channels);
    if (!given.has_num_output()) given.set_num_output(channels);
    ConvolutionLayer::SetUp(bottom, top);
  }
};

CAFFE_REGISTER_LAYER(ConvolutionDepthwise, DepthwiseConvolutionLayer);
CAFFE_REGISTER_LAYER(DepthwiseConvolution, DepthwiseConvolutionLayer);
CAFFE_REGISTER_LAYER(Convolution, ConvolutionLayer);
CAFFE_REGISTER_LAYER(Deconvolution, DeconvolutionLayer);

}  // namespace
}  // namespace caffe
