#include "caffe/ops/int8/device/restated.hpp"

#include <cstring>

#include "caffe/ops/int8/device/arguments.hpp"
#include "caffe/ops/int8/device/device.hpp"

namespace caffe::ops::int8::device {
namespace {

Problem JoinedForTiles(const Problem& problem) {
  const Problem in_chunks = WithGroupsJoined(problem, kChunkBytes, 1);
  if (in_chunks.group_filters() >= kNarrowestTile) return in_chunks;
  const Problem in_tiles = WithGroupsJoined(in_chunks, 1, kNarrowestTile);
  return in_tiles.group_filters() == kNarrowestTile ? in_tiles : in_chunks;
}

bool ReadsPadding(const Axis& axis) { return axis.pad > 0 || axis.reach(axis.output) > axis.input; }

Axis WithPaddingStored(Axis axis) {
  axis.input = axis.reach(axis.output);
  axis.pad = 0;
  return axis;
}

std::vector<std::byte> PackByTap(const Problem& problem, std::span<const std::int8_t> bytes) {
  const Index taps = problem.taps();
  std::vector<std::byte> packed(bytes.size());
  for (Index i = 0; i < std::ssize(bytes); ++i) {
    packed[i % taps * problem.in_channels + i / taps] = static_cast<std::byte>(bytes[i]);
  }
  return packed;
}

/// `place_of` in tile.clh.
Index PlaceOfFilter(Index filter) {
  return filter / 64 * 64 + filter % 16 / 2 * 8 + filter % 64 / 16 * 2 + filter % 2;
}

}  // namespace

Restated::Restated(const Problem& problem, bool stores_padding)
    : joined_(JoinedForTiles(problem)),
      problem_(joined_),
      is_folded_(joined_.group_channels() % kChunkBytes != 0),
      is_copied_(is_folded_) {
  constexpr Index kLongestPixel = 128;
  const Axis& rows = problem.rows;
  if (stores_padding && (ReadsPadding(rows) || ReadsPadding(problem.columns))) {
    is_copied_ = true;
    problem_.rows = WithPaddingStored(rows);
    problem_.columns = WithPaddingStored(problem.columns);
  }
  if (!is_folded_) return;
  problem_.in_channels = RoundUp(problem.columns.kernel * problem.in_channels, kChunkBytes);
  problem_.columns = {.input = problem.columns.output, .output = problem.columns.output};
  if (rows.dilation > 1 || rows.stride == 1 || rows.stride > rows.kernel ||
      rows.stride > kLongestPixel / problem_.in_channels) {
    return;
  }
  folded_rows_ = rows.stride;
  problem_.in_channels *= folded_rows_;
  problem_.rows =
      WithPaddingStored({.kernel = CeilDiv(rows.kernel, folded_rows_), .output = rows.output});
}

Tensor Restated::Source(Context& ctx, const Tensor& x) const {
  if (!is_copied_) return x;
  const auto windows_of = [](const Axis& given, const Axis& stored, Index size) {
    return Axis{given.input, size, size, given.pad - stored.pad, 1, stored.input};
  };
  Problem windows = joined_;
  windows.rows = windows_of(joined_.rows, problem_.rows, folded_rows_);
  if (!is_folded_) windows.columns = windows_of(joined_.columns, problem_.columns, 1);
  Tensor copy = ctx.Allocate(
      {problem_.batch, problem_.in_channels, problem_.rows.input, problem_.columns.input},
      ChannelsLast(DataType::kUint8));
  FoldWindows(ctx, windows, x, copy);
  return copy;
}

std::vector<std::byte> PackFilters(const Problem& problem, std::span<const std::int8_t> bytes) {
  if (problem.is_depthwise()) return PackByTap(problem, bytes);
  const Restated restated(problem, false);
  const Problem& joined = restated.joined();
  const Index group_places = RoundUp(joined.group_filters(), kNarrowestTile);
  const Index sum_bytes = joined.groups * group_places * SizeOf(DataType::kInt32);
  const Index rows = problem.rows.kernel;
  std::vector<std::byte> packed(sum_bytes + joined.groups * group_places * restated.filter_bytes());
  std::vector<std::int8_t> filter;
  for (Index k = 0; k < problem.out_channels; ++k) {
    const Index number = k / joined.group_filters() * group_places + k % joined.group_filters();
    const std::int32_t sum = GatherFilter(problem, joined, bytes, k, filter);
    std::memcpy(&packed[number * sizeof(sum)], &sum, sizeof(sum));
    const Index start = sum_bytes + PlaceOfFilter(number) * restated.filter_bytes();
    const Index row_bytes = std::ssize(filter) / rows;
    for (Index row = 0; row < rows; ++row) {
      std::memcpy(&packed[start + row * restated.row_bytes()], &filter[row * row_bytes], row_bytes);
    }
  }
  return packed;
}

}  // namespace caffe::ops::int8::device
