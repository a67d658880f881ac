// Weights as signed bytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "caffe/ops/int8/problem.hpp"

namespace caffe::ops::int8 {

struct Filters {
  /// In the order of the weights that they come from: filter, channel, row, column.
  std::vector<std::int8_t> bytes;
  /// For each filter.
  std::vector<float> scales;
};

/// `stated` has a scale for each of the `count` filters, one for all, or none: then a filter's
/// largest magnitude becomes 127. Rounding the rounded weights again gives the same result.
/// Throws ConfigError for a weight that is not finite.
Filters RoundFilters(std::span<const float> weights, Index count, std::span<const float> stated);

/// The problem with the fewest neighbouring groups joined into one, for a group's channels and
/// filters to be multiples of those numbers; or with all of them joined.
Problem WithGroupsJoined(Problem problem, Index channels, Index filters);

/// Sets `row` to one of `problem`'s filters, as `joined` has it: for each tap the channels of its
/// group, with zeros for those that it does not read. Returns the sum of the weights.
std::int32_t GatherFilter(const Problem& problem, const Problem& joined,
                          std::span<const std::int8_t> bytes, Index filter,
                          std::vector<std::int8_t>& row);

}  // namespace caffe::ops::int8
