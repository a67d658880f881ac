// Per-channel statistics and transforms: the passes that BatchNorm, Scale, a residual sum and a
// rectifier share, alone or fused.
//
// Images are (batch, channels, ...) and all of one format within a call; channels-last is the fast
// one. Per-channel operands are `real`. An output may be the same memory as an input. Off the plain
// host, each `y` and `dy` may be a run of channels (Tensor::Channels).
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/conv/epilogue.hpp"

namespace caffe::ops {

/// BatchNorm's three parameters: decayed sums of means and of unbiased variances, and their weight.
/// Without a weight, the two are BN's moving averages instead, of means and of biased variances.
struct RunningStatistics {
  Tensor mean_sum;
  Tensor variance_sum;
  Tensor weight;
};

/// The optional per-channel operands of
///
///     y = gamma * (x + offset - mean) / sqrt(variance + epsilon) + beta
struct ChannelAffine {
  Tensor gamma;
  Tensor beta;
  Tensor offset;  ///< The bias of a convolution whose result x was stored without it.
};

/// That formula as y = x * scale + shift, with what its gradient needs.
struct ChannelTransform {
  Tensor scale;
  Tensor shift;
  Tensor mean;         ///< Less the offset. No tensor means 0.
  Tensor inverse_std;  ///< No tensor means 1.
  /// The mean and variance are functions of x. Then y = (x - mean) * scale + shift instead, which
  /// keeps its digits when the mean is far from zero.
  bool from_batch = false;
  /// The operands are (batch, channels): each sample has its own.
  bool per_sample = false;
};

/// Normalises by the stored statistics. With no tensors in `running`, does not normalise.
ChannelTransform TransformFromRunning(Context& ctx, Index channels, const ChannelAffine& affine,
                                      double epsilon, const RunningStatistics& running);

/// y = rectifier(x * scale + shift + residual). Any of the three tensors may be absent.
/// If `gate` is set, `*gate` becomes a compact record of where the rectifier let x through;
/// the rectifier then has a slope or a ceiling, and not both.
void ApplyTransform(Context& ctx, const Tensor& x, const ChannelTransform& transform,
                    const Tensor& residual, Rectifier rectifier, const Tensor& y,
                    Tensor* gate = nullptr);

/// How a batch's own statistics become a transform, with
/// inverse_std = 1 / (sqrt(variance + variance_epsilon) + deviation_epsilon).
struct BatchRule {
  ChannelAffine affine;
  bool divides = true;  ///< If not, the transform only centres.
  double variance_epsilon = 0;
  double deviation_epsilon = 0;
  RunningStatistics running;  ///< Optional: multiplied by `decay`, and the batch's added.
  double decay = 0;
};

/// ApplyTransform with the transform that `rule` makes of x, which it returns. `moments`, if there
/// is such a tensor, is what a convolution's epilogue left, and saves a pass over x.
ChannelTransform NormalizeBatch(Context& ctx, const Tensor& x, const Tensor& moments,
                                const BatchRule& rule, const Tensor& residual, Rectifier rectifier,
                                const Tensor& y, Tensor* gate = nullptr);

/// The gradients of ApplyTransform that are wanted.
struct TransformGradients {
  Destination x;
  Tensor residual;
  Destination gamma;
  Destination beta;
  Destination offset;
};

/// `x` is needed for the gradient of gamma and for batch statistics. Unless the rectifier is the
/// identity, so is `gate`, or else x and a transform that was applied without a residual.
void ApplyTransformGradient(Context& ctx, const Tensor& x, const ChannelTransform& transform,
                            Rectifier rectifier, const Tensor& gate, const Tensor& dy,
                            const TransformGradients& gradients);

/// The gradients of y = rectifier(x + bias), in one pass: dx = dy where y shows that x passed.
/// `dx` and `dbias` are optional; with the identity, so is y, which makes this a sum by channel.
void RectifiedBiasGradient(Context& ctx, const Tensor& y, Rectifier rectifier, const Tensor& dy,
                           const Tensor& dx, const Destination& dbias);

}  // namespace caffe::ops
