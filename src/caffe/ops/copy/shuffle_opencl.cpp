#include <algorithm>
#include <array>
#include <cstdint>

#include "caffe/ops/copy/shuffle.hpp"

namespace caffe::ops {
namespace {

// The structs of shuffle.cl, which says what the fields mean.
struct ShuffledPart {
  std::int32_t offset, pitch, start, channels;
};

struct ShufflePlan {
  std::array<ShuffledPart, kMostShuffledParts> from;
  std::array<ShuffledPart, kMostShuffledParts> to;
  Divisor columns, groups;
  std::int32_t group_channels, rows;
};

/// The buffers of both sides, with null for those that are not used.
struct ShuffleBuffers {
  void Bind(Arguments& arguments) const {
    for (size_t i = 0; i < kMostShuffledParts; ++i) {
      arguments.AddBuffer(i < from.size() ? from[i].memory().get() : nullptr, false);
    }
    for (size_t i = 0; i < kMostShuffledParts; ++i) {
      arguments.AddBuffer(i < to.size() ? to[i].tensor.memory().get() : nullptr);
    }
  }
  std::span<const Tensor> from;
  std::span<const Part> to;
};

constexpr Kernel<ShuffleBuffers, Plain<ShufflePlan>> kShuffleChannels{"ops/copy/shuffle.cl",
                                                                      "shuffle_channels"};

ShuffledPart ShuffledPartOf(const Tensor& tensor, Index start) {
  const Index channels = tensor.shape()[1];
  return {static_cast<std::int32_t>(tensor.offset()),
          static_cast<std::int32_t>(channels + tensor.gap()), static_cast<std::int32_t>(start),
          static_cast<std::int32_t>(channels)};
}

}  // namespace

void ShuffleChannels(Context& ctx, Index groups, std::span<const Tensor> from,
                     std::span<const Part> to) {
  constexpr Index kRows = 4;
  if (std::ranges::all_of(to, [](const Part& part) { return part.tensor.count() == 0; })) return;
  if (ctx.on_host()) return host::ShuffleChannels(groups, from, to);

  ShufflePlan plan{};
  Index channels = 0;
  for (size_t i = 0; i < from.size(); ++i) {
    plan.from.at(i) = ShuffledPartOf(from[i], channels);
    channels += from[i].shape()[1];
  }
  Index columns = 0;
  Index width = 2;  // Wider items would read no faster, since they read single elements.
  for (size_t i = 0; i < to.size(); ++i) {
    const Tensor& part = to[i].tensor;
    plan.to.at(i) = ShuffledPartOf(part, to[i].start);
    columns += part.shape()[1];
    width = std::min(width, VectorWidth(part.shape()[1], {part}));
  }
  const Shape& shape = from.front().shape();
  const Index rows = shape[0] * shape.count(2);
  plan.columns = columns;
  plan.groups = groups;
  plan.group_channels = static_cast<std::int32_t>(channels / groups);
  plan.rows = static_cast<std::int32_t>(rows);
  ctx.Launch(kShuffleChannels,
             Specialization(from.front().type()).Define("WIDTH", width).Define("ROWS", kRows),
             Grid::Items(CeilDiv(rows, kRows) * columns / width), ShuffleBuffers{from, to}, plan);
}

}  // namespace caffe::ops
