// Lets values share a buffer if they are never needed at the same time.
#pragma once

#include <climits>
#include <span>
#include <vector>

#include "caffe/base/shape.hpp"

namespace caffe {

/// A value that is needed from one launch or step to another, both included.
struct Lifetime {
  /// For `first`: it has a buffer already, which others may have after it.
  static constexpr int kBefore = -1;
  /// For `last`: it outlives the pass.
  static constexpr int kBeyond = INT_MAX;

  Index bytes;
  int first;
  int last;
};

struct Placement {
  /// For each value, a position in `buffer_bytes`.
  std::vector<int> buffer_of;
  std::vector<Index> buffer_bytes;
};

/// Takes the largest values first, and gives each the smallest buffer that is free at its time.
Placement PlaceByLifetime(std::span<const Lifetime> values);

}  // namespace caffe
