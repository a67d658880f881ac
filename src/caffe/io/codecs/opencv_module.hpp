// What libcaffe_opencv.so offers the library.
#pragma once

#include <optional>

#include "caffe/io/codecs/codec.hpp"

/// Leaves `raster` empty if OpenCV cannot decode the file.
extern "C" void CaffeDecodeWithOpenCv(std::string_view file, caffe::io::Reading reading,
                                      std::optional<caffe::io::Raster>& raster);
