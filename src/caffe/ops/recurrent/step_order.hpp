// Brings whole sequences, each of its own length, into the order in which a Recurrence takes them,
// and back. Tensors are row-major, and have a row for each of T steps of N sequences.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// Step t of a recurrence is at time t, or if `is_reversed` at time length - 1 - t.
struct StepOrder {
  Index steps;
  Index streams;
  Tensor lengths;  ///< Optional: N reals. Without it, every length is T.
  bool is_reversed = false;
};

/// The rows of a tensor from a column on. One axis is one row, which stands for all.
struct Columns {
  Tensor rows;
  Index first = 0;
};

/// Writes a `cont` of 1 within each sequence and 0 past its end. A length that is not a whole
/// number from 0 to T is a Fault.
void MarkSteps(Context& ctx, const StepOrder& order, const Tensor& cont);

/// Copies `width` columns from times to steps, or back, which is the same. Past a sequence's end
/// they become 0. The tensors have one type.
void ReorderSteps(Context& ctx, const StepOrder& order, Index width, const Columns& from,
                  const Columns& to);

/// `last` (N rows, `real`) = the row of each sequence's last step, or 0 if it has none.
void TakeLastSteps(Context& ctx, const StepOrder& order, const Tensor& steps, const Tensor& last);
/// Adds `last` to those rows.
void AddToLastSteps(Context& ctx, const StepOrder& order, const Tensor& last, const Tensor& steps);

}  // namespace caffe::ops
