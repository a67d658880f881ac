#include "caffe/io/datum.hpp"

#include <algorithm>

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

bool DecodeDatum(Datum& datum, Colour colour) {
  if (!datum.encoded()) return false;
  Datum decoded = DecodeImage(datum.data(), colour);
  if (datum.has_label()) decoded.set_label(datum.label());
  datum = std::move(decoded);
  return true;
}

Datum ParseDatum(std::string_view record, Colour colour) {
  Datum datum;
  if (!datum.ParseFromArray(record.data(), static_cast<int>(record.size()))) {
    throw FileError("is damaged, or is not a Datum");
  }
  DecodeDatum(datum, colour);
  return datum;
}

}  // namespace caffe::io
