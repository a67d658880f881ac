#include "caffe/ops/int8/device/arguments.hpp"
#include "caffe/ops/int8/device/device.hpp"
#include "caffe/ops/int8/device/restated.hpp"

namespace caffe::ops::int8::device {
namespace {

/// `shape_t`.
struct ProductShape {
  DeviceAxis rows;
  DeviceAxis columns;
  std::int32_t pixels;
  std::int32_t in_channels;
  std::int32_t out_channels;
  std::int32_t group_filters;
  std::int32_t steps;
  std::int32_t zero_point;
  Divisor tap_chunks;
  Divisor groups;
  Divisor filter_tiles;
};

constexpr Kernel<Plain<ProductShape>, In, In, In, In, OutputArgument> kMultiply{
    "ops/int8/device/product.cl", "multiply"};

}  // namespace

void Multiply(Context& ctx, const Variant& variant, const ProductCall& call) {
  if (variant.unit == Unit::kWgmma) return MultiplyByTma(ctx, variant, call);
  const Restated restated(call.problem, false);
  const Problem& problem = restated.problem();
  const Tensor x = restated.Source(ctx, call.x);
  const auto narrow = [](Index size) { return static_cast<std::int32_t>(size); };
  const Index filter_tiles = CeilDiv(problem.group_filters(), variant.tile_filters);
  const ProductShape shape{.rows = DeviceAxis(problem.rows),
                           .columns = DeviceAxis(problem.columns),
                           .pixels = narrow(problem.pixels()),
                           .in_channels = narrow(problem.in_channels),
                           .out_channels = narrow(problem.out_channels),
                           .group_filters = narrow(problem.group_filters()),
                           .steps = narrow(restated.filter_bytes() / kStepBytes),
                           .zero_point = problem.zero_point,
                           .tap_chunks = problem.group_channels() / kChunkBytes,
                           .groups = problem.groups,
                           .filter_tiles = filter_tiles};
  const Index tiles =
      CeilDiv(problem.pixels(), variant.tile_pixels) * problem.groups * filter_tiles;
  ctx.Launch(kMultiply, variant.specialization(), Grid::Groups(tiles, variant.threads), shape, x,
             call.packed, call.factors, call.offsets, call.output);
}

std::optional<std::string> Refusal(Device& device, const Variant& variant) {
  if (variant.unit == Unit::kWgmma) return TmaRefusal(device, variant);
  return device.Refusal(kMultiply, variant.specialization(), variant.threads);
}

}  // namespace caffe::ops::int8::device
