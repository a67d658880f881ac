// Decodes and encodes images, held as Datums in which 255 is white. The types are JPEG, PNG, WebP,
// TIFF, BMP and PNM; a build with OpenCV decodes a few more. Every function throws Error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "caffe/io/image_geometry.hpp"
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

/// Whether a file's extension, in any case, is that of one of the six types.
bool IsImageName(std::string_view path);

/// The contents of an image file. Throws FileError for a JPEG that is cut short.
std::string ReadImageFile(const std::string& path);

/// Upright, as its EXIF orientation says. Images of 16 bits keep their upper 8. Those of floats, in
/// which 1 is white, give `float_data`. A cut JPEG, which a database may hold, ends in grey.
Datum DecodeImage(std::string_view file_contents, Colour colour);
Datum ReadImage(const std::string& path, const ImageFormat& format);
/// One upright plane of the numbers that a file stores: a palette's indices, or greys of any depth.
/// They are `float_data` if bytes cannot hold them. Throws for a file of colours, and for a JPEG.
Datum DecodeLabels(std::string_view file_contents);

/// A file of `type`, such as "png" or ".jpg", of an image of bytes: grey, BGR or BGRA.
std::string EncodeImage(const Datum& image, std::string_view type);
/// In the type of the extension. If it fails, `path` is as it was.
void WriteImage(const std::string& path, const Datum& image);
/// An encoded datum of `type`. A file that already has that type and `format` is taken byte for
/// byte.
Datum ReadEncodedImage(const std::string& path, const ImageFormat& format, std::string_view type);

/// Between Datum's planes and OpenCV's interleaved bytes or floats. CopyToMat rounds floats.
Datum DatumOf(const cv::Mat& image);
std::vector<Datum> DatumsOf(const std::vector<cv::Mat>& images);
void CopyToMat(const Datum& image, cv::Mat& result);

}  // namespace caffe::io
