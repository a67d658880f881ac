// Lets values share a buffer if they are never needed at the same time.
#pragma once

#include <climits>
#include <map>
#include <optional>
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

class Placement {
 public:
  /// Takes the largest values first, and gives each the smallest buffer that is free at its time.
  explicit Placement(std::span<const Lifetime> values);

  /// For each value, a position in `buffer_bytes`.
  const std::vector<int>& buffer_of() const { return buffer_of_; }
  const std::vector<Index>& buffer_bytes() const { return buffer_bytes_; }

  /// Keeps a value until `last`, if those that would have had its buffer by then fit into others.
  /// Some of them may move even if that fails. No buffer is added or grows.
  bool TryProlong(int value, int last);

 private:
  bool Admits(int buffer, const Lifetime& value) const;
  std::optional<int> FindBuffer(const Lifetime& value) const;
  void Assign(int value, int buffer);

  std::vector<Lifetime> values_;
  std::vector<int> buffer_of_;
  std::vector<Index> buffer_bytes_;
  /// For each buffer, its values by their firsts.
  std::vector<std::map<int, int>> occupants_;
  std::multimap<Index, int> by_size_;
};

}  // namespace caffe
