// PNG, with libpng.
#include <png.h>

#include <cstring>
#include <vector>

#include "caffe/io/codecs/codec.hpp"
#include "caffe/io/image_container.hpp"

namespace caffe::io {
namespace {

class PngReader {
 public:
  /// Errors become exceptions, which pass through libpng as its own long jumps would. Its warnings
  /// are about chunks that do not change the pixels.
  PngReader()
      : state_(png_create_read_struct(
            PNG_LIBPNG_VER_STRING, nullptr,
            [](png_structp /*state*/, const char* message) { throw DamagedImage(message); },
            [](png_structp /*state*/, const char* /*message*/) {})),
        info_(png_create_info_struct(state_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&state_, &info_, nullptr); }

  ImageHeader Open(std::string_view file) {
    if (file.rfind("IEND") == std::string_view::npos) throw CutImage();
    unread_ = file;
    png_set_read_fn(state_, &unread_, [](png_structp state, png_bytep to, size_t count) {
      auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(state));
      if (count > unread.size()) throw CutImage();
      std::memcpy(to, unread.data(), count);
      unread.remove_prefix(count);
    });
    png_read_info(state_, info_);
    const bool has_alpha = Has(PNG_COLOR_MASK_ALPHA) ||
                           (is_colour() && png_get_valid(state_, info_, PNG_INFO_tRNS) != 0);
    const int opaque_channels = is_colour() ? 3 : 1;
    return {StatedSize(png_get_image_height(state_, info_), png_get_image_width(state_, info_)),
            has_alpha ? 4 : opaque_channels};
  }

  void AskForColours(int channels) {
    png_set_strip_16(state_);
    png_set_expand(state_);
    if (channels != 4) png_set_strip_alpha(state_);
    if (channels > 1) png_set_gray_to_rgb(state_);
    if (channels == 1 && is_colour()) png_set_rgb_to_gray(state_, 1, 0.299, 0.587);
  }

  void AskForNumbers() {
    png_set_packing(state_);
    png_set_strip_alpha(state_);
  }

  Raster Read(ImageSize size) {
    png_set_interlace_handling(state_);
    png_read_update_info(state_, info_);
    const bool is_wide = png_get_bit_depth(state_, info_) == 16;
    Raster raster(size, png_get_channels(state_, info_), is_wide);
    std::vector<png_bytep> rows(size.height);
    for (int y = 0; y < size.height; ++y) rows[y] = raster.row(y);
    png_read_image(state_, rows.data());
    if (is_wide) WidenToFloats(raster);
    return raster;
  }

 private:
  bool Has(int mask) const { return (png_get_color_type(state_, info_) & mask) != 0; }
  bool is_colour() const { return Has(PNG_COLOR_MASK_COLOR); }

  /// Each row begins with its numbers, of two bytes each.
  static void WidenToFloats(const Raster& raster) {
    for (int y = 0; y < raster.size().height; ++y) {
      const std::uint8_t* const pairs = raster.row(y);
      for (Index i = Index{raster.size().width} * raster.channels() - 1; i >= 0; --i) {
        raster.row<float>(y)[i] = static_cast<float>(pairs[2 * i] << 8 | pairs[2 * i + 1]);
      }
    }
  }

  png_structp state_;
  png_infop info_;
  std::string_view unread_;
};

ImageHeader ReadPngHeader(std::string_view file) {
  ImageHeader header = PngReader().Open(file);
  header.orientation = ExifOrientation(file);
  return header;
}

Raster DecodePng(std::string_view file, Reading reading) {
  PngReader reader;
  const ImageHeader header = reader.Open(file);
  if (reading == Reading::kLabels) {
    reader.AskForNumbers();
  } else {
    reader.AskForColours(reading == Reading::kGrey ? 1 : header.channels);
  }
  return reader.Read(header.size);
}

std::string EncodePng(const Raster& raster) {
  constexpr png_uint_32 kFormats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                      PNG_FORMAT_RGBA};
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(raster.size().width),
                  .height = static_cast<png_uint_32>(raster.size().height),
                  .format = kFormats[raster.channels() - 1]};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, raster.row(0), 0, nullptr) == 0) {
    throw FileError("cannot be encoded as a PNG: {}", image.message);
  }
  file.resize(size);
  // libpng says that the pixels are sRGB, and readers would then make another grey of them than of
  // the file that they came from. The chunk follows the header, and has 13 bytes.
  constexpr size_t kAfterHeader = 33;
  if (file.compare(kAfterHeader + 4, 4, "sRGB") == 0) file.erase(kAfterHeader, 13);
  return file;
}

}  // namespace

const Codec kPngCodec{".png ", [](std::string_view file) { return file.starts_with("\x89PNG"); },
                      ReadPngHeader, DecodePng, EncodePng};

}  // namespace caffe::io
