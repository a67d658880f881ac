// What an algorithm is free to choose for one problem, in the form that tuning compares and stores.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/base/shape.hpp"

namespace caffe::tuning {

struct VariantField {
  /// One word. It is empty in the results of release 0.1, which so match no algorithm's variants.
  std::string name;
  Index value = 0;

  bool operator==(const VariantField&) const = default;
};

/// Empty leaves the choice to the algorithm.
using Variant = std::vector<VariantField>;
using VariantView = std::span<const VariantField>;

/// "rows=64 columns=128 splits=1".
std::string FormatVariant(VariantView variant);

/// Throws ConfigError if there is no such field.
Index FieldOf(VariantView variant, std::string_view name);

/// `Settings` names its integers, flags and enums once, for this and for FromVariant:
///
///     void ForEachField(auto field) { field("rows", rows); }
template <typename Settings>
Variant ToVariant(Settings settings) {
  Variant variant;
  settings.ForEachField([&](const char* name, auto value) {
    variant.push_back({name, static_cast<Index>(value)});
  });
  return variant;
}

/// `settings` with the fields of `variant`, which has all of them or none.
template <typename Settings>
Settings FromVariant(VariantView variant, Settings settings = {}) {
  if (variant.empty()) return settings;
  settings.ForEachField([&]<typename T>(const char* name, T& value) {
    value = static_cast<T>(FieldOf(variant, name));
  });
  return settings;
}

}  // namespace caffe::tuning
