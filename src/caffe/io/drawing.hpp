// Marks on colour pictures. Each label has a colour of its own.
#pragma once

#include <span>
#include <string>

#include "caffe/ops/detect/boxes.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

struct CaptionedBox {
  ops::Box<double> box;  ///< In pixels.
  int label;
  /// Drawn in capitals. What is not an ASCII letter, a digit, a space or one of .-_ becomes "?".
  std::string caption;
};

/// Earlier boxes lie on top. `mask` is empty, or has a label for each pixel, with whose colour that
/// is tinted. Labels below 1 leave it as it is.
Datum DrawMarks(Datum picture, std::span<const CaptionedBox> boxes, std::span<const int> mask);

}  // namespace caffe::io
