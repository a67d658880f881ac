#include "caffe/io/image.hpp"

#include "caffe/config.hpp"
#include "caffe/io/switched_off.hpp"

#if CAFFE_HAS_OPENCV

#include <strings.h>

#include <climits>
#include <cstdint>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "caffe/io/datum.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/image_container.hpp"
#include "caffe/io/opencv_call.hpp"

namespace caffe::io {
namespace {

Datum BlankImage(int channels, int height, int width, bool of_floats) {
  Datum image;
  image.set_channels(channels);
  image.set_height(height);
  image.set_width(width);
  image.set_encoded(false);
  const Index count = Shape{channels, height, width}.count();
  if (!of_floats) {
    image.mutable_data()->resize(count);
  } else if (count <= INT_MAX) {
    image.mutable_float_data()->Resize(static_cast<int>(count), 0);
  } else {
    throw FileError("has {} floating-point values, and the limit is {}", count, INT_MAX);
  }
  return image;
}

/// Views of the image's own memory.
std::vector<cv::Mat> PlanesOf(const Datum& image) {
  const Index plane_size = ShapeOf(image).count(1);
  std::vector<cv::Mat> planes;
  planes.reserve(image.channels());
  for (int c = 0; c < image.channels(); ++c) {
    if (image.data().empty()) {
      planes.emplace_back(image.height(), image.width(), CV_32F,
                          const_cast<float*>(image.float_data().data()) + c * plane_size);
    } else {
      planes.emplace_back(image.height(), image.width(), CV_8U,
                          const_cast<char*>(image.data().data()) + c * plane_size);
    }
  }
  return planes;
}

/// `image` holds bytes or floats.
Datum PlanarDatumOf(const cv::Mat& image) {
  Datum result = BlankImage(image.channels(), image.rows, image.cols, image.depth() == CV_32F);
  cv::split(image, PlanesOf(result).data());
  return result;
}

/// To bytes or floats in which 255 is white.
void ScaleToByteRange(cv::Mat& image) {
  const int depth = image.depth();
  if (depth == CV_8U) return;
  // The offset makes the conversion round down, as the decoders do.
  if (depth == CV_16U) return image.convertTo(image, CV_8U, 1.0 / 256, -255.0 / 512);
  const double white = depth == CV_32F || depth == CV_64F ? 1 : UINT16_MAX;
  image.convertTo(image, CV_32F, UINT8_MAX / white);
}

void ConvertColour(Colour colour, cv::Mat& image) {
  const int channels = image.channels();
  if (colour == Colour::kGrey && channels != 1) cv::cvtColor(image, image, cv::COLOR_BGR2GRAY);
  if (colour == Colour::kBgr && channels != 3) {
    cv::cvtColor(image, image, channels == 1 ? cv::COLOR_GRAY2BGR : cv::COLOR_BGRA2BGR);
  }
}

/// Orientations 5 to 8 are 1 to 4 after a transposition.
void TurnUpright(int orientation, cv::Mat& image) {
  constexpr int kFlipCodes[] = {1, -1, 0};  // Left to right, both ways, top to bottom.
  if (orientation > 4) image = image.t();
  if (const int flip = (orientation - 1) % 4; flip > 0)
    cv::flip(image, image, kFlipCodes[flip - 1]);
}

/// OpenCV obeys an EXIF orientation only for some types and flags, so it is told to obey none. That
/// of a TIFF is part of the format, and the decoder's affair.
cv::Mat DecodeToMat(std::string_view contents, Colour colour) {
  constexpr int kFlags[] = {cv::IMREAD_UNCHANGED, cv::IMREAD_COLOR | cv::IMREAD_IGNORE_ORIENTATION,
                            cv::IMREAD_GRAYSCALE | cv::IMREAD_IGNORE_ORIENTATION};
  // Given its end marker, a JPEG that is cut short decodes as in Caffe: grey where data is missing,
  // with a warning from libjpeg. Without one it would decode in silence, or not at all.
  if (contents.starts_with("\xFF\xD8") && !contents.ends_with("\xFF\xD9")) {
    return DecodeToMat(std::string(contents) + "\xFF\xD9", colour);
  }
  const bool is_tiff = contents.starts_with("II") || contents.starts_with("MM");
  // The decoder would darken the colours by their alpha, which those of other formats drop.
  if (const auto marked = is_tiff ? WithAlphaMarkedAssociated(contents) : std::nullopt) {
    return DecodeToMat(*marked, colour);
  }
  // A TIFF of floats decodes only as it is stored.
  const int flags = kFlags[static_cast<int>(is_tiff ? Colour::kAsStored : colour)];
  const cv::_InputArray bytes(reinterpret_cast<const unsigned char*>(contents.data()),
                              static_cast<int>(contents.size()));
  return CallOpenCv([&] {
    cv::Mat image = cv::imdecode(bytes, flags);
    if (image.empty())
      throw FileError("is damaged, or is not an image of a type that OpenCV reads");
    ScaleToByteRange(image);
    ConvertColour(colour, image);
    TurnUpright(ExifOrientation(contents), image);
    return image;
  });
}

cv::Mat DecodeAndResize(std::string_view contents, const ImageFormat& format) {
  cv::Mat image = DecodeToMat(contents, format.colour);
  if (format.height > 0 && format.width > 0) {
    CallOpenCv([&] { cv::resize(image, image, {format.width, format.height}); });
  }
  return image;
}

bool HasImageType(const std::string& path, const std::string& type) {
  const auto usual = [](const char* name) {
    return strcasecmp(name, ".jpeg") == 0 ? ".jpg" : name;
  };
  const size_t dot = path.rfind('.');
  return dot != std::string::npos && strcasecmp(usual(&path[dot]), usual(type.c_str())) == 0;
}

}  // namespace

std::string ReadImageFile(const std::string& path) {
  std::string contents = ReadFile(path);
  RejectImpostor(path, contents);
  if (IsCutJpeg(contents)) throw FileError("{}: is cut short. Copy or download it again.", path);
  return contents;
}

Datum DecodeImage(std::string_view file_contents, Colour colour) {
  return PlanarDatumOf(DecodeToMat(file_contents, colour));
}

Datum ReadImage(const std::string& path, const ImageFormat& format) {
  const std::string contents = ReadImageFile(path);
  return WithContext(path, [&] { return PlanarDatumOf(DecodeAndResize(contents, format)); });
}

Datum ReadEncodedImage(const std::string& path, const ImageFormat& format, std::string type) {
  if (!type.starts_with('.')) type.insert(0, 1, '.');
  Datum datum;
  datum.set_encoded(true);
  datum.set_data(ReadImageFile(path));
  WithContext(path, [&] {
    if (format.height == 0 && HasImageType(path, type) &&
        DecodeToMat(datum.data(), Colour::kAsStored).channels() ==
            (format.colour == Colour::kGrey ? 1 : 3)) {
      return;
    }
    const cv::Mat image = DecodeAndResize(datum.data(), format);
    if (image.depth() != CV_8U) {
      throw ConfigError(
          "has floating-point pixels, which encoding would lose. Store it unencoded.");
    }
    std::vector<unsigned char> encoded;
    if (!cv::haveImageWriter(type) ||
        !CallOpenCv([&] { return cv::imencode(type, image, encoded); })) {
      throw ConfigError(R"(cannot be encoded as "{}". Choose a type such as png or jpg.)",
                        type.substr(1));
    }
    datum.set_data(encoded.data(), encoded.size());
  });
  return datum;
}

Datum ResizeRegion(const Datum& image, const Region& region, int height, int width,
                   ResizeParameter::Interp_mode interpolation) {
  constexpr int kMethods[] = {cv::INTER_LINEAR, cv::INTER_AREA, cv::INTER_NEAREST, cv::INTER_CUBIC,
                              cv::INTER_LANCZOS4};
  const int method = kMethods[interpolation - ResizeParameter::LINEAR];
  Datum result = BlankImage(image.channels(), height, width, image.data().empty());
  const std::vector<cv::Mat> from = PlanesOf(image);
  std::vector<cv::Mat> to = PlanesOf(result);
  const cv::Rect part(region.x, region.y, region.width, region.height);
  for (size_t c = 0; c < from.size(); ++c) {
    CallOpenCv([&] { cv::resize(from[c](part), to[c], to[c].size(), 0, 0, method); });
  }
  return result;
}

Datum Reframe(const Datum& image, const Region& frame, std::span<const float> fill,
              ResizeParameter::Pad_mode padding) {
  constexpr int kBorders[] = {cv::BORDER_CONSTANT, cv::BORDER_REFLECT_101, cv::BORDER_REPLICATE};
  Datum result = BlankImage(image.channels(), frame.height, frame.width, image.data().empty());
  const std::vector<cv::Mat> from = PlanesOf(image);
  std::vector<cv::Mat> to = PlanesOf(result);
  const cv::Rect whole(frame.x, frame.y, frame.width, frame.height);
  const cv::Rect part = whole & cv::Rect(0, 0, image.width(), image.height());
  const cv::Point before = part.tl() - whole.tl();
  const cv::Point after = whole.br() - part.br();
  for (size_t c = 0; c < from.size(); ++c) {
    const cv::Scalar value(fill.empty() ? 0 : fill[c % fill.size()]);
    CallOpenCv([&] {
      if (part.empty()) {
        to[c].setTo(value);
      } else {
        cv::copyMakeBorder(from[c](part), to[c], before.y, after.y, before.x, after.x,
                           kBorders[padding - ResizeParameter::CONSTANT] | cv::BORDER_ISOLATED,
                           value);
      }
    });
  }
  return result;
}

Datum DatumOf(const cv::Mat& image) {
  if (image.empty() || image.dims != 2 || image.depth() != CV_8U) {
    throw ConfigError("the image is empty, or does not have 8 unsigned bits for each channel");
  }
  return PlanarDatumOf(image);
}

std::vector<Datum> DatumsOf(const std::vector<cv::Mat>& images) {
  std::vector<Datum> datums;
  datums.reserve(images.size());
  for (const cv::Mat& image : images) datums.push_back(DatumOf(image));
  return datums;
}

void CopyToMat(const Datum& image, cv::Mat& result) {
  cv::merge(PlanesOf(image), result);
  if (result.depth() != CV_8U) result.convertTo(result, CV_8U);
}

}  // namespace caffe::io

#else

namespace caffe::io {
namespace {

[[noreturn]] void NoOpenCv() { ThrowSwitchedOff("image files", "USE_OPENCV"); }

}  // namespace

// NOLINTBEGIN(readability-named-parameter, performance-unnecessary-value-param)
std::string ReadImageFile(const std::string&) { NoOpenCv(); }
Datum DecodeImage(std::string_view, Colour) { NoOpenCv(); }
Datum ReadImage(const std::string&, const ImageFormat&) { NoOpenCv(); }
Datum ReadEncodedImage(const std::string&, const ImageFormat&, std::string) { NoOpenCv(); }
Datum ResizeRegion(const Datum&, const Region&, int, int, ResizeParameter::Interp_mode) {
  NoOpenCv();
}
Datum Reframe(const Datum&, const Region&, std::span<const float>, ResizeParameter::Pad_mode) {
  NoOpenCv();
}
Datum DatumOf(const cv::Mat&) { NoOpenCv(); }
std::vector<Datum> DatumsOf(const std::vector<cv::Mat>&) { NoOpenCv(); }
void CopyToMat(const Datum&, cv::Mat&) { NoOpenCv(); }
// NOLINTEND(readability-named-parameter, performance-unnecessary-value-param)

}  // namespace caffe::io

#endif  // CAFFE_HAS_OPENCV
