// Local response normalisation of 2-D images, which are channels-last except on the plain host.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// y = x * (bias + factor * the sum of x^2 over a neighbourhood)^-power. The neighbourhood reaches
/// `radius` channels each way or, within a channel, `radius` rows and columns.
struct LocalResponse {
  bool across_channels = true;
  Index radius = 0;
  double bias = 1;
  double factor = 1;
  double power = 1;

  /// Whatever x is. The power can then be taken through a logarithm.
  bool has_positive_base() const { return bias > 0 && factor >= 0; }
};

/// `y` must not be the same memory as `x`.
void NormalizeLocally(Context& ctx, const LocalResponse& response, const Tensor& x,
                      const Tensor& y);

void NormalizeLocallyGradient(Context& ctx, const LocalResponse& response, const Tensor& x,
                              const Tensor& dy, const Tensor& dx);

namespace host {
void NormalizeLocally(const LocalResponse& response, const Tensor& x, const Tensor& y);
void NormalizeLocallyGradient(const LocalResponse& response, const Tensor& x, const Tensor& dy,
                              const Tensor& dx);
}  // namespace host

namespace fast_host {
void NormalizeLocally(const Context& ctx, const LocalResponse& response, const Tensor& x,
                      const Tensor& y);
void NormalizeLocallyGradient(const Context& ctx, const LocalResponse& response, const Tensor& x,
                              const Tensor& dy, const Tensor& dx);
}  // namespace fast_host

}  // namespace caffe::ops
