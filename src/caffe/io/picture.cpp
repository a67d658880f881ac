#include "caffe/io/picture.hpp"

#include <utility>

#include "caffe/io/codecs/raster_datum.hpp"
#include "caffe/io/datum.hpp"

namespace caffe::io {
namespace {

constexpr int kCoarsestJpegStep = 8;

Region TransposedRegion(const Region& region) {
  return {region.y, region.x, region.height, region.width};
}

/// Where a turn's mirroring and flipping take a part of an upright image of `size`, or bring it
/// from.
Region FlippedRegion(const Turn& turn, ImageSize size, Region region) {
  if (turn.mirrors) region.x = size.width - region.x - region.width;
  if (turn.flips) region.y = size.height - region.y - region.height;
  return region;
}

}  // namespace

Picture Picture::FromFile(const std::string& path, const ImageFormat& format) {
  return Picture(ReadImageFile(path), format.colour, path).Stretched(format.height, format.width);
}

Picture::Picture(std::string file, Colour colour, std::string name)
    : name_(std::move(name)),
      file_(std::make_shared<const std::string>(std::move(file))),
      colour_(colour) {
  const ImageHeader header = Naming([&] {
    const Codec& codec = CodecOfFile(*file_);
    is_jpeg_ = &codec == &kJpegCodec;
    return codec.read_header(*file_);
  });
  orientation_ = header.orientation;
  size_ = header.size;
  if (Turn(orientation_).transposes) std::swap(size_.height, size_.width);
  channels_ = colour == Colour::kBgr ? 3 : header.channels;
  if (colour == Colour::kGrey) channels_ = 1;
}

Picture::Picture(Datum pixels, std::string name)
    : name_(std::move(name)),
      channels_(pixels.channels()),
      size_(SizeOfImage(pixels)),
      pixels_(std::make_shared<const Datum>(std::move(pixels))) {
  Naming([&] { ShapeOf(*pixels_); });
}

Index Picture::bytes() const {
  return static_cast<Index>(file_ ? file_->size() : pixels_->SpaceUsedLong());
}

Picture::Sampling Picture::SamplingFor(double most_step) const {
  int step = step_;
  while (file_ && is_jpeg_ && step < kCoarsestJpegStep && 2 * step <= most_step) step *= 2;
  const ImageSize size{static_cast<int>(CeilDiv(size_.height, step)),
                       static_cast<int>(CeilDiv(size_.width, step))};
  const Turn turn(orientation_);
  return {step, turn.mirrors ? size_.width - size.width * step : 0,
          turn.flips ? size_.height - size.height * step : 0, size};
}

Picture::Part Picture::Read(const Sampling& sampling, Region region) const {
  const Region whole = Region::Of(sampling.size);
  if (pixels_) return {pixels_, whole};
  if (!is_jpeg_) return {std::make_shared<const Datum>(DecodeImage(*file_, colour_)), whole};
  const Turn turn(orientation_);
  region = FlippedRegion(turn, sampling.size, region);
  if (turn.transposes) region = TransposedRegion(region);
  const Raster stored = DecodeJpegPart(*file_, ReadingFor(colour_), sampling.step, region);
  if (turn.transposes) region = TransposedRegion(region);
  return {std::make_shared<const Datum>(TurnUpright(orientation_, DatumOfRaster(stored, colour_))),
          FlippedRegion(turn, sampling.size, region)};
}

Picture Picture::Decoded(const Sampling& sampling) const {
  Picture decoded = *this;
  decoded.pixels_ = Naming([&] { return Read(sampling, Region::Of(sampling.size)).pixels; });
  decoded.step_ = sampling.step;
  decoded.file_.reset();
  return decoded;
}

Picture Picture::Stretched(int height, int width) const {
  if (height <= 0 || width <= 0) return *this;
  const Picture decoded = Decoded(SamplingFor(1));
  const Datum& pixels = *decoded.pixels_;
  return Picture(Naming([&] { return ResizeRegion(pixels, WholeOf(pixels), height, width); }),
                 name_);
}

}  // namespace caffe::io
