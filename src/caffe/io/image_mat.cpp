// cv::Mat, which Caffe's C++ interface takes and gives.
#include "caffe/config.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/image.hpp"
#include "caffe/io/switched_off.hpp"

#if CAFFE_HAS_OPENCV

#include <opencv2/core/mat.hpp>

namespace caffe::io {
namespace {

template <typename Pixel>
Datum PlanesOfMat(const cv::Mat& image) {
  const int channels = image.channels();
  Datum result = BlankImage(channels, {image.rows, image.cols}, std::is_same_v<Pixel, float>);
  auto* to = PlaneOf<Pixel>(result, 0);
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < image.rows; ++y) {
      const Pixel* const row = image.ptr<Pixel>(y) + c;
      for (Index x = 0; x < image.cols; ++x) *to++ = row[x * channels];
    }
  }
  return result;
}

}  // namespace

Datum DatumOf(const cv::Mat& image) {
  if (image.empty() || image.dims != 2 || (image.depth() != CV_8U && image.depth() != CV_32F)) {
    throw ConfigError("the image is empty, or its depth is neither CV_8U nor CV_32F");
  }
  return image.depth() == CV_8U ? PlanesOfMat<std::uint8_t>(image) : PlanesOfMat<float>(image);
}

std::vector<Datum> DatumsOf(const std::vector<cv::Mat>& images) {
  std::vector<Datum> datums;
  datums.reserve(images.size());
  for (const cv::Mat& image : images) datums.push_back(DatumOf(image));
  return datums;
}

void CopyToMat(const Datum& image, cv::Mat& result) {
  const Shape shape = ShapeOf(image);
  result.create(image.height(), image.width(), CV_8UC(image.channels()));
  Index position = 0;
  for (int c = 0; c < shape[0]; ++c) {
    for (int y = 0; y < shape[1]; ++y) {
      std::uint8_t* const row = result.ptr(y) + c;
      for (Index x = 0; x < shape[2]; ++x) row[x * shape[0]] = ToPixel(PixelAt(image, position++));
    }
  }
}

}  // namespace caffe::io

#else

namespace caffe::io {

// NOLINTBEGIN(readability-named-parameter)
Datum DatumOf(const cv::Mat&) { ThrowSwitchedOff("cv::Mat", "USE_OPENCV"); }
std::vector<Datum> DatumsOf(const std::vector<cv::Mat>&) {
  ThrowSwitchedOff("cv::Mat", "USE_OPENCV");
}
void CopyToMat(const Datum&, cv::Mat&) { ThrowSwitchedOff("cv::Mat", "USE_OPENCV"); }
// NOLINTEND(readability-named-parameter)

}  // namespace caffe::io

#endif  // CAFFE_HAS_OPENCV
