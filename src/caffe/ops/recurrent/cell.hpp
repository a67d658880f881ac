// The element-wise part of one step of a recurrence, with everything that it adds up fused in.
//
// Tensors are row-major. h is rows x hidden, with its size on the last axis, and the gates are
// GatesOf(cell) times as wide. These and their gradients are of one type; c, its gradient and
// `cont` are `real`.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// cell.clh has the same numbers.
enum class Cell {
  kTanh,  ///< h = tanh(z).
  /// With z = (i, f, o, g): c = cont * sigmoid(f) * previous_c + sigmoid(i) * tanh(g), and
  /// h = sigmoid(o) * tanh(c).
  kLstm,
  kRelu,  ///< h = max(z, 0).
  /// With z = (u, r, m, x): the candidate is n = tanh(x + sigmoid(r) * m), and
  /// h = c = sigmoid(u) * cont * previous_c + (1 - sigmoid(u)) * n. The last state enters m, not x.
  kGru,
  /// With z = (u, r, n): as kGru, but sigmoid(r) scales the last state before its product enters n.
  /// A step has two products, so this is for a Recurrence only: see reset_first.hpp.
  kResetFirstGru,
};

constexpr Index GatesOf(Cell cell) {
  if (cell == Cell::kResetFirstGru) return 3;
  return cell == Cell::kLstm || cell == Cell::kGru ? 4 : 1;
}

/// A GRU's c is its h, never rounded to 16 bits.
constexpr bool HasC(Cell cell) { return GatesOf(cell) > 1; }

/// Bounds on magnitudes; 0 is none.
struct CellLimits {
  /// On what enters each nonlinearity of a gate. The gates are then kept as they were before that.
  double clip = 0;
  /// On the gradient of z.
  double gradient_clip = 0;
};

/// The gates before their nonlinearities: z = input + cont * recurrent + constant.
/// Only `input` is required.
struct GateTerms {
  Tensor input;
  Tensor recurrent;
  Tensor constant;
  /// One for each row; absent means 1. With 0, nothing of the past survives, even NaN.
  Tensor cont;
};

/// What a step leaves for its gradient. Not every cell has a c.
struct CellState {
  /// After their nonlinearities. Optional in the step, and may be the same memory as its input.
  Tensor gates;
  Tensor previous_c;
  Tensor c;  ///< If no gradient follows, may be the same memory as `previous_c`.
  CellLimits limits;
};

/// The gradients that enter and leave a step.
struct StepGradients {
  Tensor dh;
  /// Optional; added to dh, times `cont_later`: what the next step's gates pass back.
  Tensor dh_later;
  Tensor cont_later;
  Tensor cont;        ///< As in GateTerms.
  Tensor dc;          ///< Optional, and may be the same memory as `dprevious_c`.
  Tensor dc_outside;  ///< Optional; added to dc.
  Tensor dz;          ///< Written, as is the next.
  Tensor dprevious_c;
};

/// The h of a cell with one gate may be the same memory as the input.
void StepCell(Context& ctx, Cell cell, const GateTerms& z, const CellState& state, const Tensor& h);
void StepCellGradient(Context& ctx, Cell cell, const CellState& state,
                      const StepGradients& gradients);

/// continued = cont * h, as GateTerms has it.
void ContinueStates(Context& ctx, const Tensor& cont, const Tensor& h, const Tensor& continued);

inline Index HiddenSize(const Tensor& state) { return state.shape()[state.shape().rank() - 1]; }

namespace host {
void StepCell(Cell cell, const GateTerms& z, const CellState& state, const Tensor& h);
void StepCellGradient(Cell cell, const CellState& state, const StepGradients& gradients);
void ContinueStates(const Tensor& cont, const Tensor& h, const Tensor& continued);
}  // namespace host

}  // namespace caffe::ops
