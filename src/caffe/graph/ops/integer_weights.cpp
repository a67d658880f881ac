#include "caffe/graph/ops/integer_weights.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "caffe/base/shared_by_key.hpp"
#include "caffe/core/transfer.hpp"

namespace caffe::graph {
namespace {

class PackWeightsOp final : public IntegerOp {
 public:
  PackWeightsOp(IntegerProductSettings settings, const Array& weights)
      : settings_(std::move(settings)), weights_(weights) {}

  std::string name() const override { return "int8 packing"; }

  void Run(Context& ctx, Operands& operands) const override {
    const std::string key =
        fmt::format("int8 {} {} {} {}", weights_.version(), PackingKey(ctx, settings_.problem),
                    settings_.scale, fmt::join(settings_.weight_scales, " "));
    packed_ = SharedByKey<Tensor>(key, [&] { return Pack(ctx); });
    const Tensor& both = *packed_;
    operands.Set(0, both.Slice(factor_bytes(), both.count() - factor_bytes()));
    operands.Set(1, {both.memory(), 0, {filters()}, RowMajor(DataType::kFloat)});
  }

 private:
  Index filters() const { return settings_.problem.out_channels; }
  Index factor_bytes() const {
    return RoundUp(filters() * SizeOf(DataType::kFloat), ops::int8::kPackingAlignment);
  }

  /// The factors, and then the filters.
  Tensor Pack(const Context& ctx) const {
    const Context host = Context::Host(DataType::kFloat);
    const Tensor weights = InFormat(host, weights_.ReadHost(), RowMajor(DataType::kFloat));
    ops::int8::Filters rounded =
        ops::int8::RoundFilters(weights.host<float>(), filters(), settings_.weight_scales);
    for (float& scale : rounded.scales) scale *= settings_.scale;
    const std::vector<std::byte> packed = PackFilters(ctx, settings_.problem, rounded.bytes);

    const Tensor both = host.Allocate({factor_bytes() + std::ssize(packed)}, DataType::kUint8);
    const std::span bytes = std::as_writable_bytes(both.host<std::uint8_t>());
    std::ranges::copy(std::as_bytes(std::span(rounded.scales)), bytes.begin());
    std::ranges::copy(packed, bytes.begin() + factor_bytes());
    Tensor placed = ctx.Allocate(both.shape(), both.format());
    Transfer(ctx, both, placed);
    return placed;
  }

  IntegerProductSettings settings_;
  const Array& weights_;
  /// Keeps it known to other plans, for as long as this one uses it.
  mutable std::shared_ptr<Tensor> packed_;
};

}  // namespace

Values PackIntegerWeights(const IntegerProductSettings& settings, Value weights) {
  Graph& graph = weights.graph();
  Values results = graph.Call(std::make_shared<PackWeightsOp>(settings, *graph[weights.id()].array),
                              {weights}, {weights.shape(), {settings.problem.out_channels}});
  // As with a steady parameter's arithmetic, the step is then hoisted.
  for (const Value& result : results) graph[result.id()].is_steady = graph[weights.id()].is_steady;
  return results;
}

}  // namespace caffe::graph
