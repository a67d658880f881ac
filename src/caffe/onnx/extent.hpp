#pragma once

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "caffe/base/shape.hpp"

namespace caffe::onnx {

/// What an extent is for all inputs: a number times some unknowns. Two that compare equal always
/// are, and of two that do not, nothing is known.
struct Extent {
  bool is_fixed() const { return unknowns.empty(); }
  bool operator==(const Extent&) const = default;

  Extent operator*(const Extent& other) const {
    Extent product{Shape{factor, other.factor}.count()};
    std::ranges::merge(unknowns, other.unknowns, std::back_inserter(product.unknowns));
    return product;
  }

  /// Nothing unless it divides exactly.
  std::optional<Extent> operator/(const Extent& other) const {
    if (other.factor <= 0 || factor % other.factor != 0 ||
        !std::ranges::includes(unknowns, other.unknowns)) {
      return std::nullopt;
    }
    Extent quotient{factor / other.factor};
    std::ranges::set_difference(unknowns, other.unknowns, std::back_inserter(quotient.unknowns));
    return quotient;
  }

  Index factor = 1;
  /// Their numbers, in order.
  std::vector<int> unknowns = {};
};

using Extents = std::vector<Extent>;

inline Extent ProductOf(std::span<const Extent> extents) {
  return std::accumulate(extents.begin(), extents.end(), Extent(), std::multiplies());
}

inline Extents FixedExtents(const Shape& shape) {
  Extents extents;
  for (const Index extent : shape) extents.push_back({extent});
  return extents;
}

inline bool AreFixed(const Extents& extents) {
  return std::ranges::all_of(extents, &Extent::is_fixed);
}

}  // namespace caffe::onnx
