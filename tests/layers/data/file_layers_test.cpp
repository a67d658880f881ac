// ImageData, WindowData, HDF5Data and HDF5Output.
#include <algorithm>
#include <numeric>

#include "caffe/base/atomic_file.hpp"
#include "caffe/io/hdf5.hpp"
#include "layers/data/data_layers.hpp"

namespace caffe::testing {
namespace {

constexpr int kListedSamples = 12;

/// For a layer that shuffles samples whose second top counts from 0 to kListedSamples.
void ExpectShuffles(const std::string& text_with_batches_of_4) {
  Values counting(kListedSamples);
  std::iota(counting.begin(), counting.end(), 0);
  Caffe::set_random_seed(1);
  Feed feed(text_with_batches_of_4);
  const Values first = feed.Run(3, 1);
  const Values second = feed.Run(3, 1);
  EXPECT_NE(first, counting);
  EXPECT_NE(first, second);
  Values of_ranks;
  for (int rank = 0; rank < 3; ++rank) {
    for (const double label : FeedOfRank(rank, text_with_batches_of_4).Run(1, 1)) {
      of_ranks.push_back(label);
    }
  }
  for (Values pass : {first, second, of_ranks}) {
    std::sort(pass.begin(), pass.end());
    EXPECT_EQ(pass, counting);
  }
  ExpectExactResume(text_with_batches_of_4, 4);
}

class ImageDataTest : public FileTest {
 protected:
  void SetUp() override {
    std::string list;
    for (int i = 0; i < kListedSamples; ++i) {
      WriteFile(fmt::format("my {}.ppm", i), PortableImage(CountingImage(3, 1, 2, 10 * i)));
      list += fmt::format("{0}.ppm {0}\n", i);
    }
    WriteFile("list", list);
  }

  static std::string Text(const std::string& own) {
    return "type: 'ImageData' top: ['x', 'y'] phase: TRAIN "
           "image_data_param { source: 'list' root_folder: 'my ' " +
           own + " }";
  }
};

TEST_F(ImageDataTest, ReadsInOrder) {
  Feed feed(Text("batch_size: 2"));
  EXPECT_EQ(feed.Run(1, 0), (Values{0, 1, 2, 3, 4, 5, 10, 11, 12, 13, 14, 15}));
  EXPECT_EQ(feed.Run(1, 1), (Values{2, 3}));
  EXPECT_EQ(Feed(Text("is_color: false new_height: 3 new_width: 5")).top(0).shape(),
            (Shape{1, 1, 3, 5}));
  EXPECT_ERROR(Feed(Text("new_height: 3")), "new_width is 0");
}

TEST_F(ImageDataTest, Shuffles) { ExpectShuffles(Text("batch_size: 4 shuffle: true")); }

TEST_F(ImageDataTest, GoesOnOnceAMissingFileIsBack) {
  ASSERT_EQ(std::rename("my 1.ppm", "away"), 0);
  Feed feed(Text(""));
  EXPECT_ERROR(feed.Run(2, 1), "my 1.ppm: cannot open it");
  ASSERT_EQ(std::rename("away", "my 1.ppm"), 0);
  EXPECT_EQ(feed.Run(2, 1), (Values{1, 2}));
}

class WindowDataTest : public FileTest {
 protected:
  void SetUp() override { WriteFile("a.pgm", PortableImage(CountingImage(1, 5, 5, 1))); }

  static std::string Text(const std::string& own, const std::string& transform,
                          const std::vector<std::string>& windows) {
    std::string list = fmt::format("# 0\na.pgm\n1\n5\n5\n{}\n", windows.size());
    for (const std::string& window : windows) list += window + "\n";
    WriteFile("list", list);
    return "type: 'WindowData' top: ['x', 'y'] window_data_param { source: 'list' " + own +
           " } transform_param { " + transform + " }";
  }
};

TEST_F(WindowDataTest, PutsBackgroundFirst) {
  Feed feed(Text("batch_size: 2 fg_fraction: 0.5 scale: 2 bg_threshold: 0.2 cache_images: true",
                 "crop_size: 2 mean_value: 1",
                 {"7 0.9 0 0 1 1", "8 0.3 0 3 1 4", "9 0.1 3 3 4 4"}));
  EXPECT_EQ(feed.Run(1, 0), (Values{36, 38, 46, 48, 0, 2, 10, 12}));
  EXPECT_EQ(feed.values(1), (Values{0, 7}));
}

TEST_F(WindowDataTest, ContextOutsideTheImageIsZero) {
  // With its context the one pixel becomes the columns and rows -1 to 2.
  Feed feed(Text("batch_size: 1 fg_fraction: 1 context_pad: 1", "crop_size: 4 mean_value: 0.5",
                 {"1 1 0 0 0 0"}));
  EXPECT_EQ(feed.Run(1, 0),
            (Values{0, 0, 0, 0, 0, 0.5, 1.5, 2.5, 0, 5.5, 6.5, 7.5, 0, 10.5, 11.5, 12.5}));
}

TEST_F(WindowDataTest, ResumesExactly) {
  ExpectExactResume(Text("batch_size: 3 fg_fraction: 1 crop_mode: 'square'",
                         "crop_size: 3 mirror: true", {"1 1 0 0 3 1", "2 1 2 1 4 4"}),
                    2);
}

TEST_F(WindowDataTest, ExplainsMistakes) {
  EXPECT_ERROR(Feed(Text("batch_size: 4", "", {"1 1 0 0 1 1"})), "needs a crop_size");
  EXPECT_ERROR(Feed(Text("batch_size: 4", "crop_size: 2", {"1 1 0 0 1 1"})), "below bg_threshold");
  EXPECT_ERROR(Feed(Text("batch_size: 4", "crop_size: 2", {"0 1 0 0 1 1"})), "has the label 0");
  EXPECT_ERROR(Feed(Text("batch_size: 1", "crop_size: 2", {"0 0 7 7 8 8"})).Run(1, 0),
               "a.pgm: a window lies wholly outside");
}

class Hdf5LayersTest : public FileTest {
 protected:
  void SetUp() override { REQUIRE_OPTION("USE_HDF5"); }

  /// Writes with HDF5Output, a row at a time. Row i has the data (i, -i) and the label i.
  static void Store(const std::string& path, int first, int rows) {
    const auto writer = LayerRegistry<float>::CreateLayer(FromText<LayerParameter>(
        "type: 'HDF5Output' hdf5_output_param { file_name: '" + path + "' }"));
    Blob<float> data(std::vector<int>{1, 2});
    Blob<float> label(std::vector<int>{1});
    writer->SetUp({&data, &label}, {});
    for (int i = first; i < first + rows; ++i) {
      data.mutable_cpu_data()[0] = label.mutable_cpu_data()[0] = static_cast<float>(i);
      data.mutable_cpu_data()[1] = static_cast<float>(-i);
      writer->Forward({&data, &label}, {});
    }
    data.Reshape(std::vector<int>{1, 3});
    EXPECT_ERROR(writer->Forward({&data, &label}, {}), "cannot append 1x3");
  }

  static std::string Text(const std::string& own, const std::string& tops = "'data', 'label'") {
    return "type: 'HDF5Data' phase: TRAIN top: [" + tops + "] hdf5_data_param { source: 'list' " +
           own + " }";
  }
};

TEST_F(Hdf5LayersTest, BatchesSpanFiles) {
  Store("a", 0, 2);
  Store("b", 2, 1);
  WriteFile("list", "a\nb\n");
  Feed<double> feed(Text("batch_size: 2"));
  EXPECT_EQ(feed.top(0).shape(), (Shape{2, 2}));
  EXPECT_EQ(feed.Run(3, 1), (Values{0, 1, 2, 0, 1, 2}));
  EXPECT_EQ(feed.values(0), (Values{1, -1, 2, -2}));
}

TEST_F(Hdf5LayersTest, Shuffles) {
  Store("a", 0, 5);
  Store("b", 5, 1);
  Store("c", 6, 6);
  WriteFile("list", "a\nb\nc\n");
  ExpectShuffles(Text("batch_size: 4 shuffle: true"));
}

TEST_F(Hdf5LayersTest, ChecksEveryFileAtTheStart) {
  Store("a", 0, 2);
  io::Hdf5Group::WriteFile("b", [](io::Hdf5Group& root) { root.WriteInt("data", 1); });
  WriteFile("list", "a\nb\n");
  EXPECT_ERROR(Feed(Text("batch_size: 1")), R"(b: "data" is 1, not 1x2)");
  EXPECT_ERROR(Feed(Text("batch_size: 1", "'target'")),
               R"(a: has no dataset for the top "target". It has: data, label)");
  ASSERT_EQ(std::rename("a", "list"), 0);
  EXPECT_ERROR(Feed(Text("batch_size: 1")), "must be a text file that lists them");
}

}  // namespace
}  // namespace caffe::testing
