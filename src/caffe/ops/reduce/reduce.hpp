// Sums and selections along one axis of row-major `real` tensors.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/reduce/fibers.hpp"

namespace caffe::ops {

/// What a sum adds up for each element x. reduce.cl has the same numbers.
enum class Summand { kValue, kMagnitude, kSquare };

struct FiberSum {
  Fibers fibers;
  Summand summand = Summand::kValue;
  double scale = 1;
};

/// y = scale * sum(summand(x)): one value for each fiber.
void SumFibers(Context& ctx, const FiberSum& sum, const Tensor& x, const Destination& y);
/// `x` may be absent for Summand::kValue.
void SumFibersGradient(Context& ctx, const FiberSum& sum, const Tensor& x, const Tensor& dy,
                       const Tensor& dx);

/// The `k` largest elements of each fiber, largest first. NaN ranks with infinity.
struct Selection {
  Fibers fibers;
  Index k = 1;
  bool indices = true;
  bool values = false;
  /// Of equals the earlier one wins, and not the later.
  bool prefers_first = false;

  /// The fibers of the result: k indices, k values, or the one followed by the other.
  Fibers result() const { return {fibers.outer, indices && values ? 2 * k : k, fibers.inner}; }
};

void SelectLargest(Context& ctx, const Selection& selection, const Tensor& x, const Tensor& y);

namespace host {
void SumFibers(const FiberSum& sum, const Tensor& x, const Destination& y);
void SumFibersGradient(const FiberSum& sum, const Tensor& x, const Tensor& dy, const Tensor& dx);
void SelectLargest(const Selection& selection, const Tensor& x, const Tensor& y);
}  // namespace host

}  // namespace caffe::ops
