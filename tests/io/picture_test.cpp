// Decoding only a part of a picture, and decoding any bytes.
#include "caffe/io/picture.hpp"

#include <gtest/gtest.h>

#include <random>

#include "caffe/io/datum.hpp"

namespace caffe::testing {
namespace {

Datum NoisyImage(int channels, io::ImageSize size) {
  std::mt19937 random(1);
  Datum image = io::BlankImage(channels, size);
  for (char& value : *image.mutable_data()) value = static_cast<char>(random());
  return image;
}

/// With an EXIF block after its first marker.
std::string TurnedJpeg(const Datum& image, int orientation) {
  using std::string_literals::operator""s;
  return io::EncodeImage(image, "jpg")
      .insert(2, "\xFF\xE1\0\x1E"s + "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s +
                     static_cast<char>(orientation) + "\0\0"s);
}

TEST(PictureTest, APartOfAJpegHasThePixelsOfTheWhole) {
  std::mt19937 random(2);
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  const Datum image = NoisyImage(3, {75, 123});
  for (int trial = 0; trial < 128; ++trial) {
    const int orientation = 1 + trial % 8;
    const io::Picture picture(TurnedJpeg(image, orientation), io::Colour::kBgr, "");
    ASSERT_EQ(picture.size().height, orientation > 4 ? 123 : 75);
    const io::Picture::Sampling sampling = picture.SamplingFor(1 << (trial / 8 % 4));
    ASSERT_EQ(sampling.step, 1 << (trial / 8 % 4));
    io::Region wanted{below(sampling.size.width), below(sampling.size.height)};
    wanted.width = 1 + below(sampling.size.width - wanted.x);
    wanted.height = 1 + below(sampling.size.height - wanted.y);
    const auto cut = [&](const io::Picture::Part& part) {
      return io::Reframe(*part.pixels, wanted.Moved(-part.region.x, -part.region.y), {}).data();
    };
    const io::Picture::Part part = picture.Read(sampling, wanted);
    EXPECT_EQ(part.region.Within(wanted), wanted) << trial;
    EXPECT_TRUE(cut(part) == cut(picture.Decoded(sampling).Read(sampling, wanted))) << trial;
  }
}

class CodecTest : public ::testing::TestWithParam<const char*> {};

TEST_P(CodecTest, KeepsEveryPixel) {
  for (const auto& [channels, colour] : {std::pair(1, io::Colour::kGrey), {3, io::Colour::kBgr}}) {
    const Datum image = NoisyImage(channels, {5, 7});
    EXPECT_EQ(io::DecodeImage(io::EncodeImage(image, GetParam()), colour).data(), image.data());
  }
}

TEST_P(CodecTest, AnyBytesAreRefusedOrHaveTheShapeOfTheirHeader) {
  std::mt19937 random(3);
  const std::string files[] = {io::EncodeImage(NoisyImage(1, {5, 7}), GetParam()),
                               io::EncodeImage(NoisyImage(3, {5, 7}), GetParam())};
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string file = files[trial % 2];
    // Small numbers in the header, which are the likeliest to mean something else.
    const size_t reach = trial % 3 == 0 ? file.size() : std::min<size_t>(file.size(), 40);
    for (int edits = 0; edits < 2; ++edits) {
      file[random() % reach] = static_cast<char>(random() % (trial % 5 == 0 ? 256 : 9));
    }
    if (trial % 7 == 0) file.resize(random() % file.size());
    try {
      const Shape stated = io::Picture(file, io::Colour::kAsStored, "").shape();
      if (stated.count() > 100'000) continue;
      ASSERT_EQ(io::ShapeOf(io::DecodeImage(file, io::Colour::kAsStored)), stated) << trial;
      ASSERT_EQ(io::ShapeOf(io::DecodeLabels(file)).count(), stated.count(1)) << trial;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

INSTANTIATE_TEST_SUITE_P(Lossless, CodecTest, ::testing::Values("png", "webp", "tif", "bmp", "pnm"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace caffe::testing
