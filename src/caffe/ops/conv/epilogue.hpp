#pragma once

#include <limits>

#include "caffe/core/context.hpp"
#include "caffe/ops/map/formula.hpp"

namespace caffe::ops {

/// A function of each element. The default changes nothing.
struct Activation {
  /// The last term of `formula` is the result, its input 0 the element, and its input 1, if it has
  /// one, the channel's real in `operand`. `formula` must outlive the result.
  static Activation Of(const Formula& formula, Tensor operand = {});

  bool is_identity() const {
    return formula == nullptr && negative_slope == 1 && ceiling == Activation().ceiling;
  }
  /// Whether a convolution's kernels apply it. If not, that takes a pass of its own.
  bool runs_in_kernels(const Context& ctx) const;

  /// Without a formula, y = min(x > 0 ? x : negative_slope * x, ceiling), and NaN stays NaN. That
  /// is so common that every kernel has it, and it costs no program.
  double negative_slope = 1;
  double ceiling = std::numeric_limits<double>::infinity();
  const Formula* formula = nullptr;
  Tensor operand = {};
};

/// What happens to each sum of a convolution before it is stored; every part is optional:
///
///     result = activation(sum * scale[channel] + shift[channel] + residual)
struct Epilogue {
  Tensor scale;  ///< One real for each channel.
  Tensor shift;  ///< One real for each channel.
  /// In the result's format. It may be the result itself, which then accumulates.
  Tensor residual;
  Activation activation;
  /// If set, an algorithm that can do so cheaply allocates `*moments` as reals of shape
  /// (parts, 2, channels) and writes sums of the results and of their squares, which add up over
  /// the parts to those of the whole channel. Other algorithms leave it as it is.
  Tensor* moments = nullptr;

  /// Whether the residual is `result` itself.
  bool Accumulates(const Tensor& result) const {
    return residual && residual.memory() == result.memory() && residual.offset() == result.offset();
  }
  /// Adds the kernel's `EPILOGUE_PARAMETERS` (epilogue.clh), so a Kernel can take an `Epilogue`.
  /// Which parts are present is an argument too, and costs no program; a formula does.
  void Bind(Arguments& arguments) const;
};

/// result = epilogue(sums), as a pass of its own. The two are (rows, channels, ...), and may be
/// one.
void ApplyEpilogue(const Context& ctx, const Epilogue& epilogue, const Tensor& sums,
                   const Tensor& result);

}  // namespace caffe::ops
