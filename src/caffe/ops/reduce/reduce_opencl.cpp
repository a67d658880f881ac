#include <algorithm>

#include "caffe/ops/reduce/reduce.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kReduceFile = "ops/reduce/reduce.cl";
constexpr Kernel<Fibers, Index, Index, Real, In, Index, Out> kSumFiberParts{kReduceFile,
                                                                            "sum_fiber_parts"};
constexpr Kernel<Fibers, Index, Real, In, In, Out> kSumFibersGradient{kReduceFile,
                                                                      "sum_fibers_gradient"};
constexpr Kernel<Fibers, Index, Index, Index, Index, In, Out> kSelectLargest{kReduceFile,
                                                                             "select_largest"};

/// Into how many parts to cut each fiber, so that a few long ones still fill the device.
Index PartsPerFiber(const Fibers& fibers) {
  constexpr Index kShortestPart = 4096;
  constexpr Index kEnoughParts = 1024;
  const Index wanted = kEnoughParts / std::max<Index>(fibers.count(), 1);
  return std::max<Index>(std::min(wanted, fibers.length / kShortestPart), 1);
}

/// Sums each of `parts` stretches of each fiber. The sums of one fiber are neighbours in `y`.
void SumFiberParts(const Context& ctx, const FiberSum& sum, Index parts, const Tensor& x,
                   const Destination& y) {
  const Fibers& whole = sum.fibers;
  const Teams teams(ctx, {whole.outer * parts, CeilDiv(whole.length, parts), whole.inner},
                    x.type());
  ctx.Launch(kSumFiberParts, teams.specialization, teams.grid, whole, parts,
             static_cast<Index>(sum.summand), sum.scale, x, y.add ? 1 : 0, y.tensor);
}

}  // namespace

void SumFibers(Context& ctx, const FiberSum& sum, const Tensor& x, const Destination& y) {
  if (ctx.on_host()) return host::SumFibers(sum, x, y);
  const Index parts = PartsPerFiber(sum.fibers);
  if (parts == 1) return SumFiberParts(ctx, sum, 1, x, y);
  const Tensor partials = ctx.Allocate({sum.fibers.count(), parts}, x.type());
  SumFiberParts(ctx, sum, parts, x, {partials});
  SumFiberParts(ctx, {Fibers::Rows(partials.shape())}, 1, partials, y);
}

void SumFibersGradient(Context& ctx, const FiberSum& sum, const Tensor& x, const Tensor& dy,
                       const Tensor& dx) {
  if (ctx.on_host()) return host::SumFibersGradient(sum, x, dy, dx);
  ctx.Launch(kSumFibersGradient, Specialization(dx.type()), Grid::Items(dx.count()), sum.fibers,
             static_cast<Index>(sum.summand), sum.scale, x, dy, dx);
}

void SelectLargest(Context& ctx, const Selection& selection, const Tensor& x, const Tensor& y) {
  if (ctx.on_host()) return host::SelectLargest(selection, x, y);
  const Teams teams(ctx, selection.fibers, x.type());
  ctx.Launch(kSelectLargest, teams.specialization, teams.grid, selection.fibers, selection.k,
             selection.indices ? 1 : 0, selection.values ? 1 : 0, selection.prefers_first ? 1 : 0,
             x, y);
}

}  // namespace caffe::ops
