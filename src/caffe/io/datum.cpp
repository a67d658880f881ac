#include "caffe/io/datum.hpp"

#include <algorithm>
#include <climits>

#include "caffe/base/error.hpp"

namespace caffe::io {

Shape ShapeOf(const Datum& datum) {
  Shape shape{datum.channels(), datum.height(), datum.width()};
  const Index values =
      datum.data().empty() ? datum.float_data_size() : static_cast<Index>(datum.data().size());
  if (*std::min_element(shape.begin(), shape.end()) <= 0 || shape.count() != values) {
    throw FileError("the datum says that it is {}, but it has {} values", shape, values);
  }
  return shape;
}

Datum BlankImage(int channels, ImageSize size, bool of_floats) {
  Datum image;
  image.set_channels(channels);
  image.set_height(size.height);
  image.set_width(size.width);
  image.set_encoded(false);
  const Index count = Shape{channels, size.height, size.width}.count();
  if (!of_floats) {
    image.mutable_data()->resize(count);
  } else if (count <= INT_MAX) {
    image.mutable_float_data()->Resize(static_cast<int>(count), 0);
  } else {
    throw FileError("has {} floating-point values, and the limit is {}", count, INT_MAX);
  }
  return image;
}

Datum WithFloats(const Datum& image) {
  if (HasFloats(image)) return image;
  Datum result = BlankImage(image.channels(), SizeOfImage(image), true);
  std::copy_n(PlaneOf(image, 0), image.data().size(), PlaneOf<float>(result, 0));
  return result;
}

bool DecodeDatum(Datum& datum, Colour colour) {
  if (!datum.encoded()) return false;
  Datum decoded = DecodeImage(datum.data(), colour);
  if (datum.has_label()) decoded.set_label(datum.label());
  datum = std::move(decoded);
  return true;
}

Datum ParseDatum(std::string_view record) {
  Datum datum;
  if (!datum.ParseFromArray(record.data(), static_cast<int>(record.size()))) {
    throw FileError("is damaged, or is not a Datum");
  }
  return datum;
}

Datum ParseDatum(std::string_view record, Colour colour) {
  Datum datum = ParseDatum(record);
  DecodeDatum(datum, colour);
  return datum;
}

}  // namespace caffe::io
