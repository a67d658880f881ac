#include "caffe/io/codecs/raster_datum.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "caffe/io/colour_spaces.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/ops/pixels/planes.hpp"

namespace caffe::io {
namespace {

constexpr const Codec* kCodecs[] = {&kJpegCodec, &kPngCodec, &kWebpCodec,     &kTiffCodec,
                                    &kBmpCodec,  &kPnmCodec, &kRareTypesCodec};

/// Where a plane of a Datum lies within a pixel of a Raster.
int RasterChannelOf(int plane, int raster_channels) {
  if (raster_channels == 1) return 0;
  return plane < 3 ? 2 - plane : plane;
}

}  // namespace

const Codec& CodecOfFile(std::string_view file) {
  for (const Codec* codec : kCodecs) {
    if (codec->recognises(file)) return *codec;
  }
  throw FileError("is damaged, or is not an image of the types JPEG, PNG, WebP, TIFF, BMP and PNM");
}

const Codec* CodecOfExtension(std::string_view extension) {
  if (!extension.starts_with('.') || extension.find(' ') != std::string_view::npos) return nullptr;
  const std::string entry = boost::to_lower_copy(std::string(extension)) + ' ';
  for (const Codec* codec : kCodecs) {
    if (codec->extensions.find(entry) != std::string_view::npos) return codec;
  }
  return nullptr;
}

Datum DatumOfRaster(const Raster& raster, Colour colour) {
  const int stored = raster.channels();
  if (colour == Colour::kGrey && stored > 1) return GreyOf(DatumOfRaster(raster, Colour::kBgr));
  Datum image = BlankImage(colour == Colour::kBgr ? 3 : stored, raster.size(), raster.of_floats());
  const Index count = Index{image.height()} * image.width();
  if (stored == 3 && !raster.of_floats()) {
    ops::SplitTriples(raster.row(0), count, PlaneOf(image, 2), PlaneOf(image, 1),
                      PlaneOf(image, 0));
    return image;
  }
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    for (int c = 0; c < image.channels(); ++c) {
      const Pixel* const from = raster.row<Pixel>(0) + RasterChannelOf(c, stored);
      auto* const to = PlaneOf<Pixel>(image, c);
      for (Index i = 0; i < count; ++i) to[i] = from[i * stored];
    }
  });
  return image;
}

Raster RasterOfDatum(const Datum& image) {
  const Shape shape = ShapeOf(image);
  if (HasFloats(image)) {
    throw ConfigError("has floating-point pixels, which encoding would lose. Store it unencoded.");
  }
  const int channels = image.channels();
  if (channels == 2 || channels > 4) {
    throw ConfigError("has {} channels, but an image file takes 1, 3 or 4", channels);
  }
  Raster raster(SizeOfImage(image), channels);
  const Index count = shape.count(1);
  for (int c = 0; c < channels; ++c) {
    const std::uint8_t* const from = PlaneOf(image, c);
    std::uint8_t* const to = raster.row(0) + RasterChannelOf(c, channels);
    for (Index i = 0; i < count; ++i) to[i * channels] = from[i];
  }
  return raster;
}

}  // namespace caffe::io
