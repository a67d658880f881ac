#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace caffe {

/// Sizes, counts and positions on the host. Kernels receive them as the 32-bit `index_t`.
using Index = std::int64_t;

constexpr Index CeilDiv(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index RoundUp(Index value, Index step) { return CeilDiv(value, step) * step; }

/// The logical extents of an array, outermost first. No axes means one element.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Index> extents) : Shape(extents.begin(), extents.end()) {}
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }

  int rank() const { return many_.empty() ? few_rank_ : static_cast<int>(many_.size()); }
  Index operator[](int axis) const { return begin()[axis]; }
  Index& operator[](int axis) { return many_.empty() ? few_[axis] : many_[axis]; }
  const Index* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  const Index* end() const { return begin() + rank(); }
  void push_back(Index extent);

  /// The product of the extents of axes [first, last). Saturates instead of overflowing.
  Index count(int first, int last) const;
  Index count(int first = 0) const { return count(first, rank()); }

  /// Turns an axis that may count from the end into [0, rank). Throws ConfigError if there is none.
  int CanonicalAxis(int axis) const;

  /// Axes [first, last).
  Shape Axes(int first, int last) const { return {begin() + first, begin() + last}; }
  /// These axes followed by those of `tail`.
  Shape Append(const Shape& tail) const;

  /// "64x3x224x224", or "scalar". Shapes print the same way through fmt.
  std::string ToString() const;

  bool operator==(const Shape&) const = default;

 private:
  // Every view of a tensor copies its shape, which for the usual ranks allocates nothing. Only one
  // of the two holds extents, and the unused ones are 0.
  std::array<Index, 5> few_{};
  int few_rank_ = 0;
  std::vector<Index> many_;
};

}  // namespace caffe

template <>
struct fmt::formatter<caffe::Shape> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(const caffe::Shape& shape, format_context& context) {
    return fmt::format_to(context.out(), "{}", shape.ToString());
  }
};
