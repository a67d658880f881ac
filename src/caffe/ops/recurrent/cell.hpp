// The element-wise part of one step of a recurrence, with everything that it adds up fused in.
//
// Tensors are row-major `real`. A state is rows x hidden, with its size on the last axis. Gates
// are as wide for a tanh cell, and four times as wide for an LSTM cell: i, f, o, g.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// The gates before their nonlinearities: z = input + cont * recurrent + constant + bias.
/// Only `input` is required.
struct GateTerms {
  Tensor input;
  Tensor recurrent;
  Tensor constant;
  Tensor bias;  ///< One row.
  /// One for each row; absent means 1. With 0, nothing of the past survives, even NaN.
  Tensor cont;
};

/// The gradients that enter and leave a step.
struct StepGradients {
  Tensor dh;
  Tensor dh_later;    ///< Optional; added to dh.
  Tensor cont;        ///< As in GateTerms.
  Tensor dz;          ///< Written.
  Tensor drecurrent;  ///< Optional; written as cont * dz.
};

/// h = tanh(z), which may be the same memory as the input.
void TanhCell(Context& ctx, const GateTerms& z, const Tensor& h);
void TanhCellGradient(Context& ctx, const Tensor& h, const StepGradients& gradients);

struct LstmState {
  Tensor previous_c;
  /// sigmoid(i), sigmoid(f), sigmoid(o), tanh(g). May be the same memory as the input.
  Tensor gates;
  Tensor c;
};

/// c = cont * f * previous_c + i * g, and h = o * tanh(c).
void LstmCell(Context& ctx, const GateTerms& z, const LstmState& state, const Tensor& h);
/// `dc` is optional, and may be the same memory as `dprevious_c`.
void LstmCellGradient(Context& ctx, const LstmState& state, const StepGradients& gradients,
                      const Tensor& dc, const Tensor& dprevious_c);

inline Index HiddenSize(const Tensor& state) { return state.shape()[state.shape().rank() - 1]; }

namespace host {
void TanhCell(const GateTerms& z, const Tensor& h);
void TanhCellGradient(const Tensor& h, const StepGradients& gradients);
void LstmCell(const GateTerms& z, const LstmState& state, const Tensor& h);
void LstmCellGradient(const LstmState& state, const StepGradients& gradients, const Tensor& dc,
                      const Tensor& dprevious_c);
}  // namespace host

}  // namespace caffe::ops
