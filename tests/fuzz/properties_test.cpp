// The fuzz targets, on the same pseudo-random bytes in every run.
#include <glog/logging.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <utility>

#include "caffe/settings.hpp"
#include "fuzz/layer_examples.hpp"
#include "fuzz/targets.hpp"

namespace caffe::fuzz {
namespace {

void TrySeeds(void (*target)(Choices&), int seeds) {
  const int log_level = std::exchange(FLAGS_minloglevel, FLAGS_v > 0 ? 0 : google::GLOG_ERROR);
  const int threads = Caffe::threads();
  Caffe::set_threads(1);  // Waking the others would take most of the time.
  for (int seed = 0; seed < seeds && !::testing::Test::HasFailure(); ++seed) {
    std::mt19937 random(seed);
    std::string bytes(192, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    Choices choices(bytes);
    EXPECT_NO_THROW(target(choices)) << "seed " << seed;
  }
  Caffe::set_threads(threads);
  FLAGS_minloglevel = log_level;
}

TEST(PropertyTest, Upgrades) { TrySeeds(Upgrades, 3000); }
TEST(PropertyTest, Weights) { TrySeeds(Weights, 1000); }
TEST(PropertyTest, SolverStates) { TrySeeds(SolverStates, 1000); }
TEST(PropertyTest, Datums) { TrySeeds(Datums, 5000); }
TEST(PropertyTest, Lists) { TrySeeds(Lists, 5000); }
TEST(PropertyTest, Idx) { TrySeeds(Idx, 3000); }
TEST(PropertyTest, TuningResults) { TrySeeds(TuningResults, 3000); }
TEST(PropertyTest, OnnxModels) { TrySeeds(OnnxModels, 20000); }
TEST(PropertyTest, Layers) { TrySeeds(Layers, 10000); }

TEST(PropertyTest, EveryLayerExampleRuns) {
  for (const LayerExample& example : LayerExamples()) EXPECT_TRUE(Runs(example)) << example.type;
}

}  // namespace
}  // namespace caffe::fuzz
