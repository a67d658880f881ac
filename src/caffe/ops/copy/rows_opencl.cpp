#include <algorithm>
#include <numeric>
#include <vector>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/copy/rows.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Divisor, In, In, Out> kSumRows{"ops/copy/rows.cl", "sum_rows"};

/// Row `from` of the input is added to row `to` of the output.
struct RowLink {
  std::int32_t to;
  std::int32_t from;
};

/// The table of host::SumRows: where each output row's list starts, then the lists.
Tensor TableOfLinks(const std::vector<RowLink>& links, Index output_rows) {
  Tensor tensor = Context::Host(DataType::kFloat)
                      .Allocate({output_rows + 1 + std::ssize(links)}, DataType::kInt32);
  const auto table = tensor.host<std::int32_t>();
  const auto starts = table.first(output_rows + 1);
  std::fill(starts.begin(), starts.end(), 0);
  starts[0] = static_cast<std::int32_t>(starts.size());
  for (const RowLink& link : links) ++starts[link.to + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::int32_t> next(starts.begin(), starts.end());
  for (const RowLink& link : links) table[next[link.to]++] = link.from;
  return tensor;
}

void SumLinkedRows(Context& ctx, const std::vector<RowLink>& links, const Tensor& x,
                   const Tensor& y) {
  if (y.count() == 0) return;
  const Tensor table = TableOfLinks(links, y.shape()[0]);
  if (ctx.on_host()) return host::SumRows(table.host<const std::int32_t>(), x, y);
  const Index length = y.shape().count(1);
  const Index width = VectorWidth(length, {y, x});
  const Index vectors = y.count() / width;
  ctx.Launch(kSumRows, Specialization(y.type()).Define("WIDTH", width), Grid::Items(vectors),
             vectors, length, InFormat(ctx, table, table.format()), x, y);
}

}  // namespace

void PickRows(Context& ctx, std::span<const std::int32_t> rows, const Tensor& x, const Tensor& y) {
  std::vector<RowLink> links(rows.size());
  for (std::int32_t i = 0; i < std::ssize(rows); ++i) links[i] = {.to = i, .from = rows[i]};
  SumLinkedRows(ctx, links, x, y);
}

void PickRowsGradient(Context& ctx, std::span<const std::int32_t> rows, const Tensor& dy,
                      const Tensor& dx) {
  std::vector<RowLink> links(rows.size());
  for (std::int32_t i = 0; i < std::ssize(rows); ++i) links[i] = {.to = rows[i], .from = i};
  SumLinkedRows(ctx, links, dy, dx);
}

}  // namespace caffe::ops
