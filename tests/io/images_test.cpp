// Image files, the lists that name them, and what is done to their pixels.
#include <random>
#include <set>

#include "caffe/base/atomic_file.hpp"
#include "caffe/data_transformer.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/image_container.hpp"
#include "caffe/io/list_files.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/util/io.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

using ListFileTest = FileTest;
using TransformerTest = FileTest;
using ImageTest = FileTest;

TEST_F(ListFileTest, ReadsListsAsPeopleSaveThem) {
  WriteFile("list",
            "\xEF\xBB\xBF"
            "a.png 1\r\n\r\n  caf\xC3\xA9 2.png \t-3 \rb\t4.0");
  std::string seen;
  for (const auto& image : io::ReadImageList("list")) {
    seen += fmt::format("{}={};", image.path, image.label);
  }
  EXPECT_EQ(seen, "a.png=1;caf\xC3\xA9 2.png=-3;b=4;");
  EXPECT_EQ(io::ReadPathList("list").back(), "b\t4.0");
}

TEST_F(ListFileTest, NamesTheLineOfAMistake) {
  const std::pair<std::string, std::string> cases[] = {
      {"a 1\r\n\r\nb cat\r\n", R"(list:3: the label "cat" is not a whole number)"},
      {"a 1.5", R"(list:1: the label "1.5")"},
      {"a 99999999999", "list:1: the label"},
      {"a 1\nb,2", R"(list:2: "b,2" is not a path, a space and a label)"},
      {" \n", "list: is empty"},
  };
  for (const auto& mistake : cases) {
    WriteFile("list", mistake.first);
    EXPECT_ERROR(io::ReadImageList("list"), mistake.second);
  }
  WriteFile("list", "# 0\na.png\n3\n9\n9\n2\n1 0.5 0 0 4 4\n");
  EXPECT_ERROR(io::ReadWindowList("list"), "list:7: the file ends too early");
}

TEST_F(ImageTest, GivesBgrPlanes) {
  WriteFile("a.ppm", "P6 2 1 255 \x01\x02\x03\x04\x05\x06");
  Datum datum;
  ASSERT_TRUE(ReadImageToDatum("a.ppm", 7, &datum));
  EXPECT_EQ(io::ShapeOf(datum), (Shape{3, 1, 2}));
  EXPECT_EQ(datum.data(), "\x03\x06\x02\x05\x01\x04");
  EXPECT_EQ(datum.label(), 7);
  EXPECT_EQ(io::ShapeOf(io::ReadImage("a.ppm", {io::Colour::kGrey, 5, 4})), (Shape{1, 5, 4}));
}

TEST_F(ImageTest, KeepsTheUpperOfSixteenBits) {
  for (const io::Colour colour : {io::Colour::kAsStored, io::Colour::kGrey}) {
    EXPECT_EQ(io::DecodeImage("P5 3 1 65535 \x01\xFF\x02\x01\xFF\xFF", colour).data(),
              "\x01\x02\xFF");
  }
}

TEST_F(ImageTest, EncodesOnlyWhenItMust) {
  const Datum grey = CountingImage(1, 2, 3);
  WriteFile("a.PGM", PortableImage(grey));
  EXPECT_EQ(io::ReadEncodedImage("a.PGM", {io::Colour::kGrey}, "pgm").data(),
            io::ReadFile("a.PGM"));
  Datum colour = io::ReadEncodedImage("a.PGM", {io::Colour::kBgr}, "png");
  EXPECT_TRUE(DecodeDatumNative(&colour));
  EXPECT_EQ(colour.data(), grey.data() + grey.data() + grey.data());
  EXPECT_FALSE(DecodeDatumNative(&colour));
  EXPECT_ERROR(io::ReadEncodedImage("a.PGM", {}, "doc"), R"(cannot be encoded as "doc")");
}

TEST_F(ImageTest, ACutJpegInADatumEndsInGrey) {
  WriteFile("a.pgm", PortableImage(CountingImage(1, 128, 100)));
  const std::string whole = io::ReadEncodedImage("a.pgm", {io::Colour::kGrey}, "jpg").data();
  const Datum cut = io::DecodeImage(whole.substr(0, whole.size() / 2), io::Colour::kGrey);
  EXPECT_TRUE(
      cut.data().starts_with(io::DecodeImage(whole, io::Colour::kGrey).data().substr(0, 100)));
  EXPECT_TRUE(cut.data().ends_with(std::string(100, '\x80')));
}

/// A JPEG's markers around an EXIF block that says 6, a thumbnail's end, and a scan.
constexpr char kJpegSkeleton[] =
    "\xFF\xD8\xFF\xE1\x00\x20"
    "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\xFF\xD9"
    "\xFF\xDA\0\x02\x07\xFF\0\xFF\xD0\x07\xFF\xFF\xD9";
constexpr std::string_view kWholeJpeg(kJpegSkeleton, sizeof(kJpegSkeleton) - 1);

TEST(ImageContainerTest, AJpegIsCutUntilItsOwnEndMarker) {
  EXPECT_EQ(io::ExifOrientation(kWholeJpeg), 6);
  EXPECT_FALSE(io::IsCutJpeg(std::string(kWholeJpeg) + "a camera's trailer"));
  for (size_t size = 2; size < kWholeJpeg.size(); ++size) {
    EXPECT_TRUE(io::IsCutJpeg(kWholeJpeg.substr(0, size))) << size;
  }
}

TEST(ImageContainerTest, AnyBytesHaveAnOrientation) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    constexpr const char* kStarts[] = {"", "\x89PNG", "RIFF"};
    std::string bytes = kStarts[trial % 3] + std::string(kWholeJpeg);
    for (int edits = 0; edits < 3; ++edits)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    bytes.resize(random() % (bytes.size() + 1));
    const int orientation = io::ExifOrientation(bytes);
    ASSERT_TRUE(orientation >= 1 && orientation <= 8) << trial;
    ASSERT_TRUE(!io::IsCutJpeg(bytes) || bytes.starts_with("\xFF\xD8")) << trial;
  }
}

TEST_F(ImageTest, NamesAFileThatIsNoImage) {
  WriteFile("a.png", "hello");
  EXPECT_ERROR(io::ReadImage("a.png", {}), "a.png: is damaged, or is not an image");
}

Values Transformed(DataTransformer<double>& transformer, const Datum& image) {
  Blob<double> result(transformer.InferBlobShape(image));
  transformer.Transform(image, &result);
  return {result.cpu_data(), result.cpu_data() + result.count()};
}

Values Transformed(const std::string& settings, const Datum& image) {
  DataTransformer<double> transformer(FromText<TransformationParameter>(settings), TEST);
  return Transformed(transformer, image);
}

TEST_F(TransformerTest, SubtractsScalesAndCropsTheCentre) {
  EXPECT_EQ(Transformed("mean_value: [1, 10] scale: 2", CountingImage(2, 1, 2, 200)),
            (Values{398, 400, 384, 386}));
  EXPECT_EQ(Transformed("crop_size: 2", CountingImage(1, 3, 5)), (Values{1, 2, 6, 7}));
  io::WriteBinaryProto(FromText<BlobProto>("shape { dim: [1, 1, 3] } data: [9, 0.5, 9]"), "mean");
  EXPECT_EQ(Transformed("mean_file: 'mean' crop_size: 1",
                        FromText<Datum>("channels: 1 height: 1 width: 3 float_data: [1, -2, 3]")),
            Values{-2.5});
}

TEST_F(TransformerTest, TrainingDrawsEveryCropBothWaysRound) {
  DataTransformer<double> transformer(
      FromText<TransformationParameter>("crop_size: 2 mirror: true"), TRAIN);
  std::set<Values> seen;
  for (int i = 0; i < 400; ++i) seen.insert(Transformed(transformer, CountingImage(1, 3, 3)));
  EXPECT_EQ(seen, (std::set<Values>{{0, 1, 3, 4},
                                    {1, 0, 4, 3},
                                    {1, 2, 4, 5},
                                    {2, 1, 5, 4},
                                    {3, 4, 6, 7},
                                    {4, 3, 7, 6},
                                    {4, 5, 7, 8},
                                    {5, 4, 8, 7}}));
}

TEST_F(TransformerTest, TransformsABlob) {
  DataTransformer<float> transformer(FromText<TransformationParameter>("crop_size: 1 scale: 2"),
                                     TEST);
  Blob<float> images;
  images.FromProto(FromText<BlobProto>("shape { dim: [2, 1, 1, 3] } data: [1, 2, 3, 4, 5, 6]"));
  Blob<float> result;
  transformer.Transform(&images, &result);
  EXPECT_EQ(result.shape(), (std::vector<int>{2, 1, 1, 1}));
  EXPECT_EQ(result.cpu_data()[0], 4);
  EXPECT_EQ(result.cpu_data()[1], 10);
}

TEST_F(TransformerTest, ExplainsMistakes) {
  io::WriteBinaryProto(FromText<BlobProto>("shape { dim: [1, 1, 1, 2] } data: [1, 2]"), "mean");
  io::WriteBinaryProto(FromText<BlobProto>("shape { dim: [1, 1, 1, 2] } data: 1"), "short");
  const std::pair<std::string, std::string> cases[] = {
      {"crop_size: 5", "crop_size 5 is larger than the image, which is 3x4x6"},
      {"mean_value: [1, 2]", "2 mean_value for 3 channels"},
      {"mean_file: 'mean'", "the image is 3x4x6, but the mean in mean is 1x1x2"},
      {"mean_file: 'short'", "short: is not a mean image"},
      {"mean_file: 'mean' mean_value: 1", "both"},
      {"force_color: true force_gray: true", "both"},
      {"force_gray: true", "force_gray is for encoded datums"},
  };
  for (const auto& mistake : cases) {
    EXPECT_ERROR(Transformed(mistake.first, CountingImage(3, 4, 6)), mistake.second);
  }
  EXPECT_ERROR(Transformed("", FromText<Datum>("channels: 1 height: 2 width: 2 data: 'abc'")),
               "is 1x2x2, but it has 3 values");
}

}  // namespace
}  // namespace caffe::testing
