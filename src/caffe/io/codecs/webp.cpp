// WebP, with libwebp.
#include <webp/decode.h>
#include <webp/encode.h>

#include <algorithm>

#include "caffe/io/codecs/codec.hpp"
#include "caffe/io/image_container.hpp"

namespace caffe::io {
namespace {

bool IsWebp(std::string_view file) {
  return file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WEBP";
}

ImageHeader ReadWebpHeader(std::string_view file) {
  if (NumberAt(file, 4, 4, false) + 8 > file.size()) throw CutImage();
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(UnsignedBytes(file), file.size(), &features) != VP8_STATUS_OK) {
    throw DamagedImage("its header is wrong");
  }
  if (features.has_animation != 0) throw FileError("is an animation. Save one frame of it.");
  return {StatedSize(features.height, features.width), features.has_alpha != 0 ? 4 : 3,
          ExifOrientation(file)};
}

Raster DecodeWebp(std::string_view file, Reading /*reading*/) {
  const ImageHeader header = ReadWebpHeader(file);
  Raster raster(header.size, header.channels);
  const auto decode = header.channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(UnsignedBytes(file), file.size(), raster.row(0),
             header.size.height * raster.row_bytes(),
             static_cast<int>(raster.row_bytes())) == nullptr) {
    throw DamagedImage("libwebp cannot decode it");
  }
  return raster;
}

/// Without loss.
std::string EncodeWebp(const Raster& raster) {
  const auto [height, width] = raster.size();
  if (raster.channels() == 1) {
    const Raster rgb(raster.size(), 3);
    for (Index i = 0; i < Index{height} * width; ++i) {
      std::fill_n(rgb.row(0) + 3 * i, 3, raster.row(0)[i]);
    }
    return EncodeWebp(rgb);
  }
  const auto encode = raster.channels() == 4 ? WebPEncodeLosslessRGBA : WebPEncodeLosslessRGB;
  std::uint8_t* bytes = nullptr;
  const size_t size =
      encode(raster.row(0), width, height, static_cast<int>(raster.row_bytes()), &bytes);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, WebPFree);
  if (size == 0) {
    throw FileError("cannot be encoded as WebP, whose sides have at most {} pixels",
                    WEBP_MAX_DIMENSION);
  }
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

const Codec kWebpCodec{".webp ", IsWebp, ReadWebpHeader, DecodeWebp, EncodeWebp};

}  // namespace caffe::io
