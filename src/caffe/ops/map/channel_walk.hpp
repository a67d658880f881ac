#pragma once

#include <cstdint>
#include <optional>

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// Deals a tensor out to work-items so that each stays with one vector of channels, and can hold
/// that vector's operands and sums in registers. channel_walk.clh is the device's half.
///
/// Memory is seen as [outer][planes][run][columns], where a channel is a plane and a column:
///
/// | tensor                    | outer | planes   | run            | columns  |
/// |---------------------------|-------|----------|----------------|----------|
/// | channels-last             | 1     | 1        | batch * pixels | channels |
/// | channels-last, per sample | 1     | batch    | pixels         | channels |
/// | row-major                 | batch | channels | pixels         | 1        |
///
/// A work-group takes a tile of one plane's columns, and one part of its outer * run rows.
class ChannelWalk {
 public:
  /// Work-groups for each compute unit of a GPU, which decides how many parts the rows are cut
  /// into.
  static constexpr Index kGroupsForElements = 128;
  /// Just enough to fill the device, since each group leaves sums to be added up.
  static constexpr Index kGroupsForSums = 3;
  static constexpr Index kOnePart = 0;
  /// The rows of a chunk: DEPTH in channel_walk.clh.
  static constexpr Index kDepth = 4;

  struct Extents {
    Index rows;
    Index columns;
    Index planes = 1;
    Index run = rows;
    Index depth = 1;  ///< The rows that a work-item takes at once.
    /// Smaller groups pack a compute unit better when a kernel needs many registers.
    Index largest_group = 256;
    /// The columns of a work-group, if the kernel cares.
    std::optional<Index> tile;
  };

  /// The extents of a tensor that is not empty. A kernel may also give rows a meaning of its own,
  /// such as tiles of pixels.
  static Extents Over(const Tensor& tensor, bool per_sample = false,
                      std::optional<Index> tile = {});

  /// `width` divides the columns.
  ChannelWalk(const DeviceInfo& device, DataType type, const Extents& extents, Index width,
              Index groups_per_unit);

  Index parts() const { return plan_.parts.value; }
  Index channels() const { return Index{plan_.planes} * plan_.columns; }
  Grid grid() const;
  /// Has the tensor's type, WIDTH and GROUP.
  const Specialization& specialization() const { return specialization_; }

  /// Adds a `walk_t`.
  void Bind(Arguments& arguments) const { arguments.AddPlain(plan_); }

 private:
  struct Plan {
    std::int32_t rows;
    std::int32_t planes;
    std::int32_t columns;
    std::int32_t lines;
    std::int32_t chunks;
    Divisor run;
    Divisor tile;
    Divisor tiles;
    Divisor parts;
  };

  Index group_size_;
  Specialization specialization_;
  Plan plan_{};
};

/// The work-group size of kernels that stream through memory and keep sums in local memory.
Index StreamingGroupSize(const DeviceInfo& device);

}  // namespace caffe::ops
