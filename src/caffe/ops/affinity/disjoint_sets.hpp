#pragma once

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "caffe/base/shape.hpp"

namespace caffe::ops {

/// A partition of the numbers below a count, in which each starts alone. A root stands for its set.
class DisjointSets {
 public:
  explicit DisjointSets(Index count) : parents_(count), sizes_(count, 1) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  Index RootOf(Index member) {
    while (parents_[member] != member) {
      parents_[member] = parents_[parents_[member]];  // Halves the path for the next search.
      member = parents_[member];
    }
    return member;
  }

  /// Joins the sets of two members. Returns the root that remains, which is that of the larger set,
  /// and the other; they are equal if the set was one already.
  std::pair<Index, Index> Join(Index one, Index other) {
    Index kept = RootOf(one);
    Index absorbed = RootOf(other);
    if (kept == absorbed) return {kept, kept};
    if (sizes_[kept] < sizes_[absorbed]) std::swap(kept, absorbed);
    parents_[absorbed] = static_cast<std::int32_t>(kept);
    sizes_[kept] += sizes_[absorbed];
    return {kept, absorbed};
  }

 private:
  std::vector<std::int32_t> parents_;
  std::vector<std::int32_t> sizes_;
};

}  // namespace caffe::ops
