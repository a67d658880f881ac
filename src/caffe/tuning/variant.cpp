#include "caffe/tuning/variant.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "caffe/base/error.hpp"

namespace caffe::tuning {

std::string FormatVariant(VariantView variant) {
  std::string text;
  for (const auto& [name, value] : variant) {
    text += fmt::format("{}{}{}{}", text.empty() ? "" : " ", name, name.empty() ? "" : "=", value);
  }
  return text;
}

Index FieldOf(VariantView variant, std::string_view name) {
  const auto field = std::ranges::find(variant, name, &VariantField::name);
  if (field == variant.end()) {
    throw ConfigError("the variant \"{}\" has no {}", FormatVariant(variant), name);
  }
  return field->value;
}

}  // namespace caffe::tuning
