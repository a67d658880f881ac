#pragma once

#include <utility>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"

namespace caffe {

/// What Convolution, Deconvolution and InnerProduct share: top = W bottom + bias for each bottom,
/// where W is a convolution or its transpose. Parameter 0 is the weights and 1, if any, the bias.
class LinearLayer : public BuiltinLayer, public LinearMap {
 public:
  /// How the blobs are operands of a convolution.
  struct Mapping {
    ops::ConvProblem problem;
    /// The bottom is the problem's y and the top its x, instead of the reverse.
    bool transposed = false;
    /// The blobs' axis of channels. The axes before it make up the problem's batch.
    int channel_axis = 1;
  };

  /// What the layer itself does after the bias.
  struct Tail {
    bool adds_second_bottom = false;  ///< Then there is one top.
    ops::Rectifier rectifier;
  };

  void Forward(Context& ctx, Blobs bottom, Blobs top) final;
  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final;
  FusionRole role(Blobs bottom) final;

  Format result_format(const Context& ctx) const final;
  void Apply(Context& ctx, const Array& x, const ops::Epilogue& epilogue, const Tensor& y) final;
  void PropagateToInput(Context& ctx, const Tensor& dy, Array& dx, bool add) final;
  void PropagateToWeights(Context& ctx, const Array& x, const Tensor& dy) final;

  /// As of the last Reshape.
  const Mapping& mapping() const { return mapping_; }

 protected:
  LinearLayer(LayerBase& owner, Arity blobs) : LinearLayer(owner, blobs, Tail()) {}
  LinearLayer(LayerBase& owner, Arity blobs, const Tail& tail);

  const Tail& tail() const { return tail_; }

  /// For SetUp. `given` is a ConvolutionParameter or an InnerProductParameter.
  template <typename Settings>
  void DeclareWeightsAndBias(const Mapping& first_mapping, const Settings& given) {
    DeclareParam(first_mapping.problem.weight_shape(), given.weight_filler());
    if (given.bias_term()) DeclareParam({given.num_output()}, given.bias_filler());
  }

  void set_mapping(Mapping mapping) { mapping_ = std::move(mapping); }

 private:
  /// The gradient of top `index` before the tail, as images. Adds to that of the bias on the way.
  Tensor BackwardThroughTail(Context& ctx, int index, const Array& diff);

  Shape bottom_image_shape() const;
  Shape top_image_shape() const;
  /// The layout in which bottoms and their diffs are read and written.
  Layout bottom_layout() const;
  /// Whether the blobs in their layouts are channels-last images as they lie.
  bool needs_no_copies(const Context& ctx) const;
  Tensor AsImages(const Context& ctx, const Tensor& blob, const Shape& shape) const;
  /// Calls `write` with images that are, or are then copied to, `blob`.
  template <typename Write>
  void WriteImages(const Context& ctx, const Tensor& blob, const Shape& shape, Write write) const;
  /// Applies the problem's convolution, or with `transposed` its transpose.
  void Multiply(Context& ctx, bool transposed, const Tensor& from, const Tensor& to,
                const ops::Epilogue& epilogue);

  Tail tail_;
  Mapping mapping_;
  ops::ConvCache cache_;
};

}  // namespace caffe
