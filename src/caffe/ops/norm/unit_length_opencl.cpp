#include "caffe/ops/norm/unit_length.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kUnitLengthFile = "ops/norm/unit_length.cl";
constexpr Kernel<Lines, Real, In, Out, Out> kScaleToUnitLength{kUnitLengthFile,
                                                               "scale_to_unit_length"};
constexpr Kernel<Lines, In, In, In, Out> kUnitLengthGradient{kUnitLengthFile,
                                                             "unit_length_gradient"};

}  // namespace

void ScaleToUnitLength(Context& ctx, const Lines& lines, double epsilon, const Tensor& x,
                       const Tensor& y, const Tensor& factors) {
  if (ctx.on_host()) return host::ScaleToUnitLength(lines, epsilon, x, y, factors);
  const Teams teams(ctx, lines, x.type());
  ctx.Launch(kScaleToUnitLength, teams.specialization, teams.grid, lines, epsilon, x, y, factors);
}

void UnitLengthGradient(Context& ctx, const Lines& lines, const Tensor& y, const Tensor& factors,
                        const Tensor& dy, const Tensor& dx) {
  if (ctx.on_host()) return host::UnitLengthGradient(lines, y, factors, dy, dx);
  const Teams teams(ctx, lines, y.type());
  ctx.Launch(kUnitLengthGradient, teams.specialization, teams.grid, lines, y, factors, dy, dx);
}

}  // namespace caffe::ops
