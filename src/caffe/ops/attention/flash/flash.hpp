// Attention on a matrix unit, for 16-bit heads of up to 128 elements in whole chunks of 16 bytes.
#pragma once

#include <optional>
#include <string>

#include "caffe/ops/attention/attention.hpp"
#include "caffe/ops/gemm/warp/trial.hpp"

namespace caffe::ops {

/// How one kernel shares out its work. walk.clh has the terms.
struct FlashTiling {
  Index warps;
  Index blocks;
  Index stride;  ///< A multiple of `part`, and at most 32 for each warp.
  Index part;    ///< A multiple of 16.

  Index owned() const { return warps * blocks * 16; }
  std::string ToString() const;
};

/// The three programs that take calls of one kind.
struct FlashAttention {
  /// For a call that they take, and on a device whose unit has proved itself with these programs.
  static std::optional<FlashAttention> Choose(const Context& ctx, const AttentionCall& call,
                                              const Tensor& y);
  static std::optional<FlashAttention> Choose(const Context& ctx, const AttentionCall& call,
                                              const AttentionGradients& gradients);
  /// With the tilings that the call's sizes suggest.
  static FlashAttention For(tensor_core::MatrixUnit unit, const AttentionCall& call);

  void Attend(const Context& ctx, const AttentionCall& call, const Tensor& y) const;
  void AttendGradient(const Context& ctx, const AttentionCall& call,
                      const AttentionGradients& gradients) const;

  /// The proofs: sizes that fill no tile, with and without causality.
  void TryForward(WarpTrial& trial) const;
  void TryGradient(WarpTrial& trial) const;

  tensor_core::MatrixUnit unit;
  /// The wider of the two widths, rounded up to 16.
  Index head;
  bool is_masked;
  FlashTiling forward;
  FlashTiling queries;
  FlashTiling keys;
};

}  // namespace caffe::ops
