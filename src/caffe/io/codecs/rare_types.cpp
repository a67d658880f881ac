// JPEG 2000, OpenEXR, Radiance, PFM, PAM and Sun raster, which a module reads with OpenCV.
#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "caffe/base/library_folder.hpp"
#include "caffe/io/codecs/opencv_module.hpp"

namespace caffe::io {
namespace {

bool IsOfRareType(std::string_view file) {
  using std::string_view_literals::operator""sv;
  constexpr std::string_view kSignatures[] = {
      "\0\0\0\x0CjP"sv, "\xFF\x4F\xFF\x51", "v/1\x01", "#?R", "PF\n", "Pf\n", "P7\n", "Y\xA6j\x95"};
  return std::ranges::any_of(kSignatures, [&](auto start) { return file.starts_with(start); });
}

auto* LoadOpenCvDecoder() {
  const auto path = LibraryFolder() / "libcaffe_opencv.so";
  void* const module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) {
    throw FileError(
        "is of a type that needs a build with USE_OPENCV ({}). Convert it to PNG or TIFF.",
        dlerror());
  }
  return reinterpret_cast<decltype(&CaffeDecodeWithOpenCv)>(dlsym(module, "CaffeDecodeWithOpenCv"));
}

Raster DecodeRareType(std::string_view file, Reading reading) {
  static auto* const decode = LoadOpenCvDecoder();
  std::optional<Raster> raster;
  decode(file, reading, raster);
  if (!raster) throw DamagedImage("OpenCV cannot decode it");
  return std::move(*raster);
}

ImageHeader ReadRareHeader(std::string_view file) {
  const Raster raster = DecodeRareType(file, Reading::kAsStored);
  return {raster.size(), raster.channels()};
}

std::string RefuseRareType(const Raster& /*raster*/) {
  throw ConfigError("cannot be encoded in a type that is only read. Choose one such as png.");
}

}  // namespace

const Codec kRareTypesCodec{".jp2 .exr .hdr .pic .pfm .pam .ras .sr ", IsOfRareType, ReadRareHeader,
                            DecodeRareType, RefuseRareType};

}  // namespace caffe::io
