#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "caffe/base/comma_list.hpp"

namespace caffe::tools {

/// The one or more numbers that commas separate in `text`, or nothing if it holds anything else.
template <typename Number>
std::optional<std::vector<Number>> ParseNumbers(const std::string& text) {
  std::vector<Number> numbers;
  for (const std::string& item : SplitList(text)) {
    const char* const end = item.data() + item.size();
    const auto [stop, error] = std::from_chars(item.data(), end, numbers.emplace_back());
    if (error != std::errc() || stop != end) return std::nullopt;
  }
  if (numbers.empty()) return std::nullopt;
  return numbers;
}

}  // namespace caffe::tools
