// What map.cpp hands to the host and to a device.
#pragma once

#include <vector>

#include "caffe/ops/map/map.hpp"

namespace caffe::ops {

/// A map, with its memory seen as [outer][planes][run][columns]. A channel is a plane and a column.
struct MapCall {
  const Formula& formula;
  std::span<const MapInput> inputs;
  std::span<MapOutput> outputs;
  Format format;
  Index outer = 1;
  Index planes = 1;
  Index run = 1;
  Index columns = 1;

  /// For each term, whether it differs between the elements of a channel.
  std::vector<bool> varies;
  /// The terms that do not, and that the work on the elements reads. Constants are left out.
  std::vector<int> channel_terms;
  /// Whether any output needs a pass over the elements.
  bool visits_elements = false;
  /// A factor of `run` that stays the same when the images change their size.
  Index samples = 1;

  Index channels() const { return planes * columns; }
  Index count() const { return outer * run * channels(); }
};

void MapOnHost(const Context& ctx, const MapCall& call);
void MapOnDevice(const Context& ctx, const MapCall& call);

}  // namespace caffe::ops
