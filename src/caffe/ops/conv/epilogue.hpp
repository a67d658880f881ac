#pragma once

#include <limits>

#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// y = min(x > 0 ? x : negative_slope * x, ceiling): ReLU, leaky ReLU and ReLU6. NaN stays NaN.
/// The slope is not negative, so y tells which side of zero x was on. The default changes nothing.
struct Rectifier {
  double negative_slope = 1;
  double ceiling = std::numeric_limits<double>::infinity();

  bool operator==(const Rectifier&) const = default;
  bool is_identity() const { return *this == Rectifier{}; }
};

/// What happens to each sum of a convolution before it is stored; every part is optional:
///
///     result = rectifier(sum * scale[channel] + shift[channel] + residual)
struct Epilogue {
  Tensor scale;  ///< One real for each channel.
  Tensor shift;  ///< One real for each channel.
  /// In the result's format. It may be the result itself, which then accumulates.
  Tensor residual;
  Rectifier rectifier;
  /// If set, an algorithm that can do so cheaply allocates `*moments` as reals of shape
  /// (parts, 2, channels) and writes sums of the results and of their squares, which add up over
  /// the parts to those of the whole channel. Other algorithms leave it as it is.
  Tensor* moments = nullptr;

  /// Whether the residual is `result` itself.
  bool Accumulates(const Tensor& result) const {
    return residual && residual.memory() == result.memory() && residual.offset() == result.offset();
  }
  /// Adds the kernel's `EPILOGUE_PARAMETERS` (epilogue.clh), so a Kernel can take an `Epilogue`.
  /// Which parts are present is an argument too, and costs no program.
  void Bind(Arguments& arguments) const;
};

}  // namespace caffe::ops
