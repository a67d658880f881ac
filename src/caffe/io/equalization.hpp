// Spreads the bytes of one plane evenly over their range, as OpenCV's functions do.
#pragma once

#include <cstdint>

#include "caffe/io/image_size.hpp"

namespace caffe::io {

void Equalize(ImageSize size, std::uint8_t* plane);
/// CLAHE: for each of 8x8 tiles, with no value counted more than 4 times the average.
void EqualizeByTiles(ImageSize size, std::uint8_t* plane);

}  // namespace caffe::io
