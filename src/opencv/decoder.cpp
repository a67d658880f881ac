#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>

#include "caffe/io/codecs/opencv_module.hpp"

namespace {

/// To bytes or floats in which 255 is white.
void ScaleToByteRange(cv::Mat& image) {
  const int depth = image.depth();
  if (depth == CV_8U) return;
  // The offset makes the conversion round down, as the other decoders do.
  if (depth == CV_16U) return image.convertTo(image, CV_8U, 1.0 / 256, -255.0 / 512);
  const double white = depth == CV_32F || depth == CV_64F ? 1 : UINT16_MAX;
  image.convertTo(image, CV_32F, UINT8_MAX / white);
}

}  // namespace

void CaffeDecodeWithOpenCv(std::string_view file, caffe::io::Reading reading,
                           std::optional<caffe::io::Raster>& raster) try {
  cv::Mat image =
      cv::imdecode(cv::_InputArray(caffe::io::UnsignedBytes(file), static_cast<int>(file.size())),
                   cv::IMREAD_UNCHANGED);
  if (image.empty()) return;
  if (reading == caffe::io::Reading::kLabels) {
    image.convertTo(image, CV_32F);
  } else {
    ScaleToByteRange(image);
  }
  const int channels = image.channels() < 3 ? 1 : std::min(image.channels(), 4);
  raster.emplace(caffe::io::ImageSize{image.rows, image.cols}, channels, image.depth() == CV_32F);
  cv::Mat pixels(image.size(), CV_MAKETYPE(image.depth(), channels), raster->row(0));
  const int first = channels == 1 ? 0 : 2;
  const int from_to[] = {first, 0, 1, 1, 0, 2, 3, 3};  // From BGRA to RGBA.
  cv::mixChannels(&image, 1, &pixels, 1, from_to, channels);
} catch (const cv::Exception&) {
  raster.reset();
}
