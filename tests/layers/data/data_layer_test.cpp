// The Data layer, and through it the prefetching that all file-reading layers share.
#include <set>

#include "caffe/io/database.hpp"
#include "layers/data/data_layers.hpp"
#include "support/devices.hpp"

namespace caffe::testing {
namespace {

class DataLayerTest : public FileTest, public ::testing::WithParamInterface<io::Backend> {
 protected:
  void SetUp() override { REQUIRE_OPTION("USE_" + DataParameter::DB_Name(GetParam())); }

  /// Record i is a square of one channel that counts from 10 * i, and has the label i.
  static void Store(const std::vector<int>& sides) {
    io::DatabaseWriter writer(GetParam(), "db");
    for (int i = 0; i < std::ssize(sides); ++i) {
      writer.Put(fmt::format("key{}", i), CountingImage(1, sides[i], sides[i], 10 * i, i));
    }
    writer.Finish();
  }

  static std::string Text(const std::string& own, const std::string& rest = "") {
    return fmt::format(
        "type: 'Data' top: ['x', 'y'] data_param {{ source: 'db' backend: {} {} }} {}",
        DataParameter::DB_Name(GetParam()), own, rest);
  }
};

constexpr const char* kAugmented = "phase: TRAIN transform_param { crop_size: 2 mirror: true }";

TEST_P(DataLayerTest, ReadsInOrderAndWraps) {
  Store({1, 1, 1});
  Feed<double> feed(Text("batch_size: 4", "transform_param { scale: 0.5 }"));
  EXPECT_EQ(feed.top(0).shape(), (Shape{4, 1, 1, 1}));
  EXPECT_EQ(feed.top(1).shape(), Shape{4});
  EXPECT_EQ(feed.Run(2, 1), (Values{0, 1, 2, 0, 1, 2, 0, 1}));
  EXPECT_EQ(feed.values(0), (Values{5, 10, 0, 5}));
}

TEST_P(DataLayerTest, FollowsTheSizeOfEachBatch) {
  Store({1, 2, 1});
  EXPECT_EQ(Feed(Text("batch_size: 1")).Run(3, 0), (Values{0, 10, 11, 12, 13, 20}));
}

TEST_P(DataLayerTest, AnErrorArrivesWithItsBatch) {
  Store({2, 2, 2, 2, 2, 3});
  Feed feed(Text("batch_size: 2"));
  EXPECT_EQ(feed.Run(2, 1), (Values{0, 1, 2, 3}));
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_ERROR(feed.Run(1, 1), R"(db: record "key5": the image gives 1x3x3, but the batch)");
  }
  EXPECT_ERROR(Feed(Text("batch_size: 0")), "batch_size");
}

TEST_P(DataLayerTest, AugmentationCountsBySample) {
  Store({4, 5, 6});
  const auto run = [](unsigned seed, const std::string& own, int passes) {
    Caffe::set_random_seed(seed);
    return Feed(Text(own, kAugmented)).Run(passes, 0);
  };
  EXPECT_EQ(run(1, "batch_size: 2 prefetch: 1", 6), run(1, "batch_size: 12", 1));
  EXPECT_NE(run(1, "batch_size: 12", 1), run(2, "batch_size: 12", 1));
}

TEST_P(DataLayerTest, ResumesExactly) {
  Store({4, 5, 6, 4, 5});
  ExpectExactResume(Text("batch_size: 3 rand_skip: 1000", kAugmented), 4);
}

TEST_P(DataLayerTest, SkipsARandomNumberOfRecords) {
  Store({1, 1, 1, 1, 1});
  std::set<Values> starts;
  for (int i = 0; i < 60; ++i) starts.insert(Feed(Text("batch_size: 1 rand_skip: 3")).Run(1, 1));
  EXPECT_EQ(starts, (std::set<Values>{{0}, {1}, {2}}));
}

TEST_P(DataLayerTest, RanksTakeTurnsInTrainingOnly) {
  Store({1, 1, 1, 1, 1, 1, 1});
  EXPECT_EQ(FeedOfRank(1, Text("batch_size: 2", "phase: TRAIN")).Run(2, 1), (Values{1, 4, 0, 3}));
  EXPECT_EQ(FeedOfRank(1, Text("batch_size: 2", "phase: TEST")).Run(2, 1), (Values{0, 1, 2, 3}));
}

TEST_P(DataLayerTest, GivesTheSameOnADeviceAndWhenTheModeChanges) {
  REQUIRE_DEVICE();
  Store({1, 3, 2, 12, 5});
  const std::string text = Text("batch_size: 1 prefetch: 2");
  Feed on_host(text);
  Feed moving(text);
  for (Device* device : {TestDevice(), static_cast<Device*>(nullptr), TestDevice()}) {
    EXPECT_EQ(moving.Run(7, 0, device), on_host.Run(7, 0));
    EXPECT_EQ(moving.values(1), on_host.values(1));
  }
}

INSTANTIATE_TEST_SUITE_P(Backends, DataLayerTest,
                         ::testing::Values(DataParameter::LMDB, DataParameter::LEVELDB),
                         [](const auto& info) { return DataParameter::DB_Name(info.param); });

}  // namespace
}  // namespace caffe::testing
