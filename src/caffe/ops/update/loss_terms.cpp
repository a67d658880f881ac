#include "caffe/ops/update/loss_terms.hpp"

#include <algorithm>
#include <numeric>

#include "caffe/ops/update/group_size.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Real, In, Index, Out> kWeightedLossSum{"ops/update/loss_terms.cl",
                                                               "weighted_sum"};
constexpr Kernel<Index, Real, In, Out> kFillScaled{"ops/update/loss_terms.cl", "fill_scaled"};

Specialization LossTermSpecialization(const Context& ctx) {
  return Specialization(ctx.real_type()).Define("GROUP", UpdateGroupSize(ctx));
}

}  // namespace

void WeightedSum(const Context& ctx, double weight, const Tensor& values,
                 const Destination& total) {
  if (!ctx.on_host()) {
    return ctx.Launch(kWeightedLossSum, LossTermSpecialization(ctx),
                      Grid::Groups(1, UpdateGroupSize(ctx)), values.count(), weight, values,
                      static_cast<Index>(total.add), total.tensor);
  }
  WithRealType(ctx.real_type(), [&]<typename T>(T) {
    const std::span<T> terms = values.host<T>();
    const double sum = weight * std::accumulate(terms.begin(), terms.end(), 0.0);
    T& result = total.tensor.host<T>()[0];
    result = static_cast<T>(total.add ? result + sum : sum);
  });
}

void FillScaled(const Context& ctx, double weight, const Tensor& scale, const Tensor& values) {
  if (!ctx.on_host()) {
    return ctx.Launch(kFillScaled, LossTermSpecialization(ctx), Grid::Items(values.count()),
                      values.count(), weight, scale, values);
  }
  WithRealType(ctx.real_type(), [&]<typename T>(T) {
    std::ranges::fill(values.host<T>(), static_cast<T>(weight) * scale.host<T>()[0]);
  });
}

}  // namespace caffe::ops
