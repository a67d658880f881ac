// A Datum is the library's image: planes of bytes or of floats, in BGR order, and a label.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "caffe/base/shape.hpp"
#include "caffe/io/image.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// Channels x height x width. Throws FileError unless the datum holds exactly that many values.
Shape ShapeOf(const Datum& datum);

inline ImageSize SizeOfImage(const Datum& image) { return {image.height(), image.width()}; }
inline Region WholeOf(const Datum& image) { return Region::Of(SizeOfImage(image)); }
inline bool HasFloats(const Datum& image) { return image.data().empty(); }

/// All black.
Datum BlankImage(int channels, ImageSize size, bool of_floats = false);
Datum WithFloats(const Datum& image);

/// Calls `action` with a zero of the type of the pixels, as WithRealType does.
template <typename Action>
void WithPixelType(const Datum& image, const Action& action) {
  if (HasFloats(image)) return action(0.0F);
  action(std::uint8_t{0});
}

template <typename Pixel = std::uint8_t>
const Pixel* PlaneOf(const Datum& image, int channel) {
  const Index first = Index{channel} * image.height() * image.width();
  if constexpr (std::is_same_v<Pixel, float>) {
    return image.float_data().data() + first;
  } else {
    return reinterpret_cast<const Pixel*>(image.data().data()) + first;
  }
}
template <typename Pixel = std::uint8_t>
Pixel* PlaneOf(Datum& image, int channel) {
  return const_cast<Pixel*>(PlaneOf<Pixel>(std::as_const(image), channel));
}

/// A byte is the nearest one, and the even one of two.
template <typename Pixel = std::uint8_t>
Pixel ToPixel(float value) {
  if constexpr (std::is_same_v<Pixel, float>) {
    return value;
  } else {
    constexpr float kWithoutFraction = 0x1p23F;  // Adding it rounds, with no call to the library.
    return static_cast<Pixel>((value > 0 ? std::min(value, 255.0F) : 0) + kWithoutFraction -
                              kWithoutFraction);
  }
}

/// The value at a row-major position, of bytes or of floats.
inline float PixelAt(const Datum& image, Index position) {
  if (image.data().empty()) return image.float_data(static_cast<int>(position));
  return static_cast<unsigned char>(image.data()[position]);
}

/// Replaces an encoded datum's file by its pixels, and returns whether it was encoded.
bool DecodeDatum(Datum& datum, Colour colour);

/// The datum in a database's record, as it is stored. Throws FileError if it is none.
Datum ParseDatum(std::string_view record);
/// The same, decoded.
Datum ParseDatum(std::string_view record, Colour colour);

}  // namespace caffe::io
