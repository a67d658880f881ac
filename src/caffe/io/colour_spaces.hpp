// Other descriptions of a BGR pixel. Their scales and rounding are OpenCV's for bytes, which nets
// have been trained on.
#pragma once

#include <array>
#include <cstdint>

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

using Triple = std::array<std::uint8_t, 3>;

Triple YCrCbOf(Triple bgr);
Triple BgrOfYCrCb(Triple ycrcb);
/// From sRGB: L times 2.55, and a and b plus 128.
Triple LabOf(Triple bgr);

/// The one plane of brightness of a BGR image of bytes or floats.
Datum GreyOf(const Datum& image);

}  // namespace caffe::io
