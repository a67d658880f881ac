#include <algorithm>
#include <cstring>

#include "caffe/ops/int8/device/arguments.hpp"
#include "caffe/ops/int8/device/device.hpp"

namespace caffe::ops::int8::device {
namespace {

// As in tile.clh.
constexpr Index kChunkBytes = 16;
constexpr Index kStepBytes = 64;
constexpr Index kNarrowestTile = 64;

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

/// With groups of whole chunks of channels, and where that can be, whole tiles of filters.
Problem JoinedForTiles(const Problem& problem) {
  const Problem in_chunks = WithGroupsJoined(problem, kChunkBytes, 1);
  if (in_chunks.group_filters() >= kNarrowestTile) return in_chunks;
  const Problem in_tiles = WithGroupsJoined(in_chunks, 1, kNarrowestTile);
  return in_tiles.group_filters() == kNarrowestTile ? in_tiles : in_chunks;
}

bool NeedsFolding(const Problem& joined) { return joined.group_channels() % kChunkBytes != 0; }

/// The problem that the kernel solves. After FoldColumns, a row of taps is one tap.
Problem AsMultiplied(Problem joined) {
  if (!NeedsFolding(joined)) return joined;
  joined.in_channels = RoundUp(joined.columns.kernel * joined.in_channels, kChunkBytes);
  joined.columns = {.input = joined.columns.output, .output = joined.columns.output};
  return joined;
}

std::vector<std::byte> PackByTap(const Problem& problem, std::span<const std::int8_t> bytes) {
  const Index taps = problem.taps();
  std::vector<std::byte> packed(bytes.size());
  for (Index i = 0; i < std::ssize(bytes); ++i) {
    packed[i % taps * problem.in_channels + i / taps] = static_cast<std::byte>(bytes[i]);
  }
  return packed;
}

}  // namespace

std::vector<std::byte> PackFilters(const Problem& problem, std::span<const std::int8_t> bytes) {
  if (problem.is_depthwise()) return PackByTap(problem, bytes);
  const Problem joined = JoinedForTiles(problem);
  const Index depth = AsMultiplied(joined).depth();
  const Index filter_bytes = RoundUp(depth, kStepBytes);
  const Index group_places = RoundUp(joined.group_filters(), kNarrowestTile);
  const Index sum_bytes = joined.groups * group_places * SizeOf(DataType::kInt32);
  const Index rows = problem.rows.kernel;
  std::vector<std::byte> packed(sum_bytes + joined.groups * group_places * filter_bytes);
  std::vector<std::int8_t> filter;
  for (Index k = 0; k < problem.out_channels; ++k) {
    const Index place = k / joined.group_filters() * group_places + k % joined.group_filters();
    const std::int32_t sum = GatherFilter(problem, joined, bytes, k, filter);
    std::memcpy(&packed[place * sizeof(sum)], &sum, sizeof(sum));
    const Index row_bytes = std::ssize(filter) / rows;
    for (Index row = 0; row < rows; ++row) {
      std::memcpy(&packed[sum_bytes + place * filter_bytes + row * (depth / rows)],
                  &filter[row * row_bytes], row_bytes);
    }
  }
  return packed;
}

void Multiply(Context& ctx, const Variant& variant, const ProductCall& call) {
  const Problem joined = JoinedForTiles(call.problem);
  const Problem problem = AsMultiplied(joined);
  Tensor x = call.x;
  if (NeedsFolding(joined)) {
    x = ctx.Allocate(
        {problem.batch, problem.in_channels, problem.rows.input, problem.columns.input},
        ChannelsLast(DataType::kUint8));
    FoldColumns(ctx, joined, call.x, x);
  }
  const auto narrow = [](Index size) { return static_cast<std::int32_t>(size); };
  const Index filter_tiles = CeilDiv(problem.group_filters(), variant.tile_filters);
  const ProductShape shape{.rows = DeviceAxis(problem.rows),
                           .columns = DeviceAxis(problem.columns),
                           .pixels = narrow(problem.pixels()),
                           .in_channels = narrow(problem.in_channels),
                           .out_channels = narrow(problem.out_channels),
                           .group_filters = narrow(problem.group_filters()),
                           .steps = narrow(CeilDiv(problem.depth(), kStepBytes)),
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
  return device.Refusal(kMultiply, variant.specialization(), variant.threads);
}

}  // namespace caffe::ops::int8::device
