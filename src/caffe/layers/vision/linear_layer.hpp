#pragma once

#include <memory>
#include <utility>

#include "caffe/graph/ops/product.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {

/// What Convolution, Deconvolution and InnerProduct share: top = W bottom + bias for each bottom,
/// where W is a convolution or its transpose. Parameter 0 is the weights and 1, if any, the bias.
class LinearLayer : public LoweredLayer {
 public:
  /// How the blobs are operands of a convolution.
  struct Mapping {
    ops::ConvProblem problem;
    /// The bottom is the problem's y and the top its x, instead of the reverse.
    bool transposed = false;
    /// The blobs' axis of channels. The axes before it make up the problem's batch.
    int channel_axis = 1;
  };

  Values Lower(const Values& bottom, const Values& param) const override;

  /// As of the last Reshape.
  const Mapping& mapping() const { return mapping_; }

 protected:
  LinearLayer(LayerBase& owner, const LayerTraits& traits);

  bool is_int8() const { return settings().has_int8_param(); }
  /// One top of such a layer. `x` lacks the padding that the mapping counts among its inputs, of
  /// which `surplus` goes before each spatial axis.
  Value LowerInIntegers(Value x, const Values& param, const Shape& surplus) const;

  /// For SetUp. `given` is a ConvolutionParameter or an InnerProductParameter.
  template <typename Settings>
  void DeclareWeightsAndBias(const Mapping& first_mapping, const Settings& given) {
    DeclareParam(first_mapping.problem.weight_shape(), given.weight_filler());
    if (given.bias_term()) DeclareParam({given.num_output()}, given.bias_filler());
  }

  void set_mapping(Mapping mapping);

 private:
  Mapping mapping_;
  std::shared_ptr<ops::ConvCache> cache_ = std::make_shared<ops::ConvCache>();
};

}  // namespace caffe
