// Decodes, resizes and encodes images, held as Datums of bytes. Every function throws Error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "caffe/proto/caffe.pb.h"

namespace cv {
class Mat;
}

namespace caffe::io {

enum class Colour {
  kAsStored,  ///< Grey, BGR or BGRA; not turned by an EXIF orientation.
  kBgr,
  kGrey,
};

/// How to read an image file. A height and width of 0 keep its size.
struct ImageFormat {
  Colour colour = Colour::kBgr;
  int height = 0;
  int width = 0;
};

struct Region {
  int x;
  int y;
  int width;
  int height;
};

/// Images of 16 bits keep their upper 8.
Datum DecodeImage(std::string_view file_contents, Colour colour);
Datum ReadImage(const std::string& path, const ImageFormat& format);
/// An encoded datum of `type`, such as "png" or ".jpg". A file that already has that type and
/// `format` is taken byte for byte.
Datum ReadEncodedImage(const std::string& path, const ImageFormat& format, std::string type);

/// A part of `image` at another size, by bilinear interpolation.
Datum ResizeRegion(const Datum& image, const Region& region, int height, int width);

/// Between Datum's planes and OpenCV's interleaved bytes.
Datum DatumOf(const cv::Mat& image);
std::vector<Datum> DatumsOf(const std::vector<cv::Mat>& images);
void CopyToMat(const Datum& image, cv::Mat& result);

}  // namespace caffe::io
