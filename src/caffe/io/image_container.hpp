// What an image file says around its pixels. OpenCV reports neither of these. Any bytes are safe.
#pragma once

#include <string_view>

namespace caffe::io {

/// The EXIF orientation of a JPEG, PNG or WebP file, from 1 to 8. It is 1, upright, if there is
/// none.
int ExifOrientation(std::string_view file_contents);

/// Whether this is a JPEG that ends before its end marker. Other decoders fail on a cut file.
bool IsCutJpeg(std::string_view file_contents);

}  // namespace caffe::io
