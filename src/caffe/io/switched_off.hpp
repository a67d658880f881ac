#pragma once

#include <string_view>

#include "caffe/base/error.hpp"

namespace caffe::io {

/// For a use of `what`, which the CMake option `option` has left out of this build.
[[noreturn]] inline void ThrowSwitchedOff(std::string_view what, std::string_view option) {
  throw ConfigError("this build cannot handle {}. Rebuild with -D{}=ON.", what, option);
}

}  // namespace caffe::io
