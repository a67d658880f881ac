// Sums and selections along one axis of row-major `real` tensors.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/reduce/lines.hpp"

namespace caffe::ops {

/// What a sum adds up for each element x. reduce.cl has the same numbers.
enum class Summand { kValue, kMagnitude, kSquare };

struct LineSum {
  Lines lines;
  Summand summand = Summand::kValue;
  double scale = 1;
};

/// y = scale * sum(summand(x)): one value for each line.
void SumLines(Context& ctx, const LineSum& sum, const Tensor& x, const Destination& y);
/// `x` may be absent for Summand::kValue.
void SumLinesGradient(Context& ctx, const LineSum& sum, const Tensor& x, const Tensor& dy,
                      const Tensor& dx);

/// The `k` largest elements of each line, largest first. NaN ranks with infinity.
struct Selection {
  Lines lines;
  Index k = 1;
  bool indices = true;
  bool values = false;
  /// Of equals the earlier one wins, and not the later.
  bool prefers_first = false;

  /// The lines of the result: k indices, k values, or the one followed by the other.
  Lines result() const { return {lines.outer, indices && values ? 2 * k : k, lines.inner}; }
};

void SelectLargest(Context& ctx, const Selection& selection, const Tensor& x, const Tensor& y);

namespace host {
void SumLines(const LineSum& sum, const Tensor& x, const Destination& y);
void SumLinesGradient(const LineSum& sum, const Tensor& x, const Tensor& dy, const Tensor& dx);
void SelectLargest(const Selection& selection, const Tensor& x, const Tensor& y);
}  // namespace host

}  // namespace caffe::ops
