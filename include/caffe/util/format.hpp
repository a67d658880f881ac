#pragma once

#include <iomanip>
#include <sstream>
#include <string>

namespace caffe {

/// `value` with leading zeros up to `width` characters, as the keys of Caffe's databases have.
inline std::string format_int(int value, int width = 0) {
  std::ostringstream text;
  text << std::setfill('0') << std::setw(width) << value;
  return text.str();
}

}  // namespace caffe
