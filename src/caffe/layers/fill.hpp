#pragma once

#include "caffe/core/array.hpp"
#include "caffe/core/random.hpp"

namespace caffe {

class FillerParameter;

/// Gives `values` the initial values that `filler` describes, on the host.
/// Throws ConfigError for an unknown type, or settings that do not suit the shape.
void FillArray(const FillerParameter& filler, RandomKey key, Array& values);

/// For a parameter whose default is not zero.
FillerParameter FillerOfConstant(float value);

}  // namespace caffe
