#include "caffe/precision.hpp"

#include <algorithm>
#include <cctype>

#include "caffe/base/error.hpp"

namespace caffe {

Precision ParsePrecision(std::string_view name) {
  for (const Precision precision :
       {Precision::kFp32, Precision::kTf32, Precision::kBf16, Precision::kFp16}) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    if (std::ranges::equal(name, PrecisionName(precision), {}, lower)) return precision;
  }
  throw ConfigError("unknown precision \"{}\". Choose fp32, tf32, bf16 or fp16.", name);
}

std::string_view PrecisionName(Precision precision) {
  constexpr std::string_view kNames[] = {"fp32", "tf32", "bf16", "fp16"};
  return kNames[static_cast<int>(precision)];
}

}  // namespace caffe
