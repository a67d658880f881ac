#include "caffe/tuning/acceptance.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace caffe::tuning {
namespace {

/// Which changes stay, of some that each add their cost to the pass.
std::vector<int> KeptAmong(const std::vector<double>& costs) {
  std::vector<int> kept(costs.size(), 1);
  KeepChangesThatHelp(
      costs.size(), [&](size_t change, bool is_on) { kept[change] = is_on ? 1 : 0; },
      [&] { return std::inner_product(costs.begin(), costs.end(), kept.begin(), 100.0); });
  return kept;
}

TEST(TuningAcceptanceTest, KeepsAllThatHelp) {
  EXPECT_EQ(KeptAmong({-1, -2, 0}), (std::vector{1, 1, 1}));
}

TEST(TuningAcceptanceTest, FindsThoseThatSlowThePass) {
  EXPECT_EQ(KeptAmong({-1, 15, -2, -1, 9}), (std::vector{1, 0, 1, 1, 0}));
  EXPECT_EQ(KeptAmong({3}), (std::vector{0}));
}

}  // namespace
}  // namespace caffe::tuning
