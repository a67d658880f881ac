// What the layers of pictures promise of their streams: order, resuming, ranks and the cache.
#include <algorithm>
#include <filesystem>
#include <numeric>

#include "caffe/io/database.hpp"
#include "caffe/io/image.hpp"
#include "layers/data/data_layers.hpp"

namespace caffe::testing {
namespace {

class ImageSourceTest : public FileTest {
 protected:
  static constexpr int kPictures = 7;

  /// Picture i is of class i, in a folder and in a database.
  void SetUp() override {
    REQUIRE_OPTION("USE_LMDB");
    io::DatabaseWriter database(DataParameter::LMDB, "db");
    for (int i = 0; i < kPictures; ++i) {
      std::filesystem::create_directories(fmt::format("photos/{}", i));
      io::WriteImage(PathOf(i), CountingImage(3, 20 + i, 30 - i, 10 * i));
      Datum encoded = io::ReadEncodedImage(PathOf(i), {}, "png");
      encoded.set_label(i);
      database.Put(std::to_string(i), encoded);
    }
    database.Finish();
  }

  static std::string PathOf(int picture) { return fmt::format("photos/{}/a.png", picture); }

  static std::string FromFolder(int batch, const std::string& own = "") {
    return fmt::format(
        "type: 'ImageData' image_data_param {{ source: 'photos' batch_size: {} {} }} ", batch, own);
  }
  static std::string FromDatabase(int batch, const std::string& own = "") {
    return fmt::format(
        "type: 'Data' data_param {{ source: 'db' backend: LMDB batch_size: {} {} }} ", batch, own);
  }

  static constexpr const char* kAugmented =
      "top: ['x', 'y'] phase: TRAIN transform_param { crop_size: 6 mirror: true "
      "random_aspect_ratio_param {} max_rotation_angle: 9 erase_param {} "
      "mix_param { mixup_alpha: 1 cutmix_alpha: 1 num_classes: 7 } }";
};

TEST_F(ImageSourceTest, AShuffledDatabaseGivesEachRecordOnceInEachPass) {
  Values counting(kPictures);
  std::iota(counting.begin(), counting.end(), 0);
  Caffe::set_random_seed(1);
  Feed feed(FromDatabase(1, "shuffle: true") + "top: ['x', 'y']");
  const Values first = feed.Run(kPictures, 1);
  const Values second = feed.Run(kPictures, 1);
  EXPECT_NE(first, counting);
  EXPECT_NE(first, second);
  EXPECT_TRUE(std::ranges::is_permutation(first, counting));
  EXPECT_TRUE(std::ranges::is_permutation(second, counting));
}

TEST_F(ImageSourceTest, ALevelDbIsNotShuffled) {
  REQUIRE_OPTION("USE_LEVELDB");
  io::DatabaseWriter database(DataParameter::LEVELDB, "level");
  database.Put("a", CountingImage(1, 1, 1));
  database.Finish();
  EXPECT_ERROR(
      Feed("type: 'Data' top: 'x' data_param { source: 'level' batch_size: 1 shuffle: true }"),
      "only an LMDB can be shuffled");
}

TEST_F(ImageSourceTest, ResumesExactly) {
  ExpectExactResume(FromFolder(3, "shuffle: true cache_mb: 1") + kAugmented, 4);
  ExpectExactResume(FromDatabase(3, "shuffle: true") + kAugmented, 4);
  ExpectExactResume(FromDatabase(3) + kAugmented, 4);
}

TEST_F(ImageSourceTest, RanksDealOutTheSamplesOfOneStream) {
  Caffe::set_random_seed(2);  // As FeedOfRank's.
  const Values alone = Feed(FromFolder(6, "shuffle: true") + kAugmented).Run(1, 0);
  const auto size = std::ssize(alone) / 6;
  for (int rank = 0; rank < 3; ++rank) {
    const Values own = FeedOfRank(rank, FromDatabase(2, "shuffle: true") + kAugmented).Run(1, 0);
    for (int row = 0; row < 2; ++row) {
      EXPECT_TRUE(std::equal(own.begin() + row * size, own.begin() + (row + 1) * size,
                             alone.begin() + (3 * row + rank) * size));
    }
  }
}

TEST_F(ImageSourceTest, TheCacheHoldsWhatFits) {
  // Two of these fit into a MiB.
  for (int i = 0; i < kPictures; ++i) io::WriteImage(PathOf(i), CountingImage(3, 400, 400));
  Feed feed(FromFolder(1, "cache_mb: 1") + "top: ['x', 'y'] transform_param { crop_size: 1 }");
  feed.Run(kPictures, 1);
  // Stops the loading ahead, and goes back to the start.
  feed.layer().builtin()->RestoreProgress(std::vector<std::uint64_t>{0, 0});
  std::filesystem::remove_all("photos");
  EXPECT_EQ(feed.Run(2, 1), (Values{0, 1}));
  EXPECT_ERROR(feed.Run(1, 1), "photos/2/a.png: cannot open it");
}

TEST_F(ImageSourceTest, PicturesOfFloatsAndOfBytesShareABatch) {
  io::DatabaseWriter database(DataParameter::LMDB, "both");
  database.Put("a", CountingImage(1, 1, 2, 3));
  database.Put("b", FromText<Datum>("channels: 1 height: 1 width: 2 float_data: [0.5, -1]"));
  database.Finish();
  Feed<double> feed(
      "type: 'Data' top: 'x' data_param { source: 'both' backend: LMDB batch_size: 2 } "
      "transform_param { std_value: 0.5 }");
  EXPECT_EQ(feed.Run(1, 0), (Values{6, 8, 1, -2}));
}

}  // namespace
}  // namespace caffe::testing
