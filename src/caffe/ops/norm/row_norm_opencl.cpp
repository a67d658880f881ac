#include "caffe/ops/norm/row_norm.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kRowNormFile = "ops/norm/row_norm.cl";
constexpr Kernel<Index, Index, In, In, Real, In, Out, Out> kNormalizeRows{kRowNormFile,
                                                                          "normalize_rows"};
constexpr Kernel<Index, Index, In, In, In, In, Out, Out> kNormalizeRowsGradient{
    kRowNormFile, "normalize_rows_gradient"};

constexpr Index kRowNormItems = 64;

Specialization ForRowsOf(const Tensor& x, std::initializer_list<In> tensors) {
  return Specialization(x.type())
      .Define("ITEMS", kRowNormItems)
      .Define("WIDTH", VectorWidth(x.shape()[1], tensors));
}

}  // namespace

void NormalizeRows(Context& ctx, const RowNorm& norm, double epsilon, const Tensor& offsets,
                   const Tensor& y) {
  if (y.count() == 0) return;
  if (ctx.fast_host) return fast_host::NormalizeRows(norm, epsilon, offsets, y);
  if (ctx.on_host()) return host::NormalizeRows(norm, epsilon, offsets, y);
  ctx.Launch(kNormalizeRows, ForRowsOf(y, {y, norm.x, norm.factors, offsets}),
             Grid::Groups(y.shape()[0], kRowNormItems), y.shape()[1], norm.centres ? 1 : 0, norm.x,
             norm.factors, epsilon, offsets, norm.statistics, y);
}

void NormalizeRowsGradient(Context& ctx, const RowNorm& norm, const Tensor& dy, const Tensor& dx,
                           const Tensor& factor_terms) {
  if (dx.count() == 0) return;
  if (ctx.on_host()) return host::NormalizeRowsGradient(norm, dy, dx, factor_terms);
  ctx.Launch(kNormalizeRowsGradient, ForRowsOf(dx, {dx, norm.x, norm.factors, dy, factor_terms}),
             Grid::Groups(dx.shape()[0], kRowNormItems), dx.shape()[1], norm.centres ? 1 : 0,
             norm.x, norm.factors, norm.statistics, dy, dx, factor_terms);
}

}  // namespace caffe::ops
