// Convolution in its three directions. Deconvolution and inner products are built from them.
//
// On a device x, y and w are channels-last and of one type; on the plain host they are row-major;
// on the fast host x and y are channels-last, and w is row-major. Only their counts are checked, so
// a matrix passes as a batch of 1x1 images. Gradients of weights are `real`.
#pragma once

#include <string>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/ops/conv/epilogue.hpp"

namespace caffe::ops {

/// One spatial axis: output i reads inputs i * stride - pad + j * dilation, for j < kernel.
struct ConvAxis {
  Index input = 1;
  Index kernel = 1;
  Index stride = 1;
  Index pad = 0;
  Index dilation = 1;

  Index output() const { return (input + 2 * pad - (kernel - 1) * dilation - 1) / stride + 1; }
  bool operator==(const ConvAxis&) const = default;
};

/// x is (batch, in_channels, inputs...), y is (batch, out_channels, outputs...), and
/// w is (out_channels, in_channels / groups, kernels...).
struct ConvProblem {
  Index batch = 1;
  Index in_channels = 1;
  Index out_channels = 1;
  Index groups = 1;
  std::vector<ConvAxis> axes;  ///< Outermost first. None makes it a matrix product.
  Engine engine = Engine::kDefault;

  Shape input_shape() const;
  Shape output_shape() const;
  Shape weight_shape() const;
  /// Of any one direction, counting a multiply-add as two.
  double flops() const;
  /// "n64 c3 k64 g1 224k7s2p3d1 224k7s2p3d1".
  std::string ToString() const;
  /// The reverse of ToString. Throws ConfigError.
  static ConvProblem Parse(const std::string& text);
  /// Whether each output pixel reads its own input pixel and no other: a matrix product.
  bool is_pointwise() const;

  bool operator==(const ConvProblem&) const = default;
};

/// y = epilogue(w * x). Off the plain host, y may be a run of channels (Tensor::Channels).
void Convolve(Context& ctx, const ConvProblem& problem, const Tensor& x, const Tensor& w,
              const Tensor& y, const Epilogue& epilogue = {});

/// dx = epilogue(the gradient of x).
void ConvolveDataGradient(Context& ctx, const ConvProblem& problem, const Tensor& dy,
                          const Tensor& w, const Tensor& dx, const Epilogue& epilogue = {});

/// dw = the gradient of w, summed over the batch.
void ConvolveWeightGradient(Context& ctx, const ConvProblem& problem, const Tensor& x,
                            const Tensor& dy, const Destination& dw);

}  // namespace caffe::ops
