// A Datum is the library's image: planes of bytes or of floats, in BGR order, and a label.
#pragma once

#include <string_view>

#include "caffe/base/shape.hpp"
#include "caffe/io/image.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// Channels x height x width. Throws FileError unless the datum holds exactly that many values.
Shape ShapeOf(const Datum& datum);

/// The value at a row-major position, of bytes or of floats.
inline float PixelAt(const Datum& image, Index position) {
  if (image.data().empty()) return image.float_data(static_cast<int>(position));
  return static_cast<unsigned char>(image.data()[position]);
}

/// Replaces an encoded datum's file by its pixels, and returns whether it was encoded.
bool DecodeDatum(Datum& datum, Colour colour);

/// The decoded datum in a database's record. Throws FileError if it is none.
Datum ParseDatum(std::string_view record, Colour colour);

}  // namespace caffe::io
