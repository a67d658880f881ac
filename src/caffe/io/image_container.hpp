// What an image file says around its pixels. Any bytes are safe.
#pragma once

#include <cstddef>
#include <string_view>

namespace caffe::io {

/// An unsigned number of `count` bytes. What lies beyond the end is left out.
size_t NumberAt(std::string_view bytes, size_t first, size_t count, bool big_endian);

/// The EXIF orientation of a JPEG, PNG or WebP file, from 1 to 8. It is 1, upright, if there is
/// none.
int ExifOrientation(std::string_view file_contents);

/// Whether this is a JPEG that ends before its end marker. Other decoders fail on a cut file.
bool IsCutJpeg(std::string_view file_contents);

}  // namespace caffe::io
