// Seeded views, against the lists of their elements.
#include "caffe/ops/copy/strides.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace caffe::testing {
namespace {

using ops::View;

std::vector<Index> PlacesOfView(const View& view) {
  std::vector<Index> places(CountOf(view), view.start);
  for (Index i = 0; i < std::ssize(places); ++i) {
    Index rest = i;
    for (const auto& [extent, stride] : view.axes) {
      places[i] += rest % extent * stride;
      rest /= extent;
    }
  }
  return places;
}

Shape RandomFactors(Index count, std::mt19937& random) {
  Shape shape;
  for (int axis = 0; axis < 3; ++axis) {
    shape.push_back(std::gcd(count, static_cast<Index>(1 + random() % 6)));
    count /= shape[axis];
  }
  return shape.Append({count});
}

/// Of `count` elements in some shape: a permutation, and with `slices` only some of it.
View RandomViewOf(Index count, bool slices, std::mt19937& random) {
  const Shape shape = RandomFactors(count, random);
  View view;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool cuts = slices && random() % 3 == 0;
    const auto first = static_cast<Index>(cuts ? random() % shape[axis] : 0);
    const auto step = static_cast<Index>(cuts ? 1 + random() % 2 : 1);
    view.start += first * shape.count(axis + 1);
    view.axes.push_back({CeilDiv(shape[axis] - first, step), step * shape.count(axis + 1)});
  }
  std::ranges::shuffle(view.axes, random);
  return view;
}

TEST(StridesTest, ACompositionTakesTheSameElements) {
  std::mt19937 random(1);
  int composed = 0;
  for (int round = 0; round < 2000; ++round) {
    const View outer = RandomViewOf(144, true, random);
    const View inner = RandomViewOf(CountOf(outer), true, random);
    const std::optional<View> both = Composed(outer, inner);
    if (!both) continue;
    ++composed;
    const std::vector<Index> places = PlacesOfView(outer);
    std::vector<Index> expected = PlacesOfView(inner);
    for (Index& place : expected) place = places[place];
    ASSERT_EQ(PlacesOfView(*both), expected) << round;
  }
  EXPECT_GT(composed, 200);
}

TEST(StridesTest, StridesAreFoundOnlyWhereTheyHold) {
  std::mt19937 random(2);
  int found = 0;
  for (int round = 0; round < 2000; ++round) {
    const View view = RandomViewOf(144, true, random);
    const Shape shape = RandomFactors(CountOf(view), random);
    const std::optional<Shape> strides = StridesIn(view, shape);
    if (!strides) continue;
    ++found;
    ASSERT_EQ(PlacesOfView(ops::StridedView(shape, *strides, view.start)), PlacesOfView(view));
  }
  EXPECT_GT(found, 50);
}

TEST(StridesTest, OnePieceGivesTheInverseOfAPermutation) {
  std::mt19937 random(3);
  for (int round = 0; round < 200; ++round) {
    const View view = RandomViewOf(72, false, random);
    const View inverse = ops::Assembled({{ops::DenseView(72), view}}).value();
    ASSERT_EQ(Composed(view, inverse), ops::DenseView(72)) << round;
  }
}

TEST(StridesTest, AssemblesPiecesThatFitAndDoNotOverlap) {
  const auto pair = [](Index start) { return View{start, {{2, 1}}}; };
  EXPECT_EQ(ops::Assembled({{pair(5), pair(2)}, {pair(1), pair(0)}}), (View{1, {{2, 1}, {2, 4}}}));
  EXPECT_FALSE(ops::Assembled({{pair(0), pair(0)}, {pair(1), pair(2)}}));
  EXPECT_FALSE(ops::Assembled({{pair(2), pair(0)}, {pair(0), pair(2)}}));
  EXPECT_FALSE(ops::Assembled({{pair(0), pair(0)}, {pair(2), pair(3)}}));
  EXPECT_FALSE(ops::Assembled({{pair(0), pair(0)}, {pair(2), pair(2)}, {pair(5), pair(4)}}));
}

}  // namespace
}  // namespace caffe::testing
