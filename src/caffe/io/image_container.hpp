// What an image file says around its pixels. OpenCV reports none of this. Any bytes are safe.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace caffe::io {

/// The EXIF orientation of a JPEG, PNG or WebP file, from 1 to 8. It is 1, upright, if there is
/// none.
int ExifOrientation(std::string_view file_contents);

/// For a TIFF with an alpha channel that its colours are not multiplied by, a copy which says that
/// they are. A decoder then leaves the colours as they are stored.
std::optional<std::string> WithAlphaMarkedAssociated(std::string_view tiff);

/// Whether this is a JPEG that ends before its end marker. Other decoders fail on a cut file.
bool IsCutJpeg(std::string_view file_contents);

}  // namespace caffe::io
