// Between what the codecs take and give, and the library's own images.
#pragma once

#include "caffe/io/codecs/codec.hpp"
#include "caffe/io/image.hpp"

namespace caffe::io {

/// By the file's first bytes. Throws FileError if there is none.
const Codec& CodecOfFile(std::string_view file);
/// By an extension in any case, with its dot. Null if there is none.
const Codec* CodecOfExtension(std::string_view extension);

inline Reading ReadingFor(Colour colour) {
  return colour == Colour::kGrey ? Reading::kGrey : Reading::kAsStored;
}

Datum DatumOfRaster(const Raster& raster, Colour colour);
/// Throws ConfigError unless `image` is of bytes: grey, BGR or BGRA.
Raster RasterOfDatum(const Datum& image);

}  // namespace caffe::io
