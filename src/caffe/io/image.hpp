// Decodes, resizes and encodes images, held as Datums in which 255 is white. Every function throws
// Error.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/proto/caffe.pb.h"

namespace cv {
class Mat;
}

namespace caffe::io {

enum class Colour {
  kAsStored,  ///< Grey, BGR or BGRA.
  kBgr,
  kGrey,
};

/// How to read an image file. A height and width of 0 keep its size.
struct ImageFormat {
  Colour colour = Colour::kBgr;
  int height = 0;
  int width = 0;
};

struct ImageSize {
  int height;
  int width;
};

struct Region {
  int x;
  int y;
  int width;
  int height;

  bool operator==(const Region&) const = default;
};

/// The contents of an image file. Throws FileError for one that is cut short.
std::string ReadImageFile(const std::string& path);

/// Upright, as its EXIF orientation says. Images of 16 bits keep their upper 8. Those of floats, in
/// which 1 is white, give `float_data`. A cut JPEG, which a database may hold, ends in grey.
Datum DecodeImage(std::string_view file_contents, Colour colour);
Datum ReadImage(const std::string& path, const ImageFormat& format);
/// An encoded datum of `type`, such as "png" or ".jpg". A file that already has that type and
/// `format` is taken byte for byte.
Datum ReadEncodedImage(const std::string& path, const ImageFormat& format, std::string type);

/// A part of `image` at another size.
Datum ResizeRegion(const Datum& image, const Region& region, int height, int width,
                   ResizeParameter::Interp_mode interpolation = ResizeParameter::LINEAR);
/// What `frame` shows of `image`. Constant padding beyond the image is `fill`, which has a value
/// for each channel, or one for all, or none for 0.
Datum Reframe(const Datum& image, const Region& frame, std::span<const float> fill,
              ResizeParameter::Pad_mode padding = ResizeParameter::CONSTANT);

/// Between Datum's planes and OpenCV's interleaved bytes. CopyToMat rounds floats.
Datum DatumOf(const cv::Mat& image);
std::vector<Datum> DatumsOf(const std::vector<cv::Mat>& images);
void CopyToMat(const Datum& image, cv::Mat& result);

}  // namespace caffe::io
