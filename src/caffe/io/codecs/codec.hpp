// The types of image file. Every function takes any bytes, and throws FileError for wrong ones.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/io/image_size.hpp"

namespace caffe::io {

/// Pixels as files hold them: row after row, each grey, RGB or RGBA, in bytes or in floats.
class Raster {
 public:
  /// The pixels are not set.
  Raster(ImageSize size, int channels, bool of_floats = false)
      : size_(size),
        channels_(channels),
        of_floats_(of_floats),
        bytes_(std::make_unique_for_overwrite<std::uint8_t[]>(size.height * row_bytes())) {}

  ImageSize size() const { return size_; }
  int channels() const { return channels_; }
  bool of_floats() const { return of_floats_; }
  Index row_bytes() const { return Index{size_.width} * channels_ * (of_floats_ ? 4 : 1); }
  template <typename T = std::uint8_t>
  T* row(Index y) const {
    return reinterpret_cast<T*>(bytes_.get() + y * row_bytes());
  }

 private:
  ImageSize size_;
  int channels_;
  bool of_floats_;
  std::unique_ptr<std::uint8_t[]> bytes_;
};

/// What a file says of its picture before it is turned upright.
struct ImageHeader {
  ImageSize size;
  int channels;         ///< 1, 3 or 4.
  int orientation = 1;  ///< As in EXIF.
};

/// What a decoder is asked for. It may leave a change of the channels to its caller.
enum class Reading {
  kAsStored,
  kGrey,
  /// The stored numbers, never scaled; of a palette, its indices. Floats if bytes are too small.
  kLabels,
};

struct Codec {
  std::string_view extensions;  ///< In lower case, each with its dot and a space after it.
  bool (*recognises)(std::string_view file);
  /// Also throws for a file that can be seen to be cut short, unless it is a JPEG.
  ImageHeader (*read_header)(std::string_view file);
  Raster (*decode)(std::string_view file, Reading reading);
  /// Takes bytes.
  std::string (*encode)(const Raster& raster);
};

extern const Codec kJpegCodec;
extern const Codec kPngCodec;
extern const Codec kWebpCodec;
extern const Codec kTiffCodec;
extern const Codec kBmpCodec;
extern const Codec kPnmCodec;
/// Those that only a build with OpenCV reads.
extern const Codec kRareTypesCodec;

/// Decodes at 1/1, 1/2, 1/4 or 1/8 of the size, rounded up, and only about `part` of that, which
/// it widens to what it returns. The pixels are those that decoding the whole would give.
Raster DecodeJpegPart(std::string_view file, Reading reading, int reduction, Region& part);
std::string EncodeJpeg(const Raster& raster, int quality);

inline FileError DamagedImage(std::string_view reason) {
  return FileError("is damaged ({})", reason);
}

inline FileError CutImage() { return FileError("is cut short. Copy or download it again."); }

/// The size in a header, if it is one that can be decoded.
inline ImageSize StatedSize(Index height, Index width) {
  if (height <= 0 || width <= 0) throw DamagedImage("it has no pixels");
  if (height > kMostPixels / width) {
    throw FileError("is {}x{}, and the limit is {} pixels", height, width, kMostPixels);
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

/// Number `index` of a row of numbers of 1, 2, 4 or 8 bits, which start at each byte's highest.
inline int PackedNumber(const std::uint8_t* row, Index index, int bits) {
  const Index bit = index * bits;
  return row[bit / 8] >> (8 - bits - bit % 8) & ((1 << bits) - 1);
}

inline const std::uint8_t* UnsignedBytes(std::string_view file) {
  return reinterpret_cast<const std::uint8_t*>(file.data());
}

}  // namespace caffe::io
