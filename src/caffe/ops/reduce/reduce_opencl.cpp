#include <algorithm>

#include "caffe/ops/reduce/reduce.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kReduceFile = "ops/reduce/reduce.cl";
constexpr Kernel<Lines, Index, Index, Real, In, Index, Out> kSumLineParts{kReduceFile,
                                                                          "sum_line_parts"};
constexpr Kernel<Lines, Index, Real, In, In, Out> kSumLinesGradient{kReduceFile,
                                                                    "sum_lines_gradient"};
constexpr Kernel<Lines, Index, Index, Index, Index, In, Out> kSelectLargest{kReduceFile,
                                                                            "select_largest"};

/// Into how many parts to cut each line, so that a few long ones still fill the device.
Index PartsPerLine(const Lines& lines) {
  constexpr Index kShortestPart = 4096;
  constexpr Index kEnoughParts = 1024;
  const Index wanted = kEnoughParts / std::max<Index>(lines.count(), 1);
  return std::max<Index>(std::min(wanted, lines.length / kShortestPart), 1);
}

/// Sums each of `parts` stretches of each line. The sums of one line are neighbours in `y`.
void SumLineParts(const Context& ctx, const LineSum& sum, Index parts, const Tensor& x,
                  const Destination& y) {
  const Lines& whole = sum.lines;
  const Teams teams(ctx, {whole.outer * parts, CeilDiv(whole.length, parts), whole.inner},
                    x.type());
  ctx.Launch(kSumLineParts, teams.specialization, teams.grid, whole, parts,
             static_cast<Index>(sum.summand), sum.scale, x, y.add ? 1 : 0, y.tensor);
}

}  // namespace

void SumLines(Context& ctx, const LineSum& sum, const Tensor& x, const Destination& y) {
  if (ctx.on_host()) return host::SumLines(sum, x, y);
  const Index parts = PartsPerLine(sum.lines);
  if (parts == 1) return SumLineParts(ctx, sum, 1, x, y);
  const Tensor partials = ctx.Allocate({sum.lines.count(), parts}, x.type());
  SumLineParts(ctx, sum, parts, x, {partials});
  SumLineParts(ctx, {Lines::Rows(partials.shape())}, 1, partials, y);
}

void SumLinesGradient(Context& ctx, const LineSum& sum, const Tensor& x, const Tensor& dy,
                      const Tensor& dx) {
  if (ctx.on_host()) return host::SumLinesGradient(sum, x, dy, dx);
  ctx.Launch(kSumLinesGradient, Specialization(dx.type()), Grid::Items(dx.count()), sum.lines,
             static_cast<Index>(sum.summand), sum.scale, x, dy, dx);
}

void SelectLargest(Context& ctx, const Selection& selection, const Tensor& x, const Tensor& y) {
  if (ctx.on_host()) return host::SelectLargest(selection, x, y);
  const Teams teams(ctx, selection.lines, x.type());
  ctx.Launch(kSelectLargest, teams.specialization, teams.grid, selection.lines, selection.k,
             selection.indices ? 1 : 0, selection.values ? 1 : 0, selection.prefers_first ? 1 : 0,
             x, y);
}

}  // namespace caffe::ops
