#include "caffe/io/image.hpp"

#include <algorithm>
#include <filesystem>

#include "caffe/base/atomic_file.hpp"
#include "caffe/io/codecs/raster_datum.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/image_container.hpp"

namespace caffe::io {
namespace {

Datum DecodeAndResize(std::string_view contents, const ImageFormat& format) {
  Datum image = DecodeImage(contents, format.colour);
  if (format.height <= 0 || format.width <= 0) return image;
  return ResizeRegion(image, WholeOf(image), format.height, format.width);
}

const Codec& CodecOfType(std::string_view type) {
  if (type.starts_with('.')) type.remove_prefix(1);
  const Codec* const codec = CodecOfExtension(fmt::format(".{}", type));
  if (codec == nullptr) {
    throw ConfigError(R"(cannot be encoded as "{}". Choose png, jpg, webp, tif, bmp or ppm.)",
                      type);
  }
  return *codec;
}

}  // namespace

bool IsImageName(std::string_view path) {
  const Codec* const codec = CodecOfExtension(path.substr(std::min(path.rfind('.'), path.size())));
  return codec != nullptr && codec != &kRareTypesCodec;
}

std::string ReadImageFile(const std::string& path) {
  std::string contents = ReadFile(path);
  RejectImpostor(path, contents);
  if (IsCutJpeg(contents)) throw FileError("{}: {}", path, CutImage().what());
  return contents;
}

Datum DecodeImage(std::string_view file_contents, Colour colour) {
  const Codec& codec = CodecOfFile(file_contents);
  const int orientation = codec.read_header(file_contents).orientation;
  return TurnUpright(orientation,
                     DatumOfRaster(codec.decode(file_contents, ReadingFor(colour)), colour));
}

Datum ReadImage(const std::string& path, const ImageFormat& format) {
  const std::string contents = ReadImageFile(path);
  return WithContext(path, [&] { return DecodeAndResize(contents, format); });
}

Datum DecodeLabels(std::string_view file_contents) {
  const Codec& codec = CodecOfFile(file_contents);
  const int orientation = codec.read_header(file_contents).orientation;
  const Datum stored =
      DatumOfRaster(codec.decode(file_contents, Reading::kLabels), Colour::kAsStored);
  Datum labels = BlankImage(1, SizeOfImage(stored), HasFloats(stored));
  const Index count = ShapeOf(labels).count();
  WithPixelType(stored, [&]<typename Pixel>(Pixel) {
    const auto* const first = PlaneOf<Pixel>(stored, 0);
    for (int c = 1; c < std::min(stored.channels(), 3); ++c) {
      if (std::equal(first, first + count, PlaneOf<Pixel>(stored, c))) continue;
      throw FileError(
          "has colours, where the numbers of classes are expected. Save masks as grey, or with a "
          "palette.");
    }
    std::copy_n(first, count, PlaneOf<Pixel>(labels, 0));
  });
  return TurnUpright(orientation, std::move(labels));
}

std::string EncodeImage(const Datum& image, std::string_view type) {
  return CodecOfType(type).encode(RasterOfDatum(image));
}

void WriteImage(const std::string& path, const Datum& image) {
  const std::string type = std::filesystem::path(path).extension();
  WriteFile(path, WithContext(path, [&] { return EncodeImage(image, type); }));
}

Datum ReadEncodedImage(const std::string& path, const ImageFormat& format, std::string_view type) {
  Datum datum;
  datum.set_encoded(true);
  datum.set_data(ReadImageFile(path));
  WithContext(path, [&] {
    const Datum image = DecodeAndResize(datum.data(), format);
    const Codec& codec = CodecOfFile(datum.data());
    const bool is_as_asked = format.height == 0 && &codec == &CodecOfType(type) &&
                             codec.read_header(datum.data()).channels == image.channels();
    if (!is_as_asked) datum.set_data(EncodeImage(image, type));
  });
  return datum;
}

}  // namespace caffe::io
