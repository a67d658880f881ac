#include "caffe/ops/map/sum_rows.hpp"

#include "caffe/ops/map/map.hpp"

namespace caffe::ops {

void SumRows(const Context& ctx, const Tensor& x, const Destination& sum) {
  const Index width = sum.tensor.count();
  if (width == 0) return;
  const Tensor rows = x.Reshaped({x.count() / width, width});
  Formula copy;
  const int term = copy.Input(0);
  const MapInput elements{Role::kElements, rows};
  MapOutput parts{.role = Role::kPartialSums, .term = term, .count = width};
  Map(ctx, {rows.shape(), rows.format(), {1, 2}}, copy, {&elements, 1}, {&parts, 1});

  const MapInput partial{Role::kPartialSums, parts.tensor};
  MapOutput total{Role::kChannels, term, sum.tensor, sum.add ? 1.0 : 0.0};
  Map(ctx, {{width}, sum.tensor.format(), {0, 1}}, copy, {&partial, 1}, {&total, 1});
}

}  // namespace caffe::ops
