#include "caffe/ops/map/channel_walk.hpp"

#include <algorithm>

#include "caffe/ops/map/channel_extents.hpp"

namespace caffe::ops {
namespace {

/// How many of a row's vectors a work-group takes. A narrow tile leaves few partial sums, and one
/// of 128 bytes or more still reads whole cache lines.
Index WalkTile(Index vectors) {
  if (vectors % 16 == 0) return 16;
  if (vectors <= 40) return vectors;
  return vectors % 8 == 0 ? 8 : 16;
}

/// `strips` is the number of work-groups that each part needs.
Index WalkParts(const DeviceInfo& device, Index groups_per_unit, Index chunks, Index strips) {
  if (groups_per_unit == ChannelWalk::kOnePart) return 1;
  // A CPU runs a group's items one after another, so the group's rows must stay in its cache.
  constexpr Index kChunksInCache = 8;
  if (!device.is_gpu) return CeilDiv(chunks, kChunksInCache);
  const Index most = std::max<Index>(device.compute_units * groups_per_unit / strips, 1);
  return CeilDiv(chunks, CeilDiv(chunks, most));
}

}  // namespace

Index StreamingGroupSize(const DeviceInfo& device) {
  const bool roomy = device.max_group_size >= 256 && device.local_bytes >= Index{32} << 10;
  return device.is_gpu && roomy ? 256 : 64;
}

ChannelWalk::Extents ChannelWalk::Over(const Tensor& tensor, bool per_sample,
                                       std::optional<Index> tile) {
  const ChannelExtents extents(tensor.shape(), per_sample);
  Index columns = extents.channels;
  if (extents.inner != 1) {
    columns = tensor.layout() == Layout::kChannelsLast ? tensor.shape()[1] : 1;
  }
  const Index planes = extents.channels / columns;
  const Index rows = extents.channel_size();
  return {.rows = rows,
          .columns = columns,
          .planes = planes,
          .run = planes == 1 ? rows : extents.inner,
          .depth = kDepth,
          .tile = tile};
}

ChannelWalk::ChannelWalk(const DeviceInfo& device, DataType type, const Extents& extents,
                         Index width, Index groups_per_unit)
    : group_size_(std::min(StreamingGroupSize(device), extents.largest_group)),
      specialization_(type) {
  specialization_.Define("WIDTH", width).Define("GROUP", group_size_);
  const Index tile = extents.tile ? *extents.tile / width : WalkTile(extents.columns / width);
  const Index tiles = CeilDiv(extents.columns / width, tile);
  const Index lines = group_size_ / tile;
  const Index chunks = CeilDiv(extents.rows, lines * extents.depth);
  plan_ = {.rows = static_cast<std::int32_t>(extents.rows),
           .planes = static_cast<std::int32_t>(extents.planes),
           .columns = static_cast<std::int32_t>(extents.columns),
           .lines = static_cast<std::int32_t>(lines),
           .chunks = static_cast<std::int32_t>(chunks),
           .run = extents.run,
           .tile = tile,
           .tiles = tiles,
           .parts = WalkParts(device, groups_per_unit, chunks, tiles * extents.planes)};
}

Grid ChannelWalk::grid() const {
  return Grid::Groups(parts() * plan_.tiles.value * plan_.planes, group_size_);
}

}  // namespace caffe::ops
