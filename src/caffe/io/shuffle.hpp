#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "caffe/base/shape.hpp"
#include "caffe/core/random.hpp"

namespace caffe::io {

/// An order of the numbers below a size, which is random if asked, and the same on every platform.
class Shuffle {
 public:
  explicit Shuffle(bool enabled) : enabled_(enabled) {}

  /// The number in place `index` of the order that `key` gives. The last order is remembered.
  Index At(RandomKey key, Index size, Index index) {
    if (!enabled_) return index;
    if (key.bits() != key_.bits() || size != static_cast<Index>(order_.size())) Draw(key, size);
    return order_[index];
  }
  /// Those in `count` places from `first` on, or in as many as are left.
  std::vector<Index> Batch(RandomKey key, Index size, Index first, Index count) {
    std::vector<Index> batch(std::min(count, size - first));
    for (Index& number : batch) number = At(key, size, first++);
    return batch;
  }
  /// The number at a position of a stream of passes, each of which has an order of its own.
  Index OfStream(RandomKey key, Index size, Index position) {
    return At(key.Derive(position / size), size, position % size);
  }

 private:
  void Draw(RandomKey key, Index size) {
    key_ = key;
    order_.resize(size);
    std::iota(order_.begin(), order_.end(), 0);
    RandomSequence random(key);
    for (auto left = static_cast<std::uint32_t>(size); left > 1; --left) {
      std::swap(order_[left - 1], order_[random.Below(left)]);
    }
  }

  bool enabled_;
  RandomKey key_;
  std::vector<Index> order_;
};

}  // namespace caffe::io
